"""A rough monitor that is ready soon, to stand in where there is no earlier one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.live.told import kind
from fleetwhy_monitor.live.watch import Span, Watch
from fleetwhy_monitor.measures.validation import ReferenceOf
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.incident import WEEKDAYS, Incident, Recurrence
from fleetwhy_schemas.project import Project, ReferencePeriod

SAMPLED = 50
"""Windows. A week does not divide into round times by this number, so they fall at all times of day."""
_WEEK = 7 * DAY
_DAY, _NEAR = timedelta(days=1), timedelta(hours=1)


class Sketch(Watch):
    """Its reference is a few windows from all over the last week, which it takes for the latest ones.

    So nights and weekends are part of its spread: it is blunt, and does not page for them. It cannot see the incidents
    and patterns that were `open_before` it, so it leaves them as they are, and is quiet about their symptoms.
    """

    def __init__(
        self, project: Project, grid: FleetTime, columns: Mapping[str, str | None], open_before: Sequence[Incident]
    ) -> None:
        self._since, self._open_before, self._paged = grid.judged_until, open_before, set[str]()
        self._has_seen_a_day = grid.judged_until - grid.origin >= DAY
        self._stops: list[Change] = []
        """They are held back, or they would blank the sampled windows, which are not of their time."""
        super().__init__(project, grid, columns, self._since - SAMPLED * grid.seconds, None)

    def reach(self, connection: Connection, grid: FleetTime, target: int) -> int:
        return self.position + grid.seconds if self.position < self._since else super().reach(connection, grid, target)

    def feed(self, connection: Connection, span: Span, unwatched_until: float = 0) -> list[Incident]:
        changes, self._stops = [*self._stops, *span.changes], []
        if self.position < self._since:
            self._stops = [each for each in changes if each.is_planned_stop]
            changes = [each for each in changes if not each.is_planned_stop]
        return list(filter(self._is_news, super().feed(connection, span._replace(changes=changes), unwatched_until)))

    def snapshot(self) -> list[Incident]:
        return [each for each in super().snapshot() if each.id in self._paged]

    def still_open(self) -> list[Incident]:
        return [*self._open_before, *super().still_open()]

    def _for_judging(self, project: Project) -> Project:
        if not (self._has_seen_a_day or project.reference):  # it has a first day, as any other monitor would
            return project
        until = utc(max(self._since, project.reference.until.timestamp() if project.reference else 0))
        return project.model_copy(update={"reference": ReferencePeriod(until=until)})

    def _windows(
        self, connection: Connection, references: ReferenceOf, grid: FleetTime, start: int, end: int
    ) -> Windows:
        if start >= self._since:
            return super()._windows(connection, references, grid, start, end)
        stride = max(min(_WEEK, self._since - grid.origin) / SAMPLED / grid.seconds, 1)
        self.measuring.until = at = grid.floor(self._since - (self._since - start) * stride)
        windows = super()._windows(connection, references, grid, at, at + grid.seconds)
        self.measuring.until = end
        return replace(windows, times=windows.times + start - at, remarks=())

    def _is_news(self, found: Incident) -> bool:
        known = {device for old in self._open_before if self._accounts_for(old, found) for device in old.devices}
        if found.ended_at is None and 2 * len(known.intersection(found.devices)) <= len(found.devices):
            self._paged.add(found.id)
        return found.id in self._paged

    def _accounts_for(self, old: Incident, found: Incident) -> bool:
        if old.symptoms and {each.metric for each in old.symptoms}.isdisjoint(each.metric for each in found.symptoms):
            return False
        if old.recurrence:
            return _is_due(old.recurrence, found.opened_at.astimezone(ZoneInfo(self._project.timezone)))
        return kind(old) == kind(found)


def _is_due(recurrence: Recurrence, local: datetime) -> bool:
    """Whether a plant time is in an occurrence, or near one."""
    start, end = (datetime.combine(local, time.fromisoformat(each)) for each in (recurrence.start, recurrence.end))
    days, since_start = divmod(local.replace(tzinfo=None) - start + _NEAR, _DAY)
    is_its_day = WEEKDAYS[(local.weekday() + days) % 7] in recurrence.weekdays
    return is_its_day and since_start <= (end - start) % _DAY + 2 * _NEAR
