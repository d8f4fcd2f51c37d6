"""Handling each message of a topic once and in order, whatever the consumer repeats or skips."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any, Protocol

from prometheus_client import Counter, Gauge
from sqlalchemy import Connection
from sqlalchemy.exc import DataError, IntegrityError, SQLAlchemyError

from fleetwhy_runtime.shell.broker import DEAD_LETTERS, Broker, BrokerError, Record
from fleetwhy_runtime.shell.dead_letters import letter
from fleetwhy_runtime.shell.health import Health
from fleetwhy_runtime.shell.relay import send_again
from fleetwhy_runtime.store import positions
from fleetwhy_runtime.store.database import Database
from fleetwhy_runtime.store.positions import Position

_PATIENCE = 2
"""Looks without any delivery, after which the inbox fetches for itself."""
_log = logging.getLogger(__name__)


class Taker(Protocol):
    """A service's side of the inbox. After any error, the inbox drops it and makes a new one."""

    at_once: int
    """The most messages in one transaction. Python seldom gives back what it took for the largest that it has seen."""

    def is_new(self, connection: Connection, records: Sequence[Record]) -> Sequence[bool]:
        """False for a message that its sender has sent twice."""

    def decode(self, value: bytes) -> Any:
        """Raises a ValueError whose text is the reason for refusing it."""

    def handle(self, connection: Connection, messages: Sequence[Any]) -> dict[int, str]:
        """Returns why messages were refused, by their place. Without messages, it only reads its own state."""


class Inbox:
    def __init__(self, topic: str, taker: Callable[[], Taker], database: Database, broker: Broker, health: Health):
        self.topic, self._new_taker, self._taker = topic, taker, taker()
        self._database, self._broker, self._health = database, broker, health
        self._turn = Lock()
        self._ends: dict[int, int] = {}
        self._idle_looks = 0
        self.committed = Event()
        """Set after each transaction, for whoever sends the outbox."""
        registry = health.registry
        self._count = Counter("fleetwhy_messages", "Taken from Kafka", ["outcome"], registry=registry)
        self._lag = Gauge("fleetwhy_lag_messages", "Not handled yet", ["partition"], registry=registry)
        for outcome in ("handled", "repeated", "dead", "lost"):
            self._count.labels(outcome)

    def take(self, records: Sequence[Record]) -> None:
        """When this returns, they and all before them are in the database, or on the dead-letter topic."""
        for first in range(0, len(records), self._taker.at_once):
            self._take(records[first : first + self._taker.at_once])

    def look(self, parts: Collection[int]) -> None:
        """Measure the lag, and fetch what the consumer does not deliver, such as the end of a transaction."""
        handled, ends = self._positions(parts), self._broker.ends(self.topic)
        handled = {part: start for part, start in handled.items() if part in ends}  # one may just have been added
        self._lag.clear()
        for part, start in handled.items():
            self._lag.labels(part).set(max(ends[part] - start, 0))
        if not self._turn.acquire(blocking=False):
            return
        try:
            if not self._ends:  # the first look
                self._warm_up()
            for part, start in handled.items():
                if start > ends[part]:
                    with self._database.writing() as connection:
                        positions.move(connection, self.topic, {part: self._begin_again(part)})
                elif start < self._ends.get(part, 0) <= ends[part] and self._idle_looks >= _PATIENCE:
                    self._commit_range(part, start, ends[part])
            self._ends, self._idle_looks = ends, self._idle_looks + 1
        finally:
            self._turn.release()

    def _take(self, records: Sequence[Record]) -> None:
        runs: dict[int, list[list[Record]]] = defaultdict(list)
        for record in records:
            own = runs[record.partition]
            if own and record.offset == own[-1][-1].offset + 1:
                own[-1].append(record)
            else:
                own.append([record])
        with self._turn:
            self._idle_looks = 0
            while runs:
                now = {part: own.pop(0) for part, own in runs.items()}
                runs = {part: own for part, own in runs.items() if own}
                # Faust drops, and even acknowledges, what it holds when a rebalance begins.
                for part, start in self._positions(now).items():
                    self._fill(part, start, now[part][0].offset)
                self._commit(
                    [each for run in now.values() for each in run], {p: r[-1].offset + 1 for p, r in now.items()}
                )

    def _warm_up(self) -> None:
        """The service reads its state now, so that the first page does not wait for that."""
        with self._transaction() as connection:
            self._taker.handle(connection, [])

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._database.writing() as connection:
                yield connection
        except BaseException:
            self._taker = self._new_taker()
            raise

    def _positions(self, parts: Collection[int]) -> dict[int, int]:
        with self._database.reading() as connection:
            handled = positions.positions(connection, self.topic)
        return {part: handled.get(part, 0) for part in parts}

    def _fill(self, part: int, start: int, end: int) -> None:
        while start < end:
            start = self._commit_range(part, start, end)

    def _commit_range(self, part: int, start: int, end: int) -> int:
        records, reached = self._broker.read(self.topic, part, start, end)
        first = records[0].offset if records else reached
        # Not every offset holds a message, so a hole alone is no loss.
        lost = min(self._broker.beginning(self.topic, part), first) - start if first > start else 0
        if lost > 0:
            send_again(self._database, self.topic)
        self._commit(records, {part: reached})
        if lost > 0:
            self._count.labels("lost").inc(lost)
            _log.error("Kafka deleted %d messages of %s unread, from %d:%d on", lost, self.topic, part, start)
        return reached

    def _commit(self, records: Sequence[Record], ends: dict[int, int]) -> None:
        """Results, outgoing messages and positions are one transaction. Dead letters are safe before it commits."""
        with self._transaction() as connection:
            held = positions.hold(connection, self.topic, ends)
            new = self._unhandled(records, held)
            new = [each for each, is_new in zip(new, self._taker.is_new(connection, new), strict=True) if is_new]
            dead = self._handle(connection, new)
            self._broker.send(DEAD_LETTERS, [letter(self.topic, record, reason) for record, reason in dead])
            moved = {part: Position(max(end, held[part].next), held[part].newest) for part, end in ends.items()}
            positions.move(connection, self.topic, moved)
        self.committed.set()
        for record, reason in dead:
            _log.warning("Dead letter from %s %d:%d: %s", self.topic, record.partition, record.offset, reason)
        self._count.labels("handled").inc(len(new) - len(dead))
        self._count.labels("repeated").inc(len(records) - len(new))
        self._count.labels("dead").inc(len(dead))

    def _unhandled(self, records: Sequence[Record], held: dict[int, Position]) -> list[Record]:
        new = []
        for record in records:
            position = held[record.partition]
            if record.timestamp > position.newest:
                position = self._begin_again(record.partition) if record.offset < position.next else position
                held[record.partition] = Position(position.next, record.timestamp)
            if record.offset >= position.next:
                new.append(record)
        return new

    def _begin_again(self, part: int) -> Position:
        _log.warning("Partition %d of %s is not the one that was read before, so it is read anew", part, self.topic)
        return Position()

    def _handle(self, connection: Connection, records: Sequence[Record]) -> list[tuple[Record, str]]:
        good, dead = [], []
        for record in records:
            try:
                good.append((record, self._taker.decode(record.value or b"")))
            except ValueError as error:
                dead.append((record, str(error)))
        return dead + self._halve(connection, good) if good else dead

    def _halve(self, connection: Connection, batch: list[tuple[Record, Any]]) -> list[tuple[Record, str]]:
        """A message that breaks the service must not hold up the others."""
        try:
            with connection.begin_nested():
                refused = self._taker.handle(connection, [message for _, message in batch])
            return [(batch[place][0], reason) for place, reason in refused.items()]
        except Exception as error:
            is_outage = isinstance(error, SQLAlchemyError | BrokerError | MemoryError)
            if is_outage and not isinstance(error, DataError | IntegrityError):
                raise
            self._taker, half = self._new_taker(), len(batch) // 2
            # If it fails without any message, such as in reading its own state, none of them is to blame.
            self._taker.handle(connection, [])
            if not half:
                self._health.count_error("message")
                _log.exception("A message broke the service")
                return [(batch[0][0], f"the service failed on it: {type(error).__name__}: {str(error)[:300]}")]
        return self._halve(connection, batch[:half]) + self._halve(connection, batch[half:])
