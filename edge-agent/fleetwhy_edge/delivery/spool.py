"""Events on their way: in SQLite, or in memory while the disk takes nothing."""

import ctypes
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fleetwhy_edge.awaited import Awaited, Prediction
from fleetwhy_edge.delivery.damage import DAMAGED, is_damage, renew
from fleetwhy_edge.delivery.spool_file import Entry, SpoolFile, widened
from fleetwhy_edge.problems import Problems
from fleetwhy_schemas.errors import InputError

_MOST_IN_MEMORY = 8 << 20
_FIRST_IN_MEMORY = 1 << 62
"""The events in memory are the newest, so their ids are the highest."""


class Spool:
    """Once it is open, no method raises for want of a disk. Threads take turns through `lock`."""

    def __init__(
        self, path: Path, most_seconds: float, most_bytes: float, problems: Problems, clock: Callable[[], float]
    ) -> None:
        self.path, self._most_seconds, self._most_bytes, self._problems = path, most_seconds, most_bytes, problems
        self.lock = threading.RLock()
        self.state: dict[str, Any] = {}
        """Saved with every write. Under `gap` stands what was dropped and is not reported yet: start, end, events."""
        self._memory: dict[int, Entry] = {}
        self._memory_bytes, self._next = 0, _FIRST_IN_MEMORY
        self._settled: dict[int, str | None] = {}
        """Acknowledged or refused, while the file could not be told so."""
        self._file: SpoolFile | None = None
        self._clock = clock
        self._closed = self._was_read = self._was_damaged = False
        try:
            with self._mending():
                self._open()
        except (sqlite3.Error, OSError) as error:
            self._trouble(error)

    def _open(self) -> SpoolFile:
        if self._closed:
            raise OSError("the spool is closed")
        if self._file is None:
            self._file = SpoolFile(self.path, self._most_seconds, self._most_bytes)
        if not self._was_read:
            self._was_read = True
            gap = self._file.saved.pop("gap", None)
            self._hold(Entry._make([*figures, body.encode()]) for *figures, body in self._file.saved.pop("draft", ()))
            self.state.update({"draft": []} | self._file.saved | self.state)
            if gap:
                self.state["gap"] = widened(self.state.get("gap"), *gap)
        return self._file

    def claim(self, device: str) -> None:
        """A spool that came with a copied disk image would send another device's events, and its past."""
        if (owner := self.state.setdefault("device", device)) != device:
            raise InputError(f"the spool {str(self.path)!r} belongs to the device {owner!r}; name a new file")

    def _trouble(self, error: Exception) -> None:
        self._problems.note("spool", f"cannot use the spool {str(self.path)!r}, so events wait in memory", error)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        with self.lock:
            try:
                with self._mending():
                    yield
            except (sqlite3.Error, OSError, InputError) as error:
                self._trouble(error)

    @contextmanager
    def _mending(self) -> Iterator[None]:
        """Once in a run, or a failing disk would fill up with damaged files."""
        try:
            yield
        except sqlite3.Error as error:
            if self._was_damaged or not is_damage(error):
                raise
            self._was_damaged, self.state[DAMAGED] = True, self._clock()
            if file := self._file:
                self._file = None
                file.close()
            aside, lost = renew(self.path, self.state[DAMAGED])
            if lost:
                self.state["gap"] = widened(self.state.get("gap"), *lost)
            self._problems.note("damaged", f"began a new spool, and kept the damaged one as {str(aside)!r}", error)
            self._write(Awaited())

    @property
    def in_memory(self) -> int:
        return len(self._memory)

    @property
    def events(self) -> int:
        return self._file.events if self._file else 0

    @property
    def bytes_on_disk(self) -> int:
        return self._file.bytes if self._file else 0

    def put(self, entries: Iterable[Entry] = (), predictions: Awaited | None = None) -> None:
        """In one transaction. `predictions` is emptied if they were saved."""
        with self.lock:
            self._hold(entries)
            with self._tolerant():
                self._write(predictions or Awaited())
            while self._memory_bytes > _MOST_IN_MEMORY:
                oldest = next((key for key, each in self._memory.items() if not each.lasting), None)
                entry = self._release(oldest or next(iter(self._memory)))
                self.drop(entry.start, entry.end, 1)

    def draft(self, entries: Iterable[Entry]) -> bool:
        """From the next `put` on, these are sent only if the program dies. Says whether they differ from the last."""
        with self.lock:
            before, self.state["draft"] = (
                self.state.get("draft"),
                [[*each[:-1], each.body.decode()] for each in entries],
            )
            return bool(before != self.state["draft"])

    def _hold(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._memory[self._next], self._next = entry, self._next + 1
            self._memory_bytes += len(entry.body)

    def _write(self, predictions: Awaited) -> None:
        if evicted := self._open().write(self._memory.values(), self._settled, predictions, self.state):
            self._problems.note("dropped", "the spool is full, so its oldest events are dropped", times=evicted)
        self._memory_bytes = 0
        for held in (self._memory, self._settled, predictions):
            held.clear()

    def drop(self, start: float, end: float, events: int) -> None:
        """Count events that never reached the file."""
        with self.lock:
            self.state["gap"] = widened(self.state.get("gap"), start, end, events)
        self._problems.note("dropped", "too many events wait in memory, so the oldest are dropped", times=events)

    def _release(self, key: int) -> Entry:
        self._memory_bytes -= len(self._memory[key].body)
        return self._memory.pop(key)

    def oldest(self, most_bytes: int, most: int, after: int = 0) -> dict[int, bytes]:
        """The next events to send, by id: at least one, if any waits."""
        found: dict[int, bytes] = {}

        def gather(rows: Iterable[tuple[int, bytes]]) -> bool:
            size = sum(map(len, found.values()))
            for key, body in rows:
                if key > after and key not in self._settled:
                    if found and (size + len(body) > most_bytes or len(found) >= most):
                        return True
                    found[key], size = body, size + len(body)
            return False

        with self.lock:
            with self._tolerant(), self._open().waiting(after) as rows:
                if gather(rows):
                    return found
            gather((key, entry.body) for key, entry in self._memory.items())
            return found

    def newest(self) -> int:
        with self._tolerant():
            return self._open().newest()
        return 0

    def settle(self, outcomes: Mapping[int, str | None]) -> None:
        """None is an acknowledgement. An event with a reason stays, and is tried again when the agent next starts."""
        with self.lock:
            for key, refusal in outcomes.items():
                if key in self._memory and refusal is None:
                    self._release(key)
                elif key in self._memory or key < _FIRST_IN_MEMORY:
                    self._settled[key] = refusal
            self.put()

    def take_predictions(self, ids: Set[str]) -> dict[str, Prediction]:
        """They are removed, so that each inference gets one label."""
        found: dict[str, Prediction] = {}
        with self._tolerant():
            self._open().predictions.take(ids, found)
        return found

    @property
    def has_samples(self) -> bool:
        """False if none can be waiting for its label."""
        return bool(self._file and self._file.has_samples)

    def exchange_samples(self, new: Mapping[str, str], ids: Collection[str]) -> dict[str, str]:
        with self._tolerant():
            return self._open().exchange_samples(new, ids)
        return {}

    def close(self) -> None:
        with self._tolerant():
            self._closed = True
            if self._file:
                self._file.close()

    def abandon(self) -> None:
        """For a forked child, where even closing the connection would remove the journal from under the parent."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._file))
