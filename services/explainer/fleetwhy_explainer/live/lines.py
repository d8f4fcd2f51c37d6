"""The status of a line, or of any other group of devices that share an attribute."""

from collections import defaultdict
from collections.abc import Mapping

from pydantic import ConfigDict
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, select

from fleetwhy_explainer.live.devices import EXAMPLE, Code, DeviceStatus, at_once
from fleetwhy_runtime.store import tables
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.typed_names import match, quote, suggestion

_WORST_FIRST = (Code.FAILURE, Code.OUT_OF_SPECIFICATION, Code.FUNCTION_CHECK, Code.MAINTENANCE_REQUIRED, Code.NORMAL)
"""One device's planned stop must not hide that another is making bad parts."""
_COUNTS = {"device": "ipc-004", "devices": 6, "affected_devices": 2, "stale_devices": 0}


class LineStatus(DeviceStatus):
    """That of its worst device. `updated_at` is the oldest among its devices, and it is `stale` if any of them is."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE | _COUNTS]})

    device: str
    """The worst one; empty while all are normal."""
    devices: int
    affected_devices: int
    """How many are in an open incident."""
    stale_devices: int


def line_statuses(
    connection: Connection, attribute: str, devices: Mapping[str, DeviceStatus], now: float
) -> dict[str, LineStatus]:
    """By the attribute's value. Raises a LookupError, with a message, for one that no device has."""
    values = _values(connection, attribute, now)
    lines: dict[str, dict[str, DeviceStatus]] = defaultdict(dict)
    for name, status in devices.items():
        if value := values.get(name):
            lines[value][name] = status
    return {value: _line(members) for value, members in sorted(lines.items())}


def _line(members: Mapping[str, DeviceStatus]) -> LineStatus:
    name, worst = min(members.items(), key=lambda each: (_WORST_FIRST.index(each[1].status_code), not each[1].incident))
    stale = sum(each.stale for each in members.values())
    return LineStatus(
        **dict(worst) | {"updated_at": min(each.updated_at for each in members.values()), "stale": stale > 0},
        device=name if worst.status_code else "",
        devices=len(members),
        affected_devices=sum(bool(each.incident) for each in members.values()),
        stale_devices=stale,
    )


def _values(connection: Connection, attribute: str, now: float) -> dict[str, str | None]:
    """By device: what it had at the start, unless a change has replaced that."""
    devices, changes = tables.devices.c, tables.changes.c
    at_start = {name: from_json(text) for name, text in at_once(connection, devices.device, devices.attributes)}
    known = {name for each in at_start.values() for name in each}
    attribute = match(attribute, known) or attribute
    values = {name: each[attribute] for name, each in at_start.items() if attribute in each}
    is_about = changes.data.contains(f'"component":{to_json(attribute).decode()}', autoescape=True)
    query = select(changes.data).where(is_about, changes.time <= int(now), changes.stopped_until.is_(None))
    for change in map(Change.model_validate_json, connection.scalars(query.order_by(changes.time, changes.seq))):
        if change.component == attribute:  # SQLite's LIKE ignores case
            values[change.device] = change.new
    if at_start and not values:
        raise LookupError(f"no device has the attribute {quote(attribute)}{suggestion(attribute, known)}")
    return values
