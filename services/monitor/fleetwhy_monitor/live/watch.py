"""A monitor that is fed from the database."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import Connection, Select, delete, insert, select

from fleetwhy_monitor.live.measuring import Measuring, in_order
from fleetwhy_monitor.live.pauses import note_pauses, pauses_as_stops, without_pauses
from fleetwhy_monitor.live.running import Running
from fleetwhy_monitor.live.settings import Settings
from fleetwhy_monitor.measures.measurer import Measurer
from fleetwhy_monitor.measures.validation import ReferenceOf
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_runtime.derived import derived
from fleetwhy_runtime.objectives import metrics_of, remarks_on_ranges
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_runtime.store.windows import absent, read_windows
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

_EVENTS_A_STEP = 10_000
_VALUES_A_STEP = 2_000_000


class Span(NamedTuple):
    """What is stored for one step."""

    windows: Windows
    described: list[Device]
    changes: list[Change]


class Watch:
    """All that a checkpoint holds. Fed the same stored windows, it comes to the same state."""

    def __init__(
        self,
        project: Project,
        time: FleetTime,
        columns: Mapping[str, str | None],
        start: int,
        measuring: Measuring | None,
    ) -> None:
        """Without `measuring`, it measures from its start."""
        self.settings, self.columns, self.position = Settings.of(project, time), dict(columns), start
        project = time.fill_in(project)
        self.measuring = measuring or Measuring(Measurer(project), start)
        self.untold: dict[str, Incident] = {}
        """What it has found in the windows that a stand-in judged."""
        self._project, self._start = project, start
        self._order = in_order(columns)
        metrics = metrics_of(project, self._order, derived(columns))
        self._samples = {metric.name: metric.samples for metric in metrics if metric.samples}
        self._monitor = Monitor(self._for_judging(project), metrics, start)
        self._patterns: dict[str, Incident] = {}
        self._devices: set[str] = set()
        self._running = Running()

    def reach(self, connection: Connection, grid: FleetTime, target: int) -> int:
        """The end of a step towards `target`: that of a window with data, or else `target` itself."""
        start = tables.windows.c.start
        starts: Select[int] = select(start).where(~tables.windows.c.late, start >= self.position).limit(1)
        if (first := connection.scalar(starts.where(start < target).order_by(start))) is None:
            return target
        windows = max(_VALUES_A_STEP // (max(len(self._devices), 1000) * max(len(self._order), 1)), 1)
        limit = min(target, grid.floor(first) + windows * grid.seconds)
        last = connection.scalar(starts.where(start < limit).order_by(start).offset(_EVENTS_A_STEP))
        last = last or connection.scalar(starts.where(start < limit).order_by(start.desc())) or first
        return grid.floor(last) + grid.seconds

    def read(self, connection: Connection, grid: FleetTime, end: int) -> Span:
        """Up to `end`. This teaches the references of drift, so `feed` has to follow."""
        # At its start it takes in the attributes and changes of all earlier times.
        since = 0 if self.position == self._start else self.position
        described, changes = _described(connection, since, end), _changes(connection, since, end)
        self._running.note(described, changes)
        references = self._running.references(connection, grid.seconds)
        windows = self._windows(connection, references, grid, self.position, end)
        if not len(windows.times):
            return Span(absent(grid.seconds, [end - grid.seconds]), described, changes)
        remarks = sorted({*windows.remarks, *remarks_on_ranges(self._project, windows)})
        return Span(replace(windows, remarks=tuple(remarks)), described, changes)

    def feed(self, connection: Connection, span: Span, unwatched_until: float = 0) -> list[Incident]:
        """Before `unwatched_until`, a time in which the whole fleet says nothing is a pause and no silence."""
        windows = span.windows
        end = int(windows.times[-1]) + windows.seconds
        self._devices.update(windows.devices)
        note_pauses(connection, windows, self.position, unwatched_until)
        self._monitor.register(span.described)
        changes = [*span.changes, *pauses_as_stops(connection, self._devices, self.position, end)]
        changes.sort(key=lambda change: (change.time, change.device))
        incidents = [without_pauses(incident) for incident in self._monitor.feed(windows, changes)]
        self._patterns |= {each.id: each for each in incidents if each.recurrence or each.id in self._patterns}
        self.position = end
        return incidents

    def snapshot(self) -> list[Incident]:
        return [without_pauses(incident) for incident in self._monitor.snapshot()]

    def store_quiet(self, connection: Connection) -> None:
        connection.execute(delete(tables.quiet))
        if rows := [{"reason": quiet.reason, "data": quiet.model_dump_json()} for quiet in self._monitor.quiet()]:
            connection.execute(insert(tables.quiet), rows)

    def still_open(self) -> list[Incident]:
        """With the patterns."""
        return [*self.snapshot(), *(incident for incident in self._patterns.values() if incident.ended_at is None)]

    def _for_judging(self, project: Project) -> Project:
        return project

    def _windows(
        self, connection: Connection, references: ReferenceOf, grid: FleetTime, start: int, end: int
    ) -> Windows:
        self.measuring.go_on(connection, references, grid, end)
        return read_windows(connection, grid, [(start, end)], self._order, self._samples)


def _described(connection: Connection, since: int, end: int) -> list[Device]:
    c = tables.devices.c
    rows = connection.execute(select(c.device, c.attributes).where(c.described_at >= since, c.described_at < end))
    return [Device(device=name, attributes=from_json(attributes)) for name, attributes in sorted(map(tuple, rows))]


def _changes(connection: Connection, since: int, end: int) -> list[Change]:
    c = tables.changes.c
    query = select(c.data).where(c.due >= since, c.due < end).order_by(c.seq)
    return [Change.model_validate_json(data) for data in connection.scalars(query)]
