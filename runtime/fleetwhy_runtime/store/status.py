"""How far the services have got."""

from sqlalchemy import Connection, func, select

from fleetwhy_runtime.store import rebuilds, tables
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.frontiers import replay
from fleetwhy_schemas.base import Event, Time, utc


class Status(Event):
    judged_until: Time | None
    """The fleet's event time. Null until the first window has been judged."""
    replaying: bool
    """Whether a replay has begun and is not yet judged to its end."""
    rebuilt_until: Time | None = None
    """While the monitor learns again: how far it has got. It is done at `judged_until`, and this is then null."""
    waiting_messages: int
    """Between the services."""
    devices: int
    incidents: int
    open_incidents: int
    late_windows: int


def status(connection: Connection) -> Status:
    time, incidents = fleet_time(connection), tables.incidents.c
    devices, late = connection.execute(select(func.count(), func.sum(tables.devices.c.late_windows))).one()
    paged, ended = connection.execute(select(func.count(incidents.id), func.count(incidents.ended_at))).one()
    rebuild = rebuilds.under_way(connection)
    return Status(
        judged_until=utc(time.judged_until) if time else None,
        replaying=replay(connection) is not None,
        rebuilt_until=utc(rebuild.learnt_until) if rebuild else None,
        waiting_messages=connection.execute(select(func.count()).select_from(tables.outbox)).scalar_one(),
        devices=devices,
        incidents=paged,
        open_incidents=paged - ended,
        late_windows=late or 0,
    )
