"""The step per device: store what was sent, once. It judges nothing, so any number can run side by side."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, Table, func, select

from fleetwhy_monitor.live.measuring import of_late_windows
from fleetwhy_monitor.live.packing import Packed, PackedWindow, packed
from fleetwhy_monitor.live.summaries import from_text
from fleetwhy_monitor.live.watermark import SKEW
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.cases import add_case, has_case, why_reserved
from fleetwhy_runtime.store.database import add_new, among, put, take_turn
from fleetwhy_runtime.store.fleet import hold_fleet_time, known_columns
from fleetwhy_runtime.store.frontiers import Frontier, has_live_devices
from fleetwhy_runtime.store.rollouts import replies
from fleetwhy_runtime.store.rollups import note_late
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import content_id
from fleetwhy_schemas.fleet import Case, Change, Device
from fleetwhy_schemas.project import Project

MOST_DEVICES = 200_000
MOST_METRICS = 1_000
MOST_ATTRIBUTES = 100
MOST_COMPONENTS = 1_000

_DEVICE_FIELDS = tuple(map(str, tables.devices.c.keys()))
"""SQLAlchemy's names are a subclass of str, which takes many times as long to write as JSON."""
_frontier_of = itemgetter(*Frontier._fields)

Row = dict[str, Any]


class Intake:
    def __init__(self, project: Project) -> None:
        self._project = project

    def handle(self, connection: Connection, events: Sequence[wire.AnyEvent], now: float) -> dict[int, str]:
        """Returns why events were refused, by their place."""
        return self.store(connection, list(map(packed, events)), now)

    def store(self, connection: Connection, events: Sequence[Packed], now: float) -> dict[int, str]:
        """The same, for a shell that packs each event as soon as it has read it."""
        names = {each.device if isinstance(each, PackedWindow) else wire.key(each.data) for each in events}
        batch, refused = _Batch(connection, names, now), {}
        for place, event in enumerate(events):
            try:
                batch.add(event)
            except _Refused as error:
                refused[place] = str(error)
        batch.write(self._project)
        return refused


def _hold_devices(connection: Connection, names: set[str]) -> dict[str, Row]:
    """Two senders can put one device's events on different partitions, and so on different replicas."""

    def hold(names: set[str]) -> dict[str, Row]:
        name = tables.devices.c.device
        known = select(tables.devices).where(among(connection, name, names)).order_by(name).with_for_update()
        return {row[0]: dict(zip(_DEVICE_FIELDS, row, strict=True)) for row in connection.execute(known).all()}

    devices = hold(names)
    if new := names - devices.keys():
        take_turn(connection, "new devices")
        devices |= hold(new)
    return devices


class _Refused(Exception):
    pass


class _Batch:
    def __init__(self, connection: Connection, names: set[str], now: float) -> None:
        self._connection, self._now = connection, now
        self._time = hold_fleet_time(connection, to_move=False)
        self._judged_until = self._time.judged_until if self._time else 0
        self._columns = known_columns(connection)
        self._devices = _hold_devices(connection, names - {""})
        self._rows: dict[Table, list[Row]] = defaultdict(list)
        self._windows: dict[tuple[int, str, str], Row] = {}
        self._late: list[tuple[Row, dict[str, float]]] = []

    @cached_property
    def _room(self) -> int:
        return MOST_DEVICES - self._connection.execute(select(func.count()).select_from(tables.devices)).scalar_one()

    @cached_property
    def _is_live(self) -> bool:
        return has_live_devices(self._connection, self._now)

    def _require_past(self, time: int) -> None:
        """A recording of the future would wait for its time, and then pass for what the live devices say."""
        if time > self._now + SKEW and self._is_live:
            raise _Refused("it is a recording of the future, and the fleet is live; check the export's time zone")

    def _recorded_at(self, data: wire.Data) -> int:
        match data:
            case Change(is_planned_stop=True):  # it may be still to come, but the replay that brings it cannot
                # Another partition may have got to the replay's last window, which has yet to end.
                return self._connection.scalar(select(func.min(tables.progress.c.until))) or 0
            case Change(time=start) | Case(start=start):
                return int(start.timestamp())
        return 0

    def add(self, event: Packed) -> None:
        if isinstance(event, PackedWindow):
            self._window(event)
        else:
            self._other(event)

    def _other(self, event: wire.AnyEvent) -> None:
        if event.source == wire.RECORDED:
            self._require_past(self._recorded_at(event.data))
        match event.data:
            case Device() as device:
                self._describe(device)
            case Change() as change:
                self._change(change, event.id)
            case Case() as case:
                self._case(case, event.id)
            case wire.Gap() as gap:
                span = {"start": int(gap.start.timestamp()), "until": int(gap.end.timestamp())}
                self._add(tables.gaps, gap.device, id=event.id, events=gap.events, **span)
            case wire.Sample() as sample:
                time = int(sample.time.timestamp())
                self._add(tables.samples, sample.device, id=event.id, time=time, data=sample.model_dump_json())
            case wire.Reply() as reply:
                self._add(replies, reply.device, serial=reply.serial, id=event.id, data=reply.model_dump_json())
            case wire.Column() as column:
                self._announce({column.name: column.measure})
            case wire.Progress() as progress:
                row = progress.model_dump() | {"until": int(progress.until.timestamp()), "heard_at": self._now}
                put(self._connection, tables.progress, [row])

    def write(self, project: Project) -> None:
        late = [from_text(row["device"], row["start"], row["summaries"]) for row, _ in self._late]
        for (row, metrics), measures in zip(self._late, of_late_windows(late, project, self._columns), strict=True):
            row["metrics"] = to_json(metrics | measures).decode()
        windows = self._new_windows()
        add_new(self._connection, tables.windows, windows)
        note_late(self._connection, windows)
        self._move_frontiers(windows)
        for table, rows in self._rows.items():
            add_new(self._connection, table, rows)
        put(self._connection, tables.devices, list(self._devices.values()))

    def _window(self, window: PackedWindow) -> None:
        row = window.row
        start, key = row["start"], row["id"]
        if window.is_recorded:
            self._require_past(start)
        self._device(window.device)
        if not window.metrics.keys() <= self._columns.keys():
            self._announce(dict.fromkeys(window.metrics))
        is_history = key == wire.RECORDED and self._time is not None and start < self._time.origin
        if start < self._judged_until and not is_history:
            row = row | {"late": True}
            if row["summaries"]:
                self._late.append((row, window.metrics))
        self._windows.setdefault((start, window.device, key), row)

    def _new_windows(self) -> list[Row]:
        c, starts = tables.windows.c, {start for start, _, _ in self._windows}
        query = select(c.start, c.device, c.id).where(
            c.start.in_(starts), among(self._connection, c.device, self._devices)
        )
        stored = set(map(tuple, self._connection.execute(query)))
        return [row for key, row in self._windows.items() if key not in stored]

    def _move_frontiers(self, new: list[Row]) -> None:
        """Only new windows move them, so that a duplicate changes nothing."""
        live: dict[str, list[tuple[int, int]]] = defaultdict(list)
        figures = itemgetter("device", "start", "seconds", "id", "late", "heartbeat")
        for name, start, seconds, key, late, heartbeat in map(figures, new):
            device = self._devices[name]
            device["late_windows"] += late
            if key != wire.RECORDED:
                if heartbeat:  # what someone else says of a device tells nothing of how far it has got
                    live[name].append((start, seconds))
            elif device["heard_at"] is None and start + seconds > (device["reached"] or 0):
                device["reached"], device["seconds"] = start + seconds, seconds
        for name, windows in live.items():
            device, (first, _), (last, seconds) = self._devices[name], min(windows), max(windows)
            if device["heard_at"] is None:
                moved = Frontier(last + seconds, seconds, self._now, gained_at=0)
            else:
                moved = Frontier._make(_frontier_of(device)).moved(first, last + seconds, seconds, self._now)
            device.update(zip(Frontier._fields, moved, strict=True))

    def _describe(self, described: Device) -> None:
        """Attributes are those at the start. What happens to them later is a change."""
        device = self._device(described.device)
        before = json.loads(device["attributes"])
        if (attributes := described.attributes | before) != before:
            if len(attributes) > MOST_ATTRIBUTES:
                raise _Refused(f"a device has at most {MOST_ATTRIBUTES} attributes")
            device.update(attributes=json.dumps(attributes), described_at=self._judged_until)

    def _change(self, change: Change, key: str) -> None:
        if not change.is_planned_stop:
            self._count_component(self._device(change.device), change.component)
        time = int(change.time.timestamp())
        self._add(
            tables.changes,
            change.device,
            id=key,
            time=time,
            due=max(time, self._judged_until),
            stopped_until=int(change.until.timestamp()) if change.until and change.is_planned_stop else None,
            data=change.model_dump_json(),
        )

    def _count_component(self, device: Row, name: str) -> None:
        """Each is kept like an attribute by the monitor and the pages."""
        known, key = (device["components"] or "").split(), content_id(name)
        if key not in known and name not in json.loads(device["attributes"]):
            if len(known) >= MOST_COMPONENTS:
                raise _Refused(f"a device's changes name at most {MOST_COMPONENTS:,} components besides its attributes")
            device["components"] = " ".join([*known, key])

    def _case(self, case: Case, key: str) -> None:
        if not has_case(self._connection, key):
            if reason := why_reserved(self._connection, case.id):
                raise _Refused(reason)
            add_case(self._connection, case, key)

    def _announce(self, columns: dict[str, str | None]) -> None:
        new = {name: measure for name, measure in columns.items() if name not in self._columns}
        if len(self._columns) + len(new) > MOST_METRICS:
            raise _Refused(f"its new metrics would take the fleet beyond the limit of {MOST_METRICS:,}")
        self._columns |= new
        self._rows[tables.columns] += [{"name": name, "measure": measure} for name, measure in new.items()]

    def _add(self, table: Table, device: str, **row: Any) -> None:
        self._device(device)
        self._rows[table].append(row | {"device": device})

    def _device(self, name: str) -> Row:
        if name not in self._devices:
            if self._room <= 0:
                raise _Refused(f"a new device would take the fleet beyond the limit of {MOST_DEVICES:,}")
            self._room -= 1
            blank = dict.fromkeys(_DEVICE_FIELDS)
            self._devices[name] = blank | {"device": name, "attributes": "{}", "late_windows": 0}
        return self._devices[name]
