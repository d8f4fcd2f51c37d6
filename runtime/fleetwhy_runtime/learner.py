"""A handler for a stage whose state is what it has learnt from its messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from sqlalchemy import Connection

from fleetwhy_runtime.messages import Figures, Message, Revision, Topic
from fleetwhy_runtime.outbox import Journal, publish
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas.project import Project

Stage = Callable[[Message], Iterable[Message]]


class Learner(ABC):
    topic: ClassVar[Topic]
    answers_on: ClassVar[Topic]

    def __init__(self, project: Project) -> None:
        self._project = project
        self._filled_in: Project | None = None

    @abstractmethod
    def stage(self, project: Project) -> Stage:
        """A stage that has learnt nothing yet."""

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        time = fleet_time(connection)
        if time is None and not messages:
            return
        assert time is not None, "the monitor says nothing before it knows the length of a window"
        if (project := time.fill_in(self._project)) != self._filled_in:
            self._filled_in, self._feed, self._journal = project, self.stage(project), Journal(self.topic)
        for message in self._journal.missed(connection):
            self._feed(message)
        answers: list[Message] = []
        for message in messages:
            # These two come with every window and teach nothing, so they are not kept.
            if isinstance(message, Figures | Revision) or self._journal.add(connection, message):
                answers += self._feed(message)
        publish(connection, self.answers_on, answers)
