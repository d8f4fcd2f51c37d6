"""The four services in one process: the outbox table is their broker."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from fleetwhy.shells.following import FollowingHandler, FollowingStep
from fleetwhy.shells.workers import turns
from fleetwhy_actions.live.handler import ActionsHandler
from fleetwhy_explainer.live.handler import ExplainerHandler
from fleetwhy_monitor.live.fleet_step import FleetStep
from fleetwhy_monitor.live.intake import Intake
from fleetwhy_rootcause.live.handler import RootcauseHandler
from fleetwhy_runtime.messages import decode
from fleetwhy_runtime.outbox import take
from fleetwhy_runtime.store.database import Database
from fleetwhy_runtime.store.edits import Following
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.wire import AnyEvent

_MESSAGES_AT_ONCE = 200
_REST_AFTER_FAILURE = 10
_REST = 1.0
"""Resting lets windows gather, and a step costs much the same for few as for many."""
_log = logging.getLogger(__name__)


class Embedded:
    def __init__(self, project: Project, database: Database, clock: Callable[[], float]) -> None:
        self._project, self._database, self._clock = project, database, clock
        self._intake = Following(project, Intake)
        self._troubles: dict[str, str] = {}
        self._stopped = Event()
        self._is_new = True
        """New services read their state at once, so that the first page need not wait for that."""
        self.workers = turns(Surroundings(project, database, clock, self._stopped))
        """By name, what gives each worker a turn."""
        self._start_services()

    def accept(self, events: Sequence[AnyEvent]) -> dict[int, str]:
        with self._database.writing() as connection:
            return self._intake(connection).handle(connection, events, self._clock())

    def trouble(self) -> str | None:
        return "; ".join(self._troubles.copy().values()) or None

    def work(self) -> bool:
        """Give each service one turn, and say whether there is more to do."""
        with self._database.writing() as connection:
            busy = self._fleet_step.step(connection, self._clock())
        for handler in self._handlers:
            # Taking the messages, their results and the next messages are one transaction.
            with self._database.writing() as connection:
                if (events := take(connection, handler.topic, _MESSAGES_AT_ONCE)) or self._is_new:
                    handler.handle(connection, [decode(event) for event in events])
                    busy |= len(events) == _MESSAGES_AT_ONCE
        self._is_new = False
        return busy

    @contextmanager
    def working(self, rests: Mapping[str, float]) -> Iterator[None]:
        """`rests` names the parts that rest for another time than the usual."""
        parts = {"services": self._work_or_start_again} | self.workers
        threads = [
            Thread(target=partial(self._repeat, name, turn, rests.get(name, _REST)), name=f"fleetwhy-{name}")
            for name, turn in parts.items()
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            for thread in threads:
                thread.join()

    def _repeat(self, part: str, turn: Callable[[], bool], when_idle: float) -> None:
        rest = 0.0
        while not self._stopped.wait(rest):
            try:
                # Even a short rest lets a waiting request have the database.
                rest = 0.001 if turn() else when_idle
                self._troubles.pop(part, None)
            except Exception:
                _log.exception("The %s failed, and start again from the database. Events are still stored.", part)
                rest, self._troubles[part] = _REST_AFTER_FAILURE, f"the {part} cannot work; the server's log says why"

    def _work_or_start_again(self) -> bool:
        try:
            return self.work()
        except Exception:
            self._start_services()
            raise

    def _start_services(self) -> None:
        project = self._project
        self._is_new = True
        self._fleet_step: FollowingStep = FollowingStep(project, FleetStep)
        self._handlers: list[FollowingHandler] = [
            FollowingHandler(project, RootcauseHandler.topic, RootcauseHandler),
            FollowingHandler(project, ActionsHandler.topic, ActionsHandler),
            FollowingHandler(project, ExplainerHandler.topic, ExplainerHandler),
        ]
