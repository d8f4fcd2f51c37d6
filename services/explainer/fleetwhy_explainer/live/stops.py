"""Planned stops as they stand, after those changes that end one early."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from fleetwhy_runtime.store import tables
from fleetwhy_schemas.fleet import Change

_c = tables.changes.c


@dataclass(frozen=True)
class Stop:
    planned: Change
    end: datetime
    """The planned one, unless it was ended early. Of one that was withdrawn, its start."""

    @property
    def is_ended(self) -> bool:
        return self.end != self.planned.until

    @property
    def is_withdrawn(self) -> bool:
        return self.is_ended and self.end == self.planned.time


def planned_stops(connection: Connection, after: float, devices: Collection[str] | None = None) -> list[Stop]:
    """Those that were planned to last beyond a time, earliest first."""
    theirs = [] if devices is None else [_c.device.in_(devices)]
    return _stops(connection, _c.stopped_until > int(after), *theirs)


def stopped_devices(connection: Connection, now: float) -> set[str]:
    begun = _stops(connection, _c.stopped_until > int(now), _c.time <= int(now))
    return {stop.planned.device for stop in begun if stop.end.timestamp() > now}


def _stops(connection: Connection, *conditions: ColumnElement[bool]) -> list[Stop]:
    if not (planned := _changes(connection, _c.stopped_until > _c.time, *conditions)):
        return []
    ends = _changes(connection, _c.stopped_until == _c.time, _c.stopped_until >= int(planned[0].time.timestamp()))
    earliest = {(each.device, each.old): each.time for each in reversed(ends)}
    return [Stop(each, earliest.get((each.device, each.span), each.until or each.time)) for each in planned]


def _changes(connection: Connection, *conditions: ColumnElement[bool]) -> list[Change]:
    found = map(Change.model_validate_json, connection.scalars(select(_c.data).where(*conditions)))
    return sorted(found, key=lambda each: (each.time, each.device))
