"""Each device's status in the terms of NAMUR NE 107, for SCADA and MES."""

from datetime import datetime
from enum import IntEnum

from sqlalchemy import Connection, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.frontiers import GRACE
from fleetwhy_schemas.base import Event, Time, utc
from fleetwhy_schemas.report import ExplainedIncident, Report


class Code(IntEnum):
    NORMAL = 0
    FAILURE = 1
    FUNCTION_CHECK = 2
    OUT_OF_SPECIFICATION = 3
    MAINTENANCE_REQUIRED = 4


class DeviceStatus(Event):
    """Flat, and never null: some clients map each key to a tag of a fixed type."""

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


def device_statuses(connection: Connection, report: Report, now: float) -> dict[str, DeviceStatus]:
    devices, changes = tables.devices.c, tables.changes.c
    stops = select(changes.device).where(changes.time <= now, changes.stopped_until > now)
    stopped = set(connection.scalars(stops))
    rows = connection.execute(select(devices.device, devices.reached, devices.seconds)).all()
    latest = {row.device: row.reached for row in rows}
    worst: dict[str, ExplainedIncident] = {}
    for incident in sorted((each for each in report.incidents if each.ended_at is None), key=_code):
        for device in incident.devices:
            # A silence stays open until the last of its devices is back.
            if incident.shape != "silence" or (latest.get(device) or 0) <= incident.joined_at[device].timestamp():
                worst.setdefault(device, incident)
    statuses = {}
    for name, reached, seconds in sorted(map(tuple, rows)):
        stale = reached is None or abs(now - reached) > seconds + GRACE
        statuses[name] = _status(worst.get(name), name in stopped, utc(reached or 0), stale)
    return statuses


def _status(incident: ExplainedIncident | None, stopped: bool, updated_at: datetime, stale: bool) -> DeviceStatus:
    code = Code.FUNCTION_CHECK if stopped else _code(incident) if incident else Code.NORMAL
    return DeviceStatus(
        status_code=code,
        status=code.name.lower().replace("_", " "),
        incident=incident.id if incident else "",
        cause=incident.closed_as or incident.causal_factors[0].cause if incident else "",
        action=incident.actions[0].action if incident and incident.actions else "",
        updated_at=updated_at,
        stale=stale,
    )


def _code(incident: ExplainedIncident) -> Code:
    if incident.shape == "silence":
        return Code.FAILURE
    beyond = (
        s.worse and s.objective is not None and (s.observed - s.objective) * s.shift > 0 for s in incident.symptoms
    )
    return Code.OUT_OF_SPECIFICATION if any(beyond) and not incident.recurrence else Code.MAINTENANCE_REQUIRED
