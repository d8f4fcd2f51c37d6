"""The report as it stands in the database."""

from collections.abc import Iterator
from datetime import timedelta
from threading import Lock

from sqlalchemy import Connection, func, select

from fleetwhy_explainer import words as w
from fleetwhy_explainer.explainer import Explainer
from fleetwhy_runtime.objectives import named_columns
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import fleet_time, known_columns
from fleetwhy_runtime.store.frontiers import frontiers
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import Quiet
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.typed_names import listing, match


class Reports:
    """Follows the stored plans, and writes the report again only when there are new ones."""

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, Lock()
        self._seen = 0
        self._report: Report | None = None
        self._start(project.model_copy(update={"window": project.window or timedelta(minutes=1)}))

    def incidents(self, connection: Connection) -> Report:
        """Without notices."""
        with self._lock:
            if (time := fleet_time(connection)) and time.fill_in(self._project) != self._filled_in:
                self._start(time.fill_in(self._project))
            plans = tables.plans
            for row in connection.execute(select(plans).where(plans.c.seq > self._seen).order_by(plans.c.seq)):
                self._explainer.feed([Plan.model_validate_json(row.data)])
                self._seen, self._report = row.seq, None
            self._report = self._report or self._explainer.report()
            return self._report

    def report(self, connection: Connection) -> Report:
        quiet = map(Quiet.model_validate_json, connection.scalars(select(tables.quiet.c.data)))
        return self.incidents(connection).model_copy(
            update={
                "notices": tuple(_notices(connection, self._project)),
                "quiet": tuple(sorted(quiet, key=lambda each: (-each.windows, each.reason))),
            }
        )

    def _start(self, project: Project) -> None:
        self._filled_in, self._explainer, self._seen = project, Explainer(project), 0
        self._report = None


def _notices(connection: Connection, project: Project) -> Iterator[str]:
    devices, gaps, plant = tables.devices.c, tables.gaps.c, w.Words(project)
    late = select(devices.device, devices.late_windows).where(devices.late_windows > 0).order_by(devices.device)
    if counts := dict(connection.execute(late).all()):
        yield f"stored but did not judge {w.count(sum(counts.values()), 'late window')} from {listing(counts)}"
    yield from _about_live_devices(connection)
    events, start, end = connection.execute(
        select(func.sum(gaps.events), func.min(gaps.start), func.max(gaps.until))
    ).one()
    if events:
        names = listing(connection.scalars(select(gaps.device).distinct().order_by(gaps.device)))
        span = f"{plant.time(utc(start))} and {plant.time(utc(end))}"
        yield f"{names} had to drop {w.count(int(events), 'event')} between {span}"
    columns = known_columns(connection)
    missing = dict.fromkeys(name for _, name in named_columns(project) if not match(name, columns))
    if missing and fleet_time(connection):
        yield f"the project file names {listing(missing)}, which no device has sent yet"


def _about_live_devices(connection: Connection) -> Iterator[str]:
    live = dict(sorted(frontiers(connection).items()))
    if ahead := [name for name, each in live.items() if each.is_ahead]:
        yield f"the clock of {listing(ahead)} is ahead of the server's; such windows are judged when their time comes"
    if (time := fleet_time(connection)) is None:
        return
    if unfit := [name for name, each in live.items() if time.seconds % each.seconds]:
        size = w.duration(timedelta(seconds=time.seconds))
        yield f"the windows of {listing(unfit)} do not divide the fleet's, of {size}; set the agent's `window`"
    # The monitor needs days to learn when a device is due. Until then this is the only word of a dead one.
    if quiet := [
        name for name, each in live.items() if max(each.reached, each.heard_at) + each.patience < time.judged_until
    ]:
        yield f"no window has come lately from {listing(quiet)}"
