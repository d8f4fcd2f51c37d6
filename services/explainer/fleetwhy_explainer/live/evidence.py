"""The stored windows that a page needs, and no more."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from fleetwhy_explainer.pages.figures import Figure, figure, reach
from fleetwhy_explainer.pages.series import Fleet
from fleetwhy_explainer.spans import Span
from fleetwhy_explainer.words import Words
from fleetwhy_runtime.objectives import metrics_of
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import FleetTime, known_columns
from fleetwhy_runtime.store.windows import absent, read_windows
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import ExplainedIncident, Report

MOST_PEERS = 24
"""Their median is what is drawn, and more would hardly move it."""
_EVENTS_A_LINE = 50_000
"""Beyond this, a line is drawn from an even sample of its devices."""
_COUNTS = ("count", "labelled")


def outline(connection: Connection, time: FleetTime) -> Windows:
    """The first and the last judged window, with all devices and metrics but no values."""
    return absent(time.seconds, _ends(time), _devices(connection), sorted(known_columns(connection)))


def plot(
    connection: Connection, incident: ExplainedIncident, report: Report, project: Project, time: FleetTime
) -> Figure | None:
    zone, extent = Words(project).zone, (time.origin, time.judged_until)
    peers = sorted(set(_devices(connection)) - set(incident.devices))
    spans = reach(incident, Fleet(absent(time.seconds, _ends(time)), (), zone))
    seconds = connection.scalar(select(func.min(tables.devices.c.seconds))) or time.seconds
    room = max(_EVENTS_A_LINE * seconds // max(sum(end - start for start, end in spans), 1), 3)
    devices = [*_spread(list(incident.devices), room), *_spread(peers, min(room, MOST_PEERS))]
    windows = shown_windows(connection, project, time, spans, [each.metric for each in incident.symptoms], devices)
    return figure(incident, Fleet(windows, report.incidents, zone, extent))


def shown_windows(
    connection: Connection,
    project: Project,
    time: FleetTime,
    spans: Sequence[Span],
    metrics: Sequence[str],
    devices: Sequence[str] | None = None,
) -> Windows:
    """Some metrics, with the columns that count their samples. Late windows are shown like any other."""
    known = known_columns(connection)
    samples = {name: name for name, measure in known.items() if measure in _COUNTS}
    samples |= {each.name: each.samples for each in metrics_of(project, list(known), {}) if each.samples}
    columns = list(dict.fromkeys([*metrics, *(samples[name] for name in metrics if name in samples)]))
    return read_windows(connection, time, spans, columns, samples, with_late=True, devices=devices)


def _ends(time: FleetTime) -> list[int]:
    return [time.origin, max(time.judged_until - time.seconds, time.origin)]


def _devices(connection: Connection) -> list[str]:
    devices = tables.devices.c
    return sorted(connection.scalars(select(devices.device).where(devices.reached.is_not(None))))


def _spread(names: list[str], most: int) -> list[str]:
    return names[:: -(-len(names) // most) or 1]
