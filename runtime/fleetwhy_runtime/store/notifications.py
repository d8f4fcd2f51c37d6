"""The queue of notifications. A receiver has one row for each incident, so newer news replaces what is still unsent."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Column, Connection, Double, Integer, delete, func, or_, select, update

from fleetwhy_runtime.store.database import add_new, put, take_turn
from fleetwhy_runtime.store.explained import explained
from fleetwhy_runtime.store.layout import has, key, table

receivers = table(
    "receivers",
    key("name"),
    has("since", Double),  # when it was switched on
    has("seen_at", Double),  # when a process last had it in its settings
    has("held_until", Double),  # by the one process that is sending to it
)
notifications = table(
    "notifications",
    key("receiver"),
    key("incident"),
    has("data"),  # the latest news
    Column("due", Double, index=True),  # empty once there is nothing to send
    Column("waiting_since", Double),  # empty while the receiver is up to date
    has("failures", Integer),
)

_FORGOTTEN = 86400
"""Replicas may differ in their settings for a while, so one does not drop another's receivers at once."""
_FIRST_RETRY, _LONGEST_RETRY = 5, 300
_r, _n = receivers.c, notifications.c


class Queued(NamedTuple):
    receiver: str
    incident: str
    data: str
    failures: int


class Backlog(NamedTuple):
    waiting: int
    oldest: float
    """Since when the first of them has waited."""


def take_queue(connection: Connection) -> None:
    """Writers take turns: two replicas must not both find the same thing new."""
    take_turn(connection, "notifications")


def enrol(connection: Connection, names: Collection[str], now: float) -> None:
    """Note the receivers that are set, and forget those that nobody has had for a day."""
    take_queue(connection)
    add_new(connection, receivers, [{"name": name, "since": now, "seen_at": now, "held_until": 0} for name in names])
    connection.execute(update(receivers).where(_r.name.in_(names)).values(seen_at=now))
    gone = _r.seen_at < now - _FORGOTTEN
    connection.execute(delete(notifications).where(_n.receiver.in_(select(_r.name).where(gone))))
    connection.execute(delete(receivers).where(gone))


def switched_on(connection: Connection, names: Collection[str]) -> dict[str, float]:
    return dict(connection.execute(select(_r.name, _r.since).where(_r.name.in_(names))).all())


def worth_a_look(connection: Connection, after_revision: int, ended_after: float) -> list[str]:
    """The incidents that have changed, but for those long over of which nobody has heard."""
    c = explained.c
    matters = or_(c.ended_at.is_(None), c.ended_at > int(ended_after), c.incident.in_(select(_n.incident)))
    return list(connection.scalars(select(c.incident).where(c.revision > after_revision, matters)))


def latest_news(connection: Connection, incidents: Collection[str]) -> dict[tuple[str, str], str]:
    """By receiver and incident."""
    rows = connection.execute(select(_n.receiver, _n.incident, _n.data).where(_n.incident.in_(incidents)))
    return {(receiver, incident): data for receiver, incident, data in rows}


def queue(connection: Connection, receiver: str, incident: str, data: str, due: float | None) -> None:
    row = {"receiver": receiver, "incident": incident, "data": data, "due": due, "waiting_since": due, "failures": 0}
    put(connection, notifications, [row])


def in_need(connection: Connection, now: float) -> set[str]:
    """The receivers that have something due, and to which nobody is sending."""
    has_work = _r.name.in_(select(_n.receiver).where(_n.due <= now))
    return set(connection.scalars(select(_r.name).where(has_work, _r.held_until <= now)))


def hold(connection: Connection, receiver: str, free_at: float, until: float) -> bool:
    """Take the receiver, unless somebody holds it beyond `free_at`. The holder passes the end of its own hold."""
    free = update(receivers).where(_r.name == receiver, _r.held_until <= free_at)
    return connection.execute(free.values(held_until=until)).rowcount == 1


def due(connection: Connection, receiver: str, now: float, limit: int) -> list[Queued]:
    """What keeps failing goes last, so that it holds up nothing."""
    query = select(_n.receiver, _n.incident, _n.data, _n.failures).where(_n.receiver == receiver, _n.due <= now)
    return [Queued(*row) for row in connection.execute(query.order_by(_n.failures, _n.due, _n.incident).limit(limit))]


def delivered(connection: Connection, sent: Queued, again: float | None) -> None:
    _settle(connection, sent, due=again, waiting_since=None, failures=0)


def failed(connection: Connection, sent: Queued, now: float) -> None:
    rest = min(_FIRST_RETRY * 2 ** min(sent.failures, 16), _LONGEST_RETRY)
    since = func.coalesce(_n.waiting_since, now)
    _settle(connection, sent, due=now + rest, waiting_since=since, failures=sent.failures + 1)


def backlogs(connection: Connection) -> dict[str, Backlog]:
    waits = _n.due.is_not(None), _n.waiting_since.is_not(None)
    query = select(_n.receiver, func.count(), func.min(_n.waiting_since)).where(*waits).group_by(_n.receiver)
    return {receiver: Backlog(waiting, oldest) for receiver, waiting, oldest in connection.execute(query)}


def _settle(connection: Connection, sent: Queued, **values: object) -> None:
    """News that came while this was on its way stays due."""
    same = update(notifications).filter_by(receiver=sent.receiver, incident=sent.incident, data=sent.data)
    connection.execute(same.values(values))
