"""Work that a service does beside its messages, so that it can be slow or wait for others without delaying a page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Protocol

from fleetwhy_runtime.store.database import Database
from fleetwhy_schemas.project import Project


@dataclass(frozen=True)
class Surroundings:
    project: Project
    database: Database
    clock: Callable[[], float]
    stopped: Event
    """Set when the process is to end. A long turn returns then, and leaves its work to the next process."""
    post: Callable[[Sequence[tuple[str, str]]], None] = lambda _: None
    """Puts signed commands, each after its device, where agents on Kafka read them. Over HTTP they fetch their own."""


class Worker(Protocol):
    """Made from `Surroundings`, and given a thread of its own.

    All of its state is in the database: after a failure the shell makes a new one, and each replica of a service has
    one. On SQLite a transaction that writes holds up every other, so slow work happens between transactions.
    """

    def turn(self) -> bool:
        """Do what is due, and say whether more is waiting. If not, the next turn comes within a second."""
