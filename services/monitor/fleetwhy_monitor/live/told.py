"""The incidents that have paged. They outlive the monitor that found them: a rebuilt one may call them otherwise."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, or_, select, update

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import put
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident

_told = tables.incidents


def tell(connection: Connection, found: Incident) -> Incident:
    """Note the monitor's event, and return it under the id and the page that people already know."""
    row = connection.execute(select(_told).where(or_(_told.c.monitor_id == found.id, _told.c.id == found.id))).first()
    row = row or _lost(connection, found)
    incident = found if row is None or row.id == found.id else _continued(Incident.model_validate_json(row.data), found)
    _store(connection, incident, found.id)
    return incident


def reconcile(connection: Connection, still_open: Sequence[Incident], now: int) -> list[Incident]:
    """After a rebuild: continue what has paged, page what has not, and end what the monitor no longer sees."""
    ids = [incident.id for incident in still_open]
    known = set(connection.scalars(select(_told.c.monitor_id).where(_told.c.monitor_id.in_(ids))))
    new = [incident.model_copy(update={"as_of": utc(now)}) for incident in still_open if incident.id not in known]
    since = min((int(incident.started_at.timestamp()) for incident in new), default=now)
    overlaps = or_(_told.c.ended_at.is_(None), _told.c.ended_at > since)
    connection.execute(update(_told).where(_told.c.monitor_id.not_in(ids), overlaps).values(monitor_id=None))
    news = [tell(connection, incident) for incident in new]
    for row in connection.execute(select(_told).filter_by(monitor_id=None, ended_at=None).order_by(_told.c.id)).all():
        ended = Incident.model_validate_json(row.data).model_copy(update={"as_of": utc(now), "ended_at": utc(now)})
        _store(connection, ended, None)
        news.append(ended)
    return news


def _lost(connection: Connection, found: Incident) -> Row[Any] | None:
    """The incident that a rebuild lost and that this one is about, if any."""
    fits = []
    for row in connection.execute(select(_told).filter_by(monitor_id=None).order_by(_told.c.id)):
        old = Incident.model_validate_json(row.data)
        if old.recurrence and found.recurrence:
            alike = bool(set(old.recurrence.weekdays) & set(found.recurrence.weekdays))
        else:
            alike = _kind(old) == _kind(found) and (old.ended_at is None or found.started_at < old.ended_at)
        if alike and (shared := len(set(old.devices) & set(found.devices))):
            fits.append((shared / len({*old.devices, *found.devices}), row))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def _kind(incident: Incident) -> str:
    return "step" if incident.shape == "ramp" else incident.shape


def _continued(old: Incident, found: Incident) -> Incident:
    joined = {device: max(time, old.opened_at) for device, time in found.joined_at.items()} | old.joined_at
    return found.model_copy(
        update={
            "id": old.id,
            "opened_at": old.opened_at,
            "started_at": min(old.started_at, found.started_at),
            "devices": tuple(sorted(joined)),
            "joined_at": dict(sorted(joined.items())),
        }
    )


def _store(connection: Connection, incident: Incident, monitor_id: str | None) -> None:
    row = {
        "id": incident.id,
        "monitor_id": monitor_id,
        "opened_at": int(incident.opened_at.timestamp()),
        "ended_at": int(incident.ended_at.timestamp()) if incident.ended_at else None,
        "data": incident.model_dump_json(),
    }
    put(connection, _told, [row])
