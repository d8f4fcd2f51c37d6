"""Each device's status in the terms of NAMUR NE 107, for SCADA and MES."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import ConfigDict
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, Text, cast, func, select

from fleetwhy_explainer.live.stops import stopped_devices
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


class _State(NamedTuple):
    code: Code
    incident: str = ""
    cause: str = ""
    action: str = ""


_NORMAL = _State(Code.NORMAL)


def statuses(connection: Connection, incidents: Iterable[IncidentSummary], now: float) -> dict[str, DeviceStatus]:
    """By device, in the order of their ids. `incidents` come worst first."""
    devices = tables.devices.c
    rows = sorted(at_once(connection, devices.device, devices.reached, devices.seconds))
    states = _states(incidents, {name: reached for name, reached, _ in rows})
    for name in stopped_devices(connection, now):
        states[name] = states.get(name, _NORMAL)._replace(code=Code.FUNCTION_CHECK)
    status = _statuses_at(max((reached or 0 for _, reached, _ in rows), default=0))
    return {
        name: status(states.get(name, _NORMAL), reached or 0, not reached or abs(now - reached) > seconds + GRACE)
        for name, reached, seconds in rows
    }


def _states(incidents: Iterable[IncidentSummary], reached: Mapping[str, int | None]) -> dict[str, _State]:
    states: dict[str, _State] = {}
    worst_first = sorted((each for each in incidents if each.is_open), key=_code)
    for incident in reversed(worst_first):
        devices: Iterable[str] = incident.devices
        if incident.shape == "silence":  # it stays open until the last of its devices is back
            devices = [
                name for name, time in incident.joined_at.items() if (reached.get(name) or 0) <= time.timestamp()
            ]
        states |= dict.fromkeys(devices, _State(_code(incident), incident.id, incident.cause, incident.action or ""))
    return states


def at_once(connection: Connection, *columns: ColumnElement[Any]) -> list[list[Any]]:
    """Every row, fetched as one. The driver gives up the GIL for each row, and waits for it while the monitor works."""
    if connection.dialect.name == "sqlite":
        whole = func.json_group_array(func.json_array(*columns))
    else:
        whole = func.json_agg(func.json_build_array(*columns))
    rows: list[list[Any]] = from_json(connection.scalar(select(cast(whole, Text))) or "[]")
    return rows


@lru_cache(1)
def _statuses_at(latest_window: int) -> Callable[[_State, int, bool], DeviceStatus]:
    """Most devices have the same. A status holds the time of its window, so the next window starts a new cache."""
    return lru_cache(4096)(_status)


def _status(state: _State, reached: int, stale: bool) -> DeviceStatus:
    return DeviceStatus(
        status_code=state.code,
        status=state.code.text,
        incident=state.incident,
        cause=state.cause,
        action=state.action,
        updated_at=utc(reached),
        stale=stale,
    )


def _code(incident: IncidentSummary) -> Code:
    if incident.shape == "silence":
        return Code.FAILURE
    is_beyond = incident.beyond_objective and not incident.recurrence
    return Code.OUT_OF_SPECIFICATION if is_beyond else Code.MAINTENANCE_REQUIRED
