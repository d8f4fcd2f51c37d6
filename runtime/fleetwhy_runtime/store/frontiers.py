"""How far each sender has got: live devices, and a replay."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Integer, delete, func, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.layout import key, table

GRACE = 90
"""How many seconds a sender may be overdue before the others go on without it."""
_WEEK = 7 * 86400

_ended = table("ended_replays", key("until", BigInteger), key("devices", Integer))


class Frontier(NamedTuple):
    """Of a live device. `reached` is by its own clock, and the other times are by the shell's."""

    reached: int
    seconds: int
    heard_at: float
    gained_at: float
    """When it last sent faster than time passes, as a spool does that drains."""

    @property
    def patience(self) -> int:
        return self.seconds + GRACE

    @property
    def is_ahead(self) -> bool:
        return self.reached > self.heard_at + self.patience

    @property
    def is_behind(self) -> bool:
        return self.reached < self.heard_at - self.patience

    def moved(self, start: int, reached: int, seconds: int, now: float) -> "Frontier":
        """By new windows from `start` to `reached`."""
        jumps = start > self.reached + self.patience and reached >= now - self.patience
        if jumps and now - self.gained_at < GRACE:  # it sends the present ahead of a backlog that is still to come
            return self._replace(heard_at=now)
        gained = reached - self.reached > now - self.heard_at + seconds / 2
        # A clock that was ahead may have been put right.
        furthest = reached if self.is_ahead else max(reached, self.reached)
        return Frontier(furthest, seconds, now, now if gained else self.gained_at)


@dataclass(frozen=True)
class Replay:
    until: int
    done: bool
    devices: int
    heard_at: float


def frontiers(connection: Connection) -> dict[str, Frontier]:
    c = tables.devices.c
    query = select(c.device, c.reached, c.seconds, c.heard_at, c.gained_at).where(c.heard_at.is_not(None))
    return {row[0]: Frontier(*row[1:]) for row in connection.execute(query).all()}


def replay(connection: Connection) -> Replay | None:
    """The one that is being sent, was broken off, or still has to be judged to its end."""
    parts = connection.execute(select(tables.progress).order_by(tables.progress.c.heard_at.desc())).all()
    parts = [part for part in parts if part.parts == parts[0].parts]
    if not parts:
        return None
    latest = parts[0]
    until = min(part.until for part in parts)
    # A partition that lags can be at the end of one replay while another is at the end of the next.
    done = all(part.done and part.until == until for part in parts)
    if len(parts) < latest.parts:
        # Of a replay that was sent twice, the others may have brought both copies before the first one ended.
        is_copy = done and connection.execute(select(_ended).filter_by(until=until, devices=latest.devices)).first()
        if not is_copy:
            return Replay(0, False, latest.devices, latest.heard_at)
    return Replay(until, done, latest.devices, latest.heard_at)


def end_replay(connection: Connection, replay: Replay | None) -> None:
    """If all of it has been sent."""
    if replay and replay.done:
        connection.execute(delete(tables.progress))
        add_new(connection, _ended, [{"until": replay.until, "devices": replay.devices}])


def fleet_size(connection: Connection, time: int) -> int:
    """The devices that have sent a window for the week before a time, or a later one."""
    recent = select(func.count()).where(tables.devices.c.reached > time - _WEEK)
    return connection.execute(recent).scalar_one()


def has_live_devices(connection: Connection, now: float) -> bool:
    """Whether one has been heard in the last week."""
    return connection.scalar(select(1).where(tables.devices.c.heard_at > now - _WEEK).limit(1)) is not None
