"""The incidents that have paged. They outlive the monitor that found them: a rebuilt one may call them otherwise."""

from collections.abc import Sequence
from heapq import merge
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, Row, or_, select, update

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import put
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident

_told = tables.incidents
_start = attrgetter("started_at")


def tell(connection: Connection, found: Incident) -> Incident:
    """Note the monitor's event, and return it under the id and the page that people already know."""
    row = _row_of(connection, found)
    incident = found if row is None or row.id == found.id else _continued(Incident.model_validate_json(row.data), found)
    _store(connection, incident, found.id)
    return incident


def still_open(connection: Connection) -> list[Incident]:
    """Under the ids that the monitor has for them."""
    rows = connection.execute(select(_told).filter_by(ended_at=None).order_by(_told.c.id))
    return [Incident.model_validate_json(row.data).model_copy(update={"id": row.monitor_id or row.id}) for row in rows]


def reconcile(
    connection: Connection, lasting: Sequence[Incident], now: int, over: Sequence[Incident] = ()
) -> list[Incident]:
    """After a rebuild: continue what has paged, page what has not, and end what the monitor no longer sees.

    Those that are `over` ended while a stand-in judged, which may have missed them or their end.
    """
    found = list(merge(sorted(over, key=_start), lasting, key=_start))  # the earliest has the first claim to a page
    ids = [incident.id for incident in found]
    known = set(connection.scalars(select(_told.c.monitor_id).filter_by(ended_at=None)))
    new = [each.model_copy(update={"as_of": utc(now)}) for each in found if each.ended_at or each.id not in known]
    since = min((int(incident.started_at.timestamp()) for incident in new), default=now)
    overlaps = or_(_told.c.ended_at.is_(None), _told.c.ended_at > since)
    connection.execute(update(_told).where(_told.c.monitor_id.not_in(ids), overlaps).values(monitor_id=None))
    news = [tell(connection, each) for each in new if not (each.ended_at and _has_ended(connection, each))]
    for row in connection.execute(select(_told).filter_by(monitor_id=None, ended_at=None).order_by(_told.c.id)).all():
        ended = Incident.model_validate_json(row.data).model_copy(update={"as_of": utc(now), "ended_at": utc(now)})
        _store(connection, ended, None)
        news.append(ended)
    return news


def kind(incident: Incident) -> str:
    return "step" if incident.shape == "ramp" else incident.shape


def _row_of(connection: Connection, found: Incident) -> Row[Any] | None:
    row = connection.execute(select(_told).where(or_(_told.c.monitor_id == found.id, _told.c.id == found.id))).first()
    return row or _lost(connection, found)


def _has_ended(connection: Connection, found: Incident) -> bool:
    row = _row_of(connection, found)
    return row is not None and row.ended_at is not None


def _lost(connection: Connection, found: Incident) -> Row[Any] | None:
    """The incident that a rebuild lost and that this one is about, if any."""
    fits = []
    for row in connection.execute(select(_told).filter_by(monitor_id=None).order_by(_told.c.id)):
        old = Incident.model_validate_json(row.data)
        if old.recurrence and found.recurrence:
            alike = bool(set(old.recurrence.weekdays) & set(found.recurrence.weekdays))
        else:
            alike = kind(old) == kind(found) and _starts_before_end(found, old) and _starts_before_end(old, found)
        if alike and (shared := len(set(old.devices) & set(found.devices))):
            fits.append((shared / len({*old.devices, *found.devices}), bool(old.ended_at) == bool(found.ended_at), row))
    return max(fits, key=lambda fit: fit[:2])[2] if fits else None


def _starts_before_end(one: Incident, other: Incident) -> bool:
    return other.ended_at is None or one.started_at < other.ended_at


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
