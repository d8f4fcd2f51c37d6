"""Services that follow the objectives as they are edited."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.outbox import Handler
from fleetwhy_runtime.store.edits import Following
from fleetwhy_schemas.project import Project

if TYPE_CHECKING:
    from fleetwhy_explainer.web import Site
    from fleetwhy_monitor.live.fleet_step import FleetStep

_log = logging.getLogger(__name__)


class FollowingHandler:
    def __init__(self, file: Project, topic: Topic, make: Callable[[Project], Handler]) -> None:
        self.topic, self._handler = topic, Following(file, make)

    def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
        self._handler(connection).handle(connection, messages)


class FollowingStep:
    """The step outlives an edit: the monitor that it has goes on judging until a new one is ready."""

    def __init__(self, file: Project, make: Callable[[Project], "FleetStep"]) -> None:
        self._step = make(file)
        self._following = Following(file, self._use)

    def step(self, connection: Connection, now: float) -> bool:
        return self._following(connection).step(connection, now)

    def interrupt(self) -> None:
        self._step.interrupt()

    def _use(self, project: Project) -> "FleetStep":
        self._step.follow(project)
        return self._step


@contextmanager
def site_following(site: "Site") -> Iterator[None]:
    """Until the block ends. An edit may come through another replica, so the site looks for one every second."""

    def use(project: Project) -> "Site":
        site.use(project)
        return site

    following, ended = Following(site.project, use), Event()

    def look() -> None:
        with site.database.reading() as connection:
            following(connection)

    def keep_looking() -> None:
        while not ended.wait(1):
            try:
                look()
            except SQLAlchemyError as error:
                _log.debug("Cannot look for edited objectives: %s", error)  # the health check tells of the database

    look()
    thread = Thread(target=keep_looking, name="fleetwhy-objectives", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(5)
