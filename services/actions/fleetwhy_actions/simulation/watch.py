"""The simulating process says which model it is running, so that one which hangs or swells can be left out."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

RUNNING = b"running "
"""Begins a line that has a model's hash, or nothing once it has answered."""


@dataclass
class _Watch:
    say: Callable[[bytes], object] = lambda _: None
    barred: dict[str, str] = field(default_factory=dict)
    """Why, by hash."""


WATCH = _Watch()


class Watched:
    """Raises ValueError, with the reason, for a model that is barred."""

    def __init__(self, content: bytes) -> None:
        self._hash = hashlib.sha256(content).hexdigest()
        if reason := WATCH.barred.get(self._hash):
            raise ValueError(reason)

    @contextmanager
    def running(self) -> Iterator[None]:
        WATCH.say(RUNNING + self._hash.encode())
        try:
            yield
        finally:
            WATCH.say(RUNNING)
