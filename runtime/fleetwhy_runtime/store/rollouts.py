"""Rollouts, the commands that they send, and what devices reply."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Double,
    Index,
    delete,
    exists,
    func,
    select,
    update,
)

from fleetwhy_runtime.store.database import add_new, insert, take_turn
from fleetwhy_runtime.store.decisions import record
from fleetwhy_runtime.store.explained import explained
from fleetwhy_runtime.store.layout import has, key, table
from fleetwhy_schemas.command import Command, Signed
from fleetwhy_schemas.decision import Decision
from fleetwhy_schemas.rollout import Rollout, State
from fleetwhy_schemas.wire import Reply

rollouts = table(
    "rollouts",
    key("id"),
    has("incident", index=True),
    has("time", Double),
    has("state"),
    has("is_due", Boolean, index=True),  # the worker has yet to be done with it
    has("data"),
)
commands = table(
    "commands",
    key("device"),
    key("serial", BigInteger),
    Index(None, "serial"),
    has("rollout", index=True),
    has("expires", Double),
    has("waiting", Boolean, index=True),  # to be put on Kafka
    has("data"),
)
replies = table("replies", key("device"), key("serial", BigInteger), key("id"), has("data"))
_ANSWERS = (replies.c.device == commands.c.device) & (replies.c.serial == commands.c.serial)
_ANSWERED = replies.join(commands, _ANSWERS)
_HELD = (
    "The database was restored, and it may have been cancelled since the backup. It waits until you proceed or cancel."
)


def rollouts_of(connection: Connection, incident: str) -> list[Rollout]:
    """Oldest first."""
    return [] if "\0" in incident else _read(connection, incident=incident)


def find_rollout(connection: Connection, id: str) -> Rollout | None:
    return None if "\0" in id else next(iter(_read(connection, id=id)), None)


def due_rollouts(connection: Connection, state: State | None = None) -> list[Rollout]:
    """The open ones, and those whose case has yet to be sent."""
    return _read(connection, is_due=True, **({"state": state} if state else {}))


def of_open_incidents(connection: Connection, states: Collection[State]) -> set[tuple[str, str, str]]:
    """Incident, id and state of the rollouts that are in one of these."""
    c, still_open = rollouts.c, select(explained.c.incident).filter_by(ended_at=None)
    query = select(c.incident, c.id, c.state).where(c.state.in_(states), c.incident.in_(still_open))
    return {(incident, id, state) for incident, id, state in connection.execute(query)}


def _read(connection: Connection, *conditions: ColumnElement[bool], **where: object) -> list[Rollout]:
    query = select(rollouts.c.data).where(*conditions).filter_by(**where).order_by(rollouts.c.time, rollouts.c.id)
    return [Rollout.model_validate_json(data) for data in connection.scalars(query)]


def hold_rollouts(connection: Connection) -> None:
    """Whoever changes one calls this before reading it, so that people and the worker take turns."""
    take_turn(connection, "rollouts")


def save(connection: Connection, rollout: Rollout, before: Rollout | None) -> None:
    """Its new steps go on the record of decisions."""
    news = {"state": rollout.state, "is_due": rollout.is_open or bool(rollout.case), "data": rollout.model_dump_json()}
    if before:
        connection.execute(update(rollouts).filter_by(id=rollout.id).values(news))
    else:
        # On a clock that stands or was set back, the order of an incident's rollouts still holds.
        latest = connection.scalar(select(func.max(rollouts.c.time)).filter_by(incident=rollout.incident)) or 0
        time = max(rollout.steps[0].time.timestamp(), latest + 0.001)
        connection.execute(
            insert(connection, rollouts).values(id=rollout.id, incident=rollout.incident, time=time, **news)
        )
    for step in rollout.steps[len(before.steps) if before else 0 :]:
        if step is rollout.steps[0]:
            kind = "approved" if step.state == "approved" else "rejected"
        elif step is rollout.steps[-1] and not rollout.is_open:
            kind = "closed"
        else:
            kind = "done" if step.by and step.state == "verifying" and before and before.state != "held" else "rollout"
        fields = {"incident": rollout.incident, "kind": kind, "time": step.time, "by": step.by, "text": step.text}
        record(connection, Decision.model_validate(fields))


def hold_for_a_person(connection: Connection, now: datetime) -> list[Rollout]:
    """After a restore, when nobody knows what was cancelled since the backup. Only an undoing is safe to go on with."""
    found = [each for each in due_rollouts(connection) if each.is_open and each.state != "undoing"]
    for rollout in found:
        save(connection, rollout.stepped("held", _HELD, now, joined=()), rollout)
        connection.execute(update(commands).filter_by(rollout=rollout.id).values(expires=0, waiting=False))
    return found


def forget_commands(connection: Connection, before: float) -> None:
    """Those of finished rollouts that had expired by then, with their replies. The next serial rests on the last."""
    under_way, last = select(rollouts.c.id).filter_by(is_due=True), select(func.max(commands.c.serial))
    old = commands.c.expires < before, commands.c.rollout.not_in(under_way), commands.c.serial < last.scalar_subquery()
    connection.execute(delete(commands).where(*old))
    connection.execute(delete(replies).where(~exists().where(_ANSWERS)))


def settle(connection: Connection, rollout: Rollout) -> None:
    """Its case has been sent."""
    connection.execute(update(rollouts).filter_by(id=rollout.id).values(is_due=False))


def next_serial(connection: Connection, now: float) -> int:
    """It follows the clock, so that devices still take commands after the database was restored from a backup."""
    return max(int(now * 1000), (connection.scalar(select(func.max(commands.c.serial))) or 0) + 1)


def is_unused(connection: Connection, serial: int) -> bool:
    """Whether it is still above all that have gone out."""
    return next_serial(connection, 0) <= serial


def add_commands(connection: Connection, issued: Sequence[tuple[Command, Signed]]) -> None:
    rows = [
        command.model_dump(include={"device", "serial", "rollout"})
        | {"expires": command.expires.timestamp(), "waiting": True, "data": signed.model_dump_json()}
        for command, signed in issued
    ]
    add_new(connection, commands, rows)


def command_for(connection: Connection, device: str, now: float) -> Signed | None:
    """The latest that still lasts. A reply does not withdraw it, since anyone may have sent that."""
    query = select(commands.c.data).filter_by(device=device).where(commands.c.expires > now)
    data = connection.scalar(query.order_by(commands.c.serial.desc()).limit(1))
    return Signed.model_validate_json(data) if data else None


def with_lasting_commands(connection: Connection, now: float) -> list[Rollout]:
    lasting = select(commands.c.rollout).where(commands.c.expires > now)
    return _read(connection, rollouts.c.id.in_(lasting))


def waiting_commands(connection: Connection) -> list[tuple[str, int, str]]:
    """Device, serial and the signed command, oldest first."""
    query = select(commands.c.device, commands.c.serial, commands.c.data).filter_by(waiting=True)
    return [(device, serial, data) for device, serial, data in connection.execute(query.order_by(commands.c.serial))]


def mark_posted(connection: Connection, serials: Collection[int]) -> None:
    connection.execute(update(commands).where(commands.c.serial.in_(serials), commands.c.waiting).values(waiting=False))


def replies_to(connection: Connection, rollout: str) -> list[Reply]:
    """Only those to a command that their device was sent."""
    query = select(replies.c.data).select_from(_ANSWERED).where(commands.c.rollout == rollout)
    return [Reply.model_validate_json(data) for data in connection.scalars(query.order_by(replies.c.id))]


def count_replies(connection: Connection, rollout: str) -> int:
    return connection.scalar(select(func.count()).select_from(_ANSWERED).where(commands.c.rollout == rollout)) or 0
