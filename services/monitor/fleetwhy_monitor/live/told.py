"""The incidents that have paged. They outlive the monitor that found them: a rebuilt one may call them otherwise."""

from collections.abc import Sequence

from sqlalchemy import Connection, or_, select, update

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import put
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident

_told = tables.incidents


def tell(connection: Connection, found: Incident) -> Incident:
    """Note the monitor's event, and return it under the id and the page that people already know."""
    return _tell(connection, found, _paged_as(connection, found) or _best_fit(found, _lost(connection)))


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
    found = [*over, *lasting]
    ids = [incident.id for incident in found]
    known = set(connection.scalars(select(_told.c.monitor_id).filter_by(ended_at=None)))
    new = [each.model_copy(update={"as_of": utc(now)}) for each in found if each.ended_at or each.id not in known]
    since = min((int(incident.started_at.timestamp()) for incident in new), default=now)
    overlaps = or_(_told.c.ended_at.is_(None), _told.c.ended_at > since)
    connection.execute(update(_told).where(_told.c.monitor_id.not_in(ids), overlaps).values(monitor_id=None))
    lost = _lost(connection)
    news = []
    for each in sorted(new, key=lambda each: _claim(each, lost)):
        old = _paged_as(connection, each) or _best_fit(each, lost)
        if not (each.ended_at and old and old.ended_at):
            news.append(_tell(connection, each, old))
            lost = [other for other in lost if other.id != news[-1].id]
    ended = [old.model_copy(update={"as_of": utc(now), "ended_at": utc(now)}) for old in lost if not old.ended_at]
    for each in ended:
        _store(connection, each, None)
    return [*news, *ended]


def kind(incident: Incident) -> str:
    return "step" if incident.shape == "ramp" else incident.shape


def _tell(connection: Connection, found: Incident, old: Incident | None) -> Incident:
    incident = found if old is None or old.id == found.id else _continued(old, found)
    _store(connection, incident, found.id)
    return incident


def _paged_as(connection: Connection, found: Incident) -> Incident | None:
    is_it = or_(_told.c.monitor_id == found.id, _told.c.id == found.id)
    data = connection.scalar(select(_told.c.data).where(is_it))
    return Incident.model_validate_json(data) if data else None


def _lost(connection: Connection) -> list[Incident]:
    """The incidents that a rebuild has lost."""
    query = select(_told.c.data).filter_by(monitor_id=None).order_by(_told.c.id)
    return [Incident.model_validate_json(data) for data in connection.scalars(query)]


def _claim(found: Incident, lost: Sequence[Incident]) -> tuple[float, float]:
    """Of several that fit one page, the likest keeps it: by its devices, and then by its start."""
    old = _best_fit(found, lost)
    return (-_likeness(old, found), abs(old.started_at - found.started_at).total_seconds()) if old else (0, 0)


def _best_fit(found: Incident, lost: Sequence[Incident]) -> Incident | None:
    fits = (old for old in lost if _likeness(old, found))
    return max(fits, key=lambda old: (_likeness(old, found), bool(old.ended_at) == bool(found.ended_at)), default=None)


def _likeness(old: Incident, found: Incident) -> float:
    """The share of their devices that they have in common, or 0 if they cannot be about one problem."""
    if old.recurrence and found.recurrence:
        alike = bool(set(old.recurrence.weekdays) & set(found.recurrence.weekdays))
    else:
        alike = kind(old) == kind(found) and _starts_before_end(found, old) and _starts_before_end(old, found)
    return len(set(old.devices) & set(found.devices)) / len({*old.devices, *found.devices}) if alike else 0


def _starts_before_end(one: Incident, other: Incident) -> bool:
    return other.ended_at is None or one.started_at < other.ended_at


def _continued(old: Incident, found: Incident) -> Incident:
    joined = {device: max(time, old.opened_at) for device, time in found.joined_at.items()} | old.joined_at
    left = sorted(joined.keys() - found.devices) if found.shape == "silence" else ()
    back = {device: old.back_after_hours.get(device, old.active_hours) for device in left} | found.back_after_hours
    return found.model_copy(
        update={
            "id": old.id,
            "opened_at": old.opened_at,
            "started_at": min(old.started_at, found.started_at),
            "devices": tuple(sorted(joined)),
            "joined_at": dict(sorted(joined.items())),
            "back_after_hours": back,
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
