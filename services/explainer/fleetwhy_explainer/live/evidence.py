"""The stored windows and samples that a page needs, and no more."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from pydantic_core import from_json
from sqlalchemy import Connection, func, select

from fleetwhy_explainer.live.devices import at_once
from fleetwhy_explainer.operator.metrics import known_metrics
from fleetwhy_explainer.pages.figures import Figure, figure, plotted, reach
from fleetwhy_explainer.pages.samples import SHOWN
from fleetwhy_explainer.pages.series import Fleet
from fleetwhy_explainer.spans import Span, spans
from fleetwhy_explainer.words import Words
from fleetwhy_runtime.store import rollups, tables
from fleetwhy_runtime.store.fleet import FleetTime, known_columns
from fleetwhy_runtime.store.rollups import DAY, HOUR, Rolled, read_hours, rolled
from fleetwhy_runtime.store.samples import samples_between
from fleetwhy_runtime.store.windows import absent, read_windows
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import ExplainedIncident, IncidentSummary
from fleetwhy_schemas.wire import Sample

MOST_PEERS = 24
"""Their median is what is drawn, and more would hardly move it."""
MOST_OWN = 200
"""Beyond this, the incident's own line is drawn from an even sample of its devices."""
_EVENTS = 5000
"""A line is drawn from about this many. Beyond it, the roll-ups are used, or else fewer devices."""
_SAMPLES = 15


def outline(connection: Connection, time: FleetTime) -> Windows:
    """The first and the last judged window, with all devices and metrics but no values."""
    return absent(time.seconds, _ends(time), _devices(connection), sorted(known_columns(connection)))


def plot(
    connection: Connection,
    incident: ExplainedIncident,
    incidents: Sequence[IncidentSummary],
    project: Project,
    time: FleetTime,
) -> Figure | None:
    zone, fleet = Words(project).zone, _devices(connection)
    own = _spread(list(incident.devices), MOST_OWN)
    peers = _spread(sorted(set(fleet) - set(incident.devices)), MOST_PEERS)
    extent, metrics = (time.origin, time.judged_until), plotted(incident, known_columns(connection))
    shown = reach(incident, Fleet(absent(time.seconds, []), (), zone, extent))
    seconds = connection.scalar(select(func.min(tables.devices.c.seconds))) or time.seconds
    events = max(sum(end - start for start, end in shown) // seconds, 1)
    # Even for a few devices, the database passes over the windows of all.
    is_heavy = events * max(len(own) + len(peers), len(fleet) / 100) > _EVENTS and events * seconds >= DAY / 2
    state = rolled(connection) if is_heavy or _are_deleted(connection, shown, time) else None
    if state and _holds(state, shown, time) and (read := metrics or _one_metric(connection, incident, state)):
        extent = state.floor(time.origin, HOUR), time.judged_until
        shown = reach(incident, Fleet(absent(HOUR, []), (), zone, extent))
        windows = _hourly(connection, state, shown, read, [*own, *peers])
    else:
        own, peers = (_spread(devices, max(_EVENTS // events, 3)) for devices in (own, peers))
        windows = shown_windows(connection, project, time, shown, metrics, [*own, *peers])
    first = utc(min(start for start, _ in shown))
    others = [each for each in incidents if not each.false_alarm and (each.ended_at is None or each.ended_at > first)]
    drawn = figure(incident, Fleet(windows, others, zone, extent))
    return drawn and replace(drawn, sampled=len(own) if len(own) < len(incident.devices) else None)


def samples_around(
    connection: Connection, incident: ExplainedIncident, project: Project, time: FleetTime
) -> tuple[list[Sample], list[Sample]]:
    """From just before the incident, and from its end or the present. Of a pattern, around its latest occurrence."""
    start, end = spans(incident, Words(project).zone, time.judged_until)[-1]
    devices = _spread(list(incident.devices), MOST_OWN)
    return _samples(connection, devices, start - 7 * DAY, start), _samples(connection, devices, start, end)


def _samples(connection: Connection, devices: Sequence[str], start: int, end: int) -> list[Sample]:
    """The latest of each of a few devices, so that no single one speaks for all."""
    span = utc(start), utc(end)
    if not samples_between(connection, devices, *span, 1):
        return []
    found = filter(None, (samples_between(connection, [name], *span, _SAMPLES) for name in devices))
    return [sample for own in islice(found, SHOWN) for sample in own]


def _are_deleted(connection: Connection, shown: Sequence[Span], time: FleetTime) -> bool:
    """Whether the earliest of these windows are gone, which would look like silence."""
    c, first = tables.windows.c, max(min(start for start, _ in shown), time.origin)
    return connection.scalar(select(c.start).where(~c.late, c.start < first + time.seconds).limit(1)) is None


def _holds(state: Rolled, shown: Sequence[Span], time: FleetTime) -> bool:
    first, last = min(start for start, _ in shown), max(end for _, end in shown)
    return state.start <= max(first, time.origin) and state.until + HOUR >= min(last, time.judged_until)


def _one_metric(connection: Connection, incident: ExplainedIncident, state: Rolled) -> list[str]:
    """One that a silent device had reported, by which the roll-ups tell when it did."""
    c, day = rollups.days.c, state.floor(int(incident.started_at.timestamp()), DAY)
    query = select(c.metrics).where(c.day.in_([day - DAY, day]), c.device == incident.devices[0])
    return list(from_json(connection.scalar(query) or "{}"))[:1]


def _hourly(
    connection: Connection, state: Rolled, shown: Sequence[Span], metrics: Sequence[str], devices: Sequence[str]
) -> Windows:
    """The roll-ups, as if the windows were an hour long."""
    days = sorted({day for start, end in shown for day in range(state.floor(start, DAY), end + HOUR, DAY)})
    number = {name: at for at, name in enumerate(state.devices)}
    known = tuple(name for name in devices if name in number)
    numbers = np.array([number[name] for name in known], np.int64)
    values = np.array([read_hours(connection, metric, days, numbers) for metric in metrics]).T
    times = (np.array(days)[:, None] + np.arange(0, DAY, HOUR)).ravel()
    present = ~np.isnan(values).all(axis=2)
    seen = np.flatnonzero(present.any(axis=0))
    return Windows(HOUR, times, tuple(known[at] for at in seen), tuple(metrics), values[:, seen], present[:, seen])


def shown_windows(
    connection: Connection,
    project: Project,
    time: FleetTime,
    spans: Sequence[Span],
    metrics: Sequence[str],
    devices: Sequence[str] | None = None,
) -> Windows:
    """Some metrics, with the columns that count their samples. Late windows are shown like any other."""
    samples = {name: each.samples for name, each in known_metrics(connection, project).items() if each.samples}
    samples |= {name: name for name in samples.values()}  # so that they are added up also where they stand alone
    columns = list(dict.fromkeys([*metrics, *(samples[name] for name in metrics if name in samples)]))
    return read_windows(connection, time, spans, columns, samples, with_late=True, devices=devices)


def _ends(time: FleetTime) -> list[int]:
    return [time.origin, max(time.judged_until - time.seconds, time.origin)]


def _devices(connection: Connection) -> list[str]:
    devices = tables.devices.c
    return sorted(name for name, reached in at_once(connection, devices.device, devices.reached) if reached is not None)


def _spread(names: list[str], most: int) -> list[str]:
    return names[:: -(-len(names) // most) or 1]
