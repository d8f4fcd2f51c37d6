"""From the monitor's stored windows to a rollout's effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from fleetwhy_actions.rollout.effects import Cells, Watched, effect
from fleetwhy_runtime.derived import Columns, derived
from fleetwhy_runtime.objectives import metrics_of
from fleetwhy_runtime.store.fleet import FleetTime, known_columns
from fleetwhy_runtime.store.windows import read_windows
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.rollout import Effect, Rollout

_MOST_DEVICES, _MOST_WINDOWS = 20, 1500
"""Of the changed devices and of the untouched, and on each side of the change."""
_USUAL_WINDOWS = 300
_ERRORS = ("error_rate", "accuracy", "f1", "mae", "rmse")
"""Of the metrics from inferences, these show harm. A sound model may have another latency, or another reference."""
_SIGNS = {"lower": 1, "higher": -1}


def measure(
    connection: Connection, project: Project, time: FleetTime, incident: Incident, rollout: Rollout
) -> tuple[Effect, ...]:
    """The incident's symptoms, the strongest first; then the other objectives, and the model's errors."""
    # People do the work first, and say so later.
    latest = incident.ended_at.timestamp() if rollout.work and incident.ended_at else np.inf
    targets = rollout.devices.items()
    changes = {name: min(each.changed_at.timestamp(), latest) for name, each in targets if each.changed_at}
    changed = _some(sorted(changes, key=changes.__getitem__))
    # Manual work, such as on a lamp, may help devices that no approval names.
    untouched = _some([*rollout.having("waiting"), *(() if rollout.work else rollout.joined)])
    # A pattern comes and goes by itself, so only other devices can tell what a change did.
    if not changed or (incident.recurrence and not untouched):
        return ()
    columns, first = known_columns(connection), time.floor(min(changes.values()))
    metrics = {each.name: each for each in metrics_of(project, list(columns), _derived(columns))}
    watched = [each for each in _watched(incident, metrics, columns) if each.metric in metrics]
    if not watched:
        return ()
    counted = {each.metric: column for each in watched if (column := metrics[each.metric].samples)}
    reach, start, end = _MOST_WINDOWS * time.seconds, time.floor(incident.started_at.timestamp()), time.judged_until
    usual = start - _USUAL_WINDOWS * time.seconds, min(start, first)
    spans = [usual, (max(start, first - reach), first), (max(first, end - reach), end)]
    names = sorted({each.metric for each in watched} | set(counted.values()))
    windows = read_windows(connection, time, spans, names, counted, devices=[*changed, *untouched])
    groups = {name: changes[name] for name in changed}, dict.fromkeys(untouched, min(changes.values()))
    found = (effect(each, *(_cells(windows, metrics[each.metric], incident, g) for g in groups)) for each in watched)
    return tuple(filter(None, found))


def _some(devices: Sequence[str]) -> Sequence[str]:
    return devices[:: max(-(-len(devices) // _MOST_DEVICES), 1)]


def _derived(columns: Columns) -> dict[str, Metric]:
    return {
        name: each if columns[name] in _ERRORS else replace(each, pages_when=None)
        for name, each in derived(columns).items()
        if each.from_labels or columns[name] in _ERRORS
    }


def _watched(incident: Incident, metrics: Mapping[str, Metric], columns: Columns) -> Iterator[Watched]:
    symptoms = {each.metric: each for each in incident.symptoms if each.worse}
    for name, each in symptoms.items():
        yield Watched(name, -1 if each.shift > 0 else 1, each.expected, (each.high - each.low) / 4, each.objective)
    for name, metric in metrics.items():
        sign = -1 if columns[name] == "error_rate" else _SIGNS.get(metric.pages_when or "")
        if sign and name not in symptoms:
            yield Watched(name, sign, objective=metric.objective)


def _cells(windows: Windows, metric: Metric, incident: Incident, changes: Mapping[str, float]) -> Cells:
    """A value counts for the time of its inferences, which for one from labels may be long before its window."""
    names = [name for name in windows.devices if name in changes]
    places = [windows.devices.index(name) for name in names]
    values = windows.values[:, places].astype(np.float64)
    starts = windows.times[:, None] + np.zeros(len(names))
    if metric.from_labels and windows.label_delay is not None:
        starts -= np.nan_to_num(windows.label_delay[:, places])
    joined = (incident.joined_at.get(name, incident.opened_at) for name in names)
    since = np.array([(time if time > incident.opened_at else incident.started_at).timestamp() for time in joined])
    at = np.array([changes[name] for name in names])
    return Cells(
        values[:, :, windows.columns.index(metric.name)],
        values[:, :, windows.columns.index(metric.samples)] if metric.samples else None,
        usual=starts + windows.seconds <= incident.started_at.timestamp(),
        before=(starts + windows.seconds / 2 >= since) & (starts + windows.seconds <= at),
        after=starts >= at,
    )
