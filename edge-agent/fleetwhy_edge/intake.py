"""What callers have handed in and nobody has summarised yet. Nothing here waits for the disk or the network."""

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from fleetwhy_edge.problems import Problems, log
from fleetwhy_edge.reading.rows import Rows
from fleetwhy_edge.windows import Windows

ROOM = 2 << 20
"""Once this many bytes wait, the background thread is woken."""
OVERDRAFT = 2 << 20
"""Once it is this many more behind, the caller does its work, so that memory is bounded and every row counts."""


class Source(Protocol):
    def drain(self) -> Rows | None: ...


class Intake:
    def __init__(self, windows: Windows, problems: Problems, clock: Callable[[], float]) -> None:
        self.windows, self.problems, self.clock = windows, problems, clock
        self.room = ROOM
        """Threads may lose an update, which only moves the moment of the next digest."""
        self.wake = threading.Event()
        self.lock = threading.RLock()
        """Guards `windows`. It is held only for computing."""
        self.discarding = False
        self._warning = ""
        self._lanes: deque[tuple[weakref.ref[object], Source]] = deque()
        self._rows: deque[Rows] = deque()
        self._readings: deque[tuple[float, str, float]] = deque()

    def orphan(self) -> None:
        """In a forked child, whose locks may be held by threads that it does not have."""
        self.lock, self.wake, self.discarding = threading.RLock(), threading.Event(), True
        self._warning, self.room = "calls in a forked process are not watched; make an Agent after the fork", -1

    def open(self, model: object, lane: Source) -> None:
        """The lane is drained for as long as its model lives."""
        self._lanes.append((weakref.ref(model), lane))

    def add(self, rows: Rows) -> None:
        if len(rows.times):
            self._rows.append(rows)
            self._charge(2000 + len(rows.times) * (100 + 8 * len(rows.names) + 64 * len(rows.categories)))

    def count(self, rows: int, seconds: float = np.nan, failed: bool = False) -> None:
        """For rows of which nothing else is known."""
        try:
            latency = np.full(rows, np.nan)
            latency[:1] = seconds * 1000
            self.add(Rows(np.full(rows, float(self.clock())), latency, failed))
        except Exception as error:
            self.problems.note("internal", "could not count a call", error)

    def record(self, name: str, value: float) -> None:
        self._readings.append((self.clock(), name, value))
        self._charge(200)

    def _charge(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            self.relieve()

    def relieve(self) -> None:
        if self.discarding and (warning := self._warning):
            self._warning = ""
            log.warning(warning)
        if self.room < -OVERDRAFT:
            self.digest()
        elif not self.wake.is_set():
            self.wake.set()

    def digest(self) -> None:
        """Move all that waits into its windows. Never raises."""
        with self.lock, np.errstate(all="ignore"):
            self.room = ROOM
            for _ in range(len(self._lanes)):
                model, lane = self._lanes.popleft()
                if model() is not None:
                    self._lanes.append((model, lane))
                self._summarise(lane.drain)
            alike = defaultdict(list)
            for _ in range(len(self._rows)):
                rows = self._rows.popleft()
                alike[rows.layout].append(rows)
            for parts in alike.values():
                self._summarise(partial(Rows.join, parts))
            readings = [self._readings.popleft() for _ in range(len(self._readings))]
            self._summarise(lambda: None if self.discarding else self.windows.add_readings(readings))

    def _summarise(self, read: Callable[[], Rows | None]) -> None:
        try:
            if (rows := read()) and not self.discarding:
                self.windows.add(rows)
        except Exception as error:
            self.problems.note("internal", "could not summarise some inferences", error)
