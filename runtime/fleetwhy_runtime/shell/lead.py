"""Work that one replica does for the whole fleet, on a clock that waits for the slowest partition."""

import logging
from collections.abc import Callable
from typing import Protocol

from sqlalchemy import Connection, func, select, text

from fleetwhy_runtime.shell.broker import EVENTS, Broker, BrokerError
from fleetwhy_runtime.store.database import Database, lock_key
from fleetwhy_runtime.store.positions import has_passed

_IDLE = 5
"""Seconds between steps while no event arrives. Each reads how far every device has got."""
_log = logging.getLogger(__name__)


class Step(Protocol):
    def step(self, connection: Connection, now: float) -> bool: ...

    def interrupt(self) -> None:
        """For a while, devices could not be heard."""


class Lead:
    """The lock belongs to the connection that does the work, so whoever loses one has lost the other.

    A step is told that it is the time T only once all that Kafka held at T is stored. So no device is overdue
    because its partition lags, and while a partition has no owner, time stands still.
    """

    def __init__(
        self, step: Callable[[], Step], database: Database, broker: Broker, clock: Callable[[], float]
    ) -> None:
        self._new_step, self._database, self._broker = step, database, broker
        self._clock = clock
        self._connection: Connection | None = None
        self._step: Step | None = None
        self._cut: tuple[float, dict[int, int]] | None = None
        self._passed: tuple[float, dict[int, int]] = 0, {}
        self._is_busy = False

    def turn(self) -> bool:
        """Say whether more is waiting."""
        try:
            self._connection = self._connection or self._connect()
            return self._turn(self._connection)
        except BrokerError:
            if self._step:
                self._step.interrupt()
            self._is_busy = False  # its next step has to be at a time after the outage
            raise
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()  # the pool would keep it, and the lock with it
        self._connection = self._step = self._cut = None
        self._is_busy = False

    def _connect(self) -> Connection:
        connection = self._database.engine.connect()
        with connection.begin():  # a replica that is frozen or cut off must not keep the lead
            connection.execute(text("SET idle_session_timeout = '60s'"))
        return connection

    def _turn(self, connection: Connection) -> bool:
        if self._step is None:
            with connection.begin():
                if not connection.scalar(select(func.pg_try_advisory_lock(lock_key("lead")))):
                    return False
            _log.info("This replica judges the fleet")
            self._step = self._new_step()
        self._cut = now, ends = self._cut or (self._clock(), self._broker.ends(EVENTS))
        if not self._is_busy and ends == self._passed[1] and abs(now - self._passed[0]) < _IDLE:
            self._cut = None
            return False
        with connection.begin():
            if has_passed(connection, EVENTS, ends):  # also while it is busy, as it is for hours in a rebuild
                self._cut, self._passed = None, (now, ends)
            elif not self._is_busy:
                return False
            self._is_busy = self._step.step(connection, self._passed[0])
        return self._is_busy
