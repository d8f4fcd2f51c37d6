"""Each device's status in the terms of NAMUR NE 107, for SCADA and MES."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import Any

from pydantic import ConfigDict
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Text, cast, func, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.frontiers import GRACE
from fleetwhy_schemas.base import Event, Time, utc
from fleetwhy_schemas.report import IncidentSummary


class Code(IntEnum):
    NORMAL = 0
    FAILURE = 1
    FUNCTION_CHECK = 2
    OUT_OF_SPECIFICATION = 3
    MAINTENANCE_REQUIRED = 4

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


EXAMPLE: dict[str, Any] = {
    "status_code": 3,
    "status": "out of specification",
    "incident": "5b1f0c2e9a47",
    "cause": "dirty lens",
    "action": "clean the lens",
    "updated_at": "2026-10-20T07:45:00Z",
    "stale": False,
}


class DeviceStatus(Event):
    """Flat, and never null: some clients map each key to a tag of a fixed type."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    status_code: int
    """0 normal, 1 failure, 2 function check, 3 out of specification, 4 maintenance required."""
    status: str
    incident: str
    """The id of its worst open incident. This, `cause` and `action` are empty without one."""
    cause: str
    action: str
    updated_at: Time
    """The end of its latest window; the start of 1970 before the first."""
    stale: bool
    """Whether its latest window is overdue, or its clock is wrong."""


def statuses(connection: Connection, incidents: Iterable[IncidentSummary], now: float) -> dict[str, DeviceStatus]:
    """By device, in the order of their ids. `incidents` come worst first."""
    devices, changes = tables.devices.c, tables.changes.c
    stops = select(changes.device).where(changes.time <= int(now), changes.stopped_until > int(now))
    stopped = set(connection.scalars(stops))
    rows = sorted(at_once(connection, devices.device, devices.reached, devices.seconds))
    latest = {name: reached or 0 for name, reached, _ in rows}
    worst: dict[str, tuple[Code, str, str, str]] = {}
    for incident in sorted((each for each in incidents if each.is_open), key=_code):
        about = _code(incident), incident.id, incident.cause, incident.action or ""
        for device in incident.devices:
            # A silence stays open until the last of its devices is back.
            if incident.shape != "silence" or latest.get(device, 0) <= incident.joined_at[device].timestamp():
                worst.setdefault(device, about)
    found = {}
    for name, reached, seconds in rows:
        code, *texts = worst.get(name, (Code.NORMAL, "", "", ""))
        stale = reached is None or abs(now - reached) > seconds + GRACE
        found[name] = _status(Code.FUNCTION_CHECK if name in stopped else code, *texts, latest[name], stale)
    return found


def at_once(connection: Connection, *columns: ColumnElement[Any]) -> list[list[Any]]:
    """Every row, fetched as one. The driver gives up the GIL for each row, and waits for it while the monitor works."""
    if connection.dialect.name == "sqlite":
        whole = func.json_group_array(func.json_array(*columns))
    else:
        whole = func.json_agg(func.json_build_array(*columns))
    rows: list[list[Any]] = from_json(connection.scalar(select(cast(whole, Text))) or "[]")
    return rows


@lru_cache(4096)  # most devices have the same
def _status(code: Code, incident: str, cause: str, action: str, reached: int, stale: bool) -> DeviceStatus:
    return DeviceStatus(
        status_code=code,
        status=code.text,
        incident=incident,
        cause=cause,
        action=action,
        updated_at=utc(reached),
        stale=stale,
    )


def _code(incident: IncidentSummary) -> Code:
    if incident.shape == "silence":
        return Code.FAILURE
    is_beyond = incident.beyond_objective and not incident.recurrence
    return Code.OUT_OF_SPECIFICATION if is_beyond else Code.MAINTENANCE_REQUIRED
