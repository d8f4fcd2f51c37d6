"""Services that follow the objectives as they are edited."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.outbox import Handler
from fleetwhy_runtime.store.edits import Following
from fleetwhy_schemas.project import Project

if TYPE_CHECKING:
    from fleetwhy_runtime.shell.lead import Step


class FollowingHandler:
    def __init__(self, file: Project, topic: Topic, make: Callable[[Project], Handler]) -> None:
        self.topic, self._handler = topic, Following(file, make)

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        self._handler(connection).handle(connection, messages)


class FollowingStep:
    def __init__(self, file: Project, make: Callable[[Project], "Step"]) -> None:
        self._step = Following(file, make)

    def step(self, connection: Connection, now: float) -> bool:
        return self._step(connection).step(connection, now)

    def interrupt(self) -> None:
        if self._step.made:
            self._step.made.interrupt()
