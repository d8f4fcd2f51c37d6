"""The contract between a service and a shell, and the two tables that keep it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from sqlalchemy import Connection, delete, insert, select

from fleetwhy_runtime.messages import Message, Topic, decode
from fleetwhy_runtime.store import database, tables
from fleetwhy_schemas.wire import wrap

_SOURCE = "fleetwhy"
_AT_ONCE = 100


class Handler(Protocol):
    """A service that is fed by another.

    The shell calls `handle` inside a transaction, with the next messages of `topic` in order, and acknowledges them
    once that has committed. It may deliver some again. If a transaction fails, the shell drops the handler and makes a
    new one, which finds its state in the database. Called without messages, it only reads that state.
    """

    @property
    def topic(self) -> Topic: ...

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None: ...


def publish(connection: Connection, topic: Topic, messages: Iterable[Message]) -> None:
    if rows := [{"topic": topic, "event": wrap(message, _SOURCE)[1].decode()} for message in messages]:
        connection.execute(insert(tables.outbox), rows)


def take(connection: Connection, topic: Topic, limit: int) -> list[str]:
    """The oldest events of a topic. They are gone once the transaction commits, so deliver them before that."""
    outbox = tables.outbox
    rows = connection.execute(select(outbox).filter_by(topic=topic).order_by(outbox.c.seq).limit(limit)).all()
    if rows:
        connection.execute(delete(outbox).where(outbox.c.seq.in_([row.seq for row in rows])))
    return [row.event for row in rows]


class Journal:
    """Every message that a service has learnt from. Going through them again gives it back its state."""

    def __init__(self, topic: Topic, seen: int) -> None:
        self._topic, self.seen = topic, seen
        """The number of the last message that the service's state holds."""

    def missed(self, connection: Connection) -> Iterator[Message]:
        """What was handled before this process started, or by another since."""
        journal = tables.journal
        # In parts, since PostgreSQL ends a transaction that says nothing for minutes.
        query = select(journal).filter_by(topic=self._topic).order_by(journal.c.seq).limit(_AT_ONCE)
        while rows := connection.execute(query.where(journal.c.seq > self.seen)).all():
            for row in rows:
                self.seen = row.seq
                yield decode(row.event)

    def add(self, connection: Connection, messages: Sequence[Message]) -> list[bool]:
        """For each, whether it is new."""
        if not messages:
            return []
        c, wrapped = tables.journal.c, [wrap(each, _SOURCE) for each in messages]
        rows = [{"topic": self._topic, "id": key, "event": event.decode()} for key, event in dict(wrapped).items()]
        new = database.insert(connection, tables.journal).on_conflict_do_nothing().returning(c.id, c.seq)
        added: dict[str, int] = dict(connection.execute(new, rows).all())
        self.seen = max([self.seen, *added.values()])
        return [added.pop(key, None) is not None for key, _ in wrapped]
