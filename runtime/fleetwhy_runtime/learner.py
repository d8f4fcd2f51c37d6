"""A handler for a stage whose state is what it has learnt from its messages."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol

from sqlalchemy import Connection

from fleetwhy_runtime.messages import Figures, Message, Revision, Topic
from fleetwhy_runtime.outbox import Journal, publish
from fleetwhy_runtime.store.checkpoints import Checkpoints
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas.objectives import Objectives
from fleetwhy_schemas.project import Project

_PASSING = (Figures, Revision)
"""These come with every window and teach nothing, so they are not kept."""


class Stage(Protocol):
    """It is saved as it is, so it holds only what `Checkpoints` can load."""

    def feed(self, message: Message) -> Iterable[Message]: ...

    def follow(self, project: Project) -> None:
        """Go on with a project that differs only in what prices and words the answers."""


class Learner(ABC):
    """It starts from its checkpoint, and goes through the rest of its journal."""

    topic: ClassVar[Topic]
    answers_on: ClassVar[Topic]

    def __init__(self, project: Project) -> None:
        self._project = project
        self._filled_in: Project | None = None
        package = type(self).__module__.partition(".")[0]
        self._checkpoints = Checkpoints(
            package.removeprefix("fleetwhy_"), [package, "fleetwhy_runtime", "fleetwhy_schemas"]
        )

    @abstractmethod
    def stage(self, project: Project) -> Stage:
        """A stage that has learnt nothing yet."""

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        time = fleet_time(connection)
        if time is None and not messages:
            return
        assert time is not None, "the monitor says nothing before it knows the length of a window"
        if (project := time.fill_in(self._project)) != self._filled_in:
            self._resume(connection, project)
        with self._checkpoints.working():
            publish(connection, self.answers_on, self._learn(connection, messages))
        if self._checkpoints.is_due:
            self._checkpoints.save(connection, _learnt_by(project), (self._stage, self._journal.seen, project))

    def _resume(self, connection: Connection, project: Project) -> None:
        saved = self._checkpoints.load(connection, _learnt_by(project))
        stage, seen, before = saved or (self.stage(project), 0, project)
        if before != project:
            stage.follow(project)
        self._stage: Stage = stage
        self._filled_in, self._journal = project, Journal(self.topic, seen)

    def _learn(self, connection: Connection, messages: Sequence[Message]) -> list[Message]:
        for message in self._journal.missed(connection):
            self._stage.feed(message)
        kept = [each for each in messages if not isinstance(each, _PASSING)]
        are_new = iter(self._journal.add(connection, kept))
        news = [each for each in messages if isinstance(each, _PASSING) or next(are_new)]
        return [answer for each in news for answer in self._stage.feed(each)]


def _learnt_by(project: Project) -> str:
    """All but the objectives, of which only the metrics' roles bear on what is learnt."""
    roles = {name: each.role for name, each in project.metrics.items() if each.role}
    return project.model_dump_json(exclude=set(Objectives.model_fields)) + json.dumps(roles)
