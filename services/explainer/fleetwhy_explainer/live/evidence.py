"""The stored windows that a page needs, and no more."""

from sqlalchemy import Connection, select

from fleetwhy_explainer.pages.figures import Figure, figure, reach
from fleetwhy_explainer.pages.series import Fleet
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
_MOST_OWN = 200
_COUNTS = ("count", "labelled")


def outline(connection: Connection, time: FleetTime) -> Windows:
    """The first and the last judged window, with all devices and metrics but no values."""
    return absent(time.seconds, _ends(time), _devices(connection), sorted(known_columns(connection)))


def plot(
    connection: Connection, incident: ExplainedIncident, report: Report, project: Project, time: FleetTime
) -> Figure | None:
    """Late windows are drawn like any other."""
    zone, extent = Words(project).zone, (time.origin, time.judged_until)
    peers = sorted(set(_devices(connection)) - set(incident.devices))
    devices = [*_spread(list(incident.devices), _MOST_OWN), *_spread(peers, MOST_PEERS)]
    known = known_columns(connection)
    samples = {each.name: each.samples for each in metrics_of(project, list(known), {}) if each.samples}
    samples |= {name: name for name, measure in known.items() if measure in _COUNTS}
    shown = [symptom.metric for symptom in incident.symptoms]
    columns = list(dict.fromkeys([*shown, *(samples[name] for name in shown if name in samples)]))
    spans = reach(incident, Fleet(absent(time.seconds, _ends(time)), (), zone))
    windows = read_windows(connection, time, spans, columns, samples, with_late=True, devices=devices)
    return figure(incident, Fleet(windows, report.incidents, zone, extent))


def _ends(time: FleetTime) -> list[int]:
    return [time.origin, max(time.judged_until - time.seconds, time.origin)]


def _devices(connection: Connection) -> list[str]:
    devices = tables.devices.c
    return sorted(connection.scalars(select(devices.device).where(devices.reached.is_not(None))))


def _spread(names: list[str], most: int) -> list[str]:
    return names[:: -(-len(names) // most) or 1]
