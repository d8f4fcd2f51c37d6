"""From one service's outbox, through Kafka, to the next service's handler."""

from collections.abc import Sequence

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, delete, select, tuple_, update

from fleetwhy_runtime.messages import Message, Topic, decode
from fleetwhy_runtime.outbox import Handler
from fleetwhy_runtime.shell.broker import Broker, Outgoing, Record
from fleetwhy_runtime.store.database import Database
from fleetwhy_runtime.store.tables import outbox
from fleetwhy_schemas.typed_names import quote

_AT_ONCE = 100
_ROW = outbox.c.seq, outbox.c.event
_STRIKE = delete(outbox).where(tuple_(*_ROW).in_(bindparam("rows"))).returning(*_ROW)
"""A statement that had the texts in it would hold them in a cycle, until the next full collection."""


def relay(database: Database, broker: Broker, topic: Topic) -> bool:
    """Send the oldest messages, and say whether more are waiting. The rows' locks keep replicas in order."""
    unsent = select(outbox).where(outbox.c.topic == topic, ~outbox.c.sent).order_by(outbox.c.seq).limit(_AT_ONCE)
    with database.writing() as connection:
        if rows := connection.execute(unsent.with_for_update()).all():
            messages = [Outgoing(row.event.encode(), None, [("seq", b"%d" % row.seq)], partition=0) for row in rows]
            broker.send(topic, messages)
            connection.execute(update(outbox).where(outbox.c.seq.in_([row.seq for row in rows])).values(sent=True))
    return len(rows) == _AT_ONCE


def send_again(database: Database, topic: str) -> None:
    """What has not been handled yet, in case the broker has lost it."""
    with database.writing() as connection:
        connection.execute(update(outbox).filter_by(topic=topic, sent=True).values(sent=False))


class Relayed:
    """Takes messages for a handler. Each strikes out its row of the outbox, so a second copy finds none."""

    at_once = _AT_ONCE

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def is_new(self, connection: Connection, records: Sequence[Record]) -> Sequence[bool]:
        keys = [_row(record) for record in records]
        found = dict(connection.execute(_STRIKE, {"rows": [key for key in keys if key]}).all())
        return [key is None or (found.get(key[0]) == key[1] and bool(found.pop(key[0]))) for key in keys]

    def decode(self, value: bytes) -> Message:
        try:
            return decode(value)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            raise ValueError(f"{quote('.'.join(map(str, first['loc'])))}: {first['msg'][:300]}") from None
        except OverflowError:
            raise ValueError("holds a time that is out of range") from None

    def handle(self, connection: Connection, messages: Sequence[Message]) -> dict[int, str]:
        self._handler.handle(connection, messages)
        return {}


def _row(record: Record) -> tuple[int, str] | None:
    """None for a message that no outbox has sent. The text tells it from one of an earlier database."""
    seq = dict(record.headers).get("seq") or b""
    text = (record.value or b"").decode(errors="replace")
    return (int(seq), text) if seq.isdigit() and len(seq) < 19 and "\0" not in text else None
