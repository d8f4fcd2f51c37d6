"""A rough monitor that is ready soon, to stand in where there is no earlier one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection, distinct, exists, func, select

from fleetwhy_monitor.clock import DAY, HOUR
from fleetwhy_monitor.live.measuring import Measuring
from fleetwhy_monitor.live.told import kind
from fleetwhy_monitor.live.watch import Span, Watch
from fleetwhy_monitor.measures.measurer import Measurer
from fleetwhy_monitor.measures.validation import ReferenceOf
from fleetwhy_monitor.patterns.schedule import Schedule
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import among
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.incident import WEEKDAYS, Incident, Recurrence
from fleetwhy_schemas.project import Project, ReferencePeriod

SAMPLED = 50
"""Windows. A week does not divide into round times by this number, so they fall at all times of day."""
_WEEK = 7 * DAY
_MINUTES, _NEAR = DAY // 60, HOUR


class Sketch(Watch):
    """Its reference is a few windows from all over the last week, which it takes for the latest ones.

    So nights and weekends are part of its spread: it is blunt, and does not page for them. It cannot see the incidents
    and patterns that were `open_before` it, so it leaves them as they are, and is quiet about their symptoms. Nor can
    so few windows show idle hours, so it holds each silence against the week before.
    """

    def __init__(
        self, project: Project, grid: FleetTime, columns: Mapping[str, str | None], open_before: Sequence[Incident]
    ) -> None:
        self._since, self._open_before, self._paged = grid.judged_until, open_before, set[str]()
        self._has_seen_a_day = grid.judged_until - grid.origin >= DAY
        self._stops: list[Change] = []
        """They are held back, or they would blank the sampled windows, which are not of their time."""
        measuring = Measuring(Measurer(grid.fill_in(project)), self._since)
        super().__init__(project, grid, columns, self._since - SAMPLED * grid.seconds, measuring)

    def reach(self, connection: Connection, grid: FleetTime, target: int) -> int:
        return self.position + grid.seconds if self.position < self._since else super().reach(connection, grid, target)

    def feed(self, connection: Connection, span: Span, unwatched_until: float = 0) -> list[Incident]:
        changes, self._stops = [*self._stops, *span.changes], []
        if self.position < self._since:
            self._stops = [each for each in changes if each.is_planned_stop]
            changes = [each for each in changes if not each.is_planned_stop]
        found = super().feed(connection, span._replace(changes=changes), unwatched_until)
        return [each for each in found if self._is_news(connection, each)]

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
        at = grid.floor(self._since - (self._since - start) * stride)
        Measuring(self.measuring.measurer, at).go_on(connection, references, grid, at + grid.seconds)
        windows = super()._windows(connection, references, grid, at, at + grid.seconds)
        return replace(windows, times=windows.times + start - at, remarks=())

    def _is_news(self, connection: Connection, found: Incident) -> bool:
        if found.ended_at is None and found.id not in self._paged:
            known = {device for old in self._open_before if self._accounts_for(old, found) for device in old.devices}
            if found.shape == "silence":
                known |= self._idle_a_week_before(connection, found)
            if 2 * len(known.intersection(found.devices)) <= len(found.devices):
                self._paged.add(found.id)
        return found.id in self._paged

    def _idle_a_week_before(self, connection: Connection, silence: Incident) -> set[str]:
        """Its devices that missed as many windows then, or a little later, if the stored ones reach back so far."""
        (seconds, _), c = self.settings.grid, tables.windows.c
        start = int((self._local(silence.started_at) - timedelta(seconds=_WEEK)).timestamp())
        if not connection.scalar(select(exists().where(c.start <= start))):
            return set()
        leeway = _NEAR // seconds
        end = start + int((silence.opened_at - silence.started_at).total_seconds()) + leeway * seconds
        theirs = c.start >= start, c.start < end, c.heartbeat, among(connection, c.device, silence.devices)
        reports = func.count(distinct((c.start - start) // seconds))
        at_work = select(c.device).where(*theirs).group_by(c.device).having(reports > leeway)
        return set(silence.devices).difference(connection.scalars(at_work))

    def _local(self, time: datetime) -> datetime:
        return time.astimezone(ZoneInfo(self._project.timezone))

    def _accounts_for(self, old: Incident, found: Incident) -> bool:
        if old.symptoms and {each.metric for each in old.symptoms}.isdisjoint(each.metric for each in found.symptoms):
            return False
        if old.recurrence:
            return _is_due(old.recurrence, self._local(found.opened_at))
        return kind(old) == kind(found)


def _is_due(recurrence: Recurrence, local: datetime) -> bool:
    """Whether a plant time is in an occurrence, or near one."""
    start, end = (_minute(time.fromisoformat(each)) for each in (recurrence.start, recurrence.end))
    weekdays = tuple(map(WEEKDAYS.index, recurrence.weekdays))
    length = (end - start) % _MINUTES or _MINUTES
    # An incident opens at the end of a window, so the minute at the end counts too.
    schedule = Schedule(np.zeros(0, np.int64), 0, 0, start, length + 1, days=(), weekdays=weekdays)
    minute = np.array([local.weekday() * _MINUTES + _minute(local.time())])
    return bool(schedule.covers(minute, _MINUTES, margin=_NEAR // 60).any())


def _minute(of_day: time) -> int:
    return of_day.hour * 60 + of_day.minute
