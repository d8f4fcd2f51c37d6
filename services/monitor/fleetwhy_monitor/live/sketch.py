"""A rough monitor that is ready soon, to stand in where there is no earlier one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.live.told import kind
from fleetwhy_monitor.live.watch import Span, Watch
from fleetwhy_monitor.measures.validation import ReferenceOf
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project, ReferencePeriod

SAMPLED = 50
"""Windows. A week does not divide into round times by this number, so they fall at all times of day."""
_WEEK = 7 * DAY


class Sketch(Watch):
    """Its reference is a few windows from all over the last week, which it takes for the latest ones.

    So nights and weekends are part of its spread: it is blunt, and does not page for them. It cannot see the incidents
    that were `open_before` it, so it leaves them as they are, and keeps quiet about what they account for.
    """

    def __init__(
        self, project: Project, time: FleetTime, columns: Mapping[str, str | None], open_before: Sequence[Incident]
    ) -> None:
        self._since, self._open_before, self._paged = time.judged_until, open_before, set[str]()
        super().__init__(project, time, columns, self._since - SAMPLED * time.seconds, None)

    def reach(self, connection: Connection, grid: FleetTime, target: int) -> int:
        return self.position + grid.seconds if self.position < self._since else super().reach(connection, grid, target)

    def feed(self, connection: Connection, span: Span, unwatched_until: float = 0) -> list[Incident]:
        return [each for each in super().feed(connection, span, unwatched_until) if self._is_news(each)]

    def snapshot(self) -> list[Incident]:
        return [each for each in super().snapshot() if each.id in self._paged]

    def still_open(self) -> list[Incident]:
        return [*self._open_before, *super().still_open()]

    def _for_judging(self, project: Project) -> Project:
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
        known = {device for old in self._open_before if _alike(old, found) for device in old.devices}
        if found.ended_at is None and 2 * len(known.intersection(found.devices)) <= len(found.devices):
            self._paged.add(found.id)
        return found.id in self._paged


def _alike(old: Incident, found: Incident) -> bool:
    metrics = {each.metric for each in old.symptoms}
    return kind(old) == kind(found) and (not metrics or any(each.metric in metrics for each in found.symptoms))
