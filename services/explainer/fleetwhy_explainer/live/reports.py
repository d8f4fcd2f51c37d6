"""The report as it stands in the database."""

from collections.abc import Iterator
from datetime import timedelta
from threading import Lock

from sqlalchemy import Connection, func, select

from fleetwhy_explainer import words as w
from fleetwhy_runtime.objectives import named_columns
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.explained import Selection, latest_revision, summaries
from fleetwhy_runtime.store.fleet import fleet_time, known_columns
from fleetwhy_runtime.store.frontiers import frontiers
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import Quiet
from fleetwhy_schemas.report import IncidentSummary, Report, worst_first
from fleetwhy_schemas.typed_names import match, quotes


class Reports:
    """Keeps the summaries of all incidents in memory, and reads only those that have changed."""

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, Lock()
        self._revision = 0
        self._all: dict[str, IncidentSummary] = {}
        self._open: dict[str, IncidentSummary] = {}

    def summaries(self, connection: Connection) -> list[IncidentSummary]:
        """Worst first."""
        return self._current(connection, self._all)

    def open(self, connection: Connection) -> list[IncidentSummary]:
        """Those that have not ended and are no false alarm, worst first."""
        return self._current(connection, self._open)

    def head(self, connection: Connection) -> Report:
        """All but the incidents."""
        quiet = map(Quiet.model_validate_json, connection.scalars(select(tables.quiet.c.data)))
        return Report(
            project=self._project.name,
            timezone=self._project.timezone,
            currency=self._project.currency,
            notices=tuple(_notices(connection, self._project)),
            quiet=tuple(sorted(quiet, key=lambda each: (-each.windows, each.reason))),
            incidents=(),
        )

    def _current(self, connection: Connection, kept: dict[str, IncidentSummary]) -> list[IncidentSummary]:
        revision = latest_revision(connection)
        with self._lock:
            if revision > self._revision:
                for each in summaries(connection, Selection(after_revision=self._revision)):
                    self._all[each.id] = self._open[each.id] = each
                    if not each.is_open:
                        del self._open[each.id]
                self._revision = revision
            found = list(kept.values())
        return sorted(found, key=worst_first)


def _notices(connection: Connection, project: Project) -> Iterator[str]:
    devices, gaps, plant = tables.devices.c, tables.gaps.c, w.Words(project)
    late = select(devices.device, devices.late_windows).where(devices.late_windows > 0).order_by(devices.device)
    if counts := dict(connection.execute(late).all()):
        yield f"stored but did not judge {w.count(sum(counts.values()), 'late window')} from {quotes(counts)}"
    yield from _about_live_devices(connection)
    events, start, end = connection.execute(
        select(func.sum(gaps.events), func.min(gaps.start), func.max(gaps.until))
    ).one()
    if events:
        names = quotes(connection.scalars(select(gaps.device).distinct().order_by(gaps.device)))
        span = f"{plant.time(utc(start))} and {plant.time(utc(end))}"
        yield f"{names} had to drop {w.count(int(events), 'event')} between {span}"
    columns = known_columns(connection)
    missing = dict.fromkeys(name for _, name in named_columns(project) if not match(name, columns))
    if missing and fleet_time(connection):
        yield f"the project file names {quotes(missing)}, which no device has sent yet"


def _about_live_devices(connection: Connection) -> Iterator[str]:
    live = dict(sorted(frontiers(connection).items()))
    if ahead := [name for name, each in live.items() if each.is_ahead]:
        yield f"the clock of {quotes(ahead)} is ahead of the server's; such windows are judged when their time comes"
    if (time := fleet_time(connection)) is None:
        return
    if unfit := [name for name, each in live.items() if time.seconds % each.seconds]:
        size = w.duration(timedelta(seconds=time.seconds))
        yield f"the windows of {quotes(unfit)} do not divide the fleet's, of {size}; set the agent's `window`"
    # The monitor needs days to learn when a device is due. Until then this is the only word of a dead one.
    if quiet := [
        name for name, each in live.items() if max(each.reached, each.heard_at) + each.patience < time.judged_until
    ]:
        yield f"no window has come lately from {quotes(quiet)}"
