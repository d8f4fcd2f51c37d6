"""Events on their way: in SQLite, or in memory while the disk takes nothing."""

import ctypes
import json
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fleetwhy_edge.delivery.database import connect
from fleetwhy_edge.problems import Problems
from fleetwhy_edge.windows import Prediction
from fleetwhy_schemas.errors import InputError

MOST_PREDICTIONS = 1_000_000
_MOST_IN_MEMORY = 8 << 20
_FIRST_IN_MEMORY = 1 << 62
"""The events in memory are the newest, so their ids are the highest."""


class Entry(NamedTuple):
    start: float
    end: float
    covers: int
    """The seconds that count towards the limit in days. No clock is asked, so a wrong one cannot empty the spool."""
    lasting: bool
    """Changes and the like, which are small and are dropped last."""
    body: bytes


class Spool:
    """Once it is open, no method raises for want of a disk. Threads take turns through `lock`."""

    def __init__(self, path: Path, most_seconds: float, most_bytes: float, problems: Problems) -> None:
        self._path, self._most_seconds, self._most_bytes, self._problems = path, most_seconds, most_bytes, problems
        self.lock = threading.RLock()
        self.state: dict[str, Any] = {}
        """Saved with every write. Under `gap` stands what was dropped and is not reported yet: start, end, events."""
        self.events = self.bytes = self._seconds = 0
        self._memory: dict[int, Entry] = {}
        self._memory_bytes, self._next = 0, _FIRST_IN_MEMORY
        self._settled: dict[int, str | None] = {}
        """Acknowledged or refused, while the file could not be told so."""
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        try:
            self._open()
        except (sqlite3.Error, OSError) as error:
            self._trouble(error)

    def _open(self) -> sqlite3.Connection:
        if self._closed:
            raise OSError("the spool is closed")
        if self._connection is None:
            connection = connect(self._path)
            try:
                saved = {name: json.loads(value) for name, value in connection.execute("SELECT * FROM state")}
                query = "SELECT count(*), total(length(body)), total(covers) FROM events"
                self.events, self.bytes, self._seconds = map(int, connection.execute(query).fetchone())
                with connection:  # the server or the token may have been put right since
                    connection.execute("UPDATE events SET refusal = NULL WHERE refusal IS NOT NULL")
            except sqlite3.Error:
                connection.close()
                raise
            gap, self._connection = saved.pop("gap", None), connection
            self.state.update(saved | self.state)
            if gap:
                self._widen_gap(*gap)
        return self._connection

    def claim(self, device: str) -> None:
        """A spool that came with a copied disk image would send another device's events, and its past."""
        if (owner := self.state.setdefault("device", device)) != device:
            raise InputError(f"the spool {str(self._path)!r} belongs to the device {owner!r}; name a new file")

    def _trouble(self, error: Exception) -> None:
        self._problems.note("spool", f"cannot use the spool {str(self._path)!r}, so events wait in memory", error)

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            except (sqlite3.Error, OSError, InputError) as error:
                self._trouble(error)

    @property
    def in_memory(self) -> int:
        return len(self._memory)

    def put(self, entries: Iterable[Entry] = (), predictions: dict[str, Prediction] | None = None) -> None:
        """In one transaction. `predictions` is emptied if they were saved."""
        with self.lock:
            for entry in entries:
                self._memory[self._next], self._next = entry, self._next + 1
                self._memory_bytes += len(entry.body)
            with self._tolerant():
                self._write(self._open(), predictions or {})
            while self._memory_bytes > _MOST_IN_MEMORY:
                oldest = next((key for key, each in self._memory.items() if not each.lasting), None)
                entry = self._release(oldest or next(iter(self._memory)))
                self.drop(entry.start, entry.end, 1)

    def _write(self, connection: sqlite3.Connection, predictions: dict[str, Prediction]) -> None:
        before = self.events, self.bytes, self._seconds, self.state.get("gap")
        try:
            with connection:
                self._remove(connection, [key for key, refusal in self._settled.items() if refusal is None])
                refused = [(refusal, key) for key, refusal in self._settled.items() if refusal is not None]
                connection.executemany("UPDATE events SET refusal = ? WHERE id = ?", refused)
                connection.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, NULL, ?)", self._memory.values())
                self.events, self.bytes = self.events + len(self._memory), self.bytes + self._memory_bytes
                self._seconds += sum(entry.covers for entry in self._memory.values())
                evicted = self._evict(connection)
                _save_predictions(connection, predictions)
                state = [(name, json.dumps(value)) for name, value in self.state.items()]
                connection.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", state)
        except sqlite3.Error:
            self.events, self.bytes, self._seconds, self.state["gap"] = before
            raise
        if evicted:
            self._problems.note("dropped", "the spool is full, so its oldest events are dropped", times=evicted)
        self._memory_bytes = 0
        for held in (self._memory, self._settled, predictions):
            held.clear()

    def _remove(self, connection: sqlite3.Connection, keys: list[int]) -> None:
        chosen = "FROM events WHERE id IN (SELECT value FROM json_each(?))"
        sums = connection.execute(f"SELECT count(*), total(length(body)), total(covers) {chosen}", [json.dumps(keys)])
        events, size, seconds = map(int, sums.fetchone())
        connection.execute(f"DELETE {chosen}", [json.dumps(keys)])
        self.events, self.bytes, self._seconds = self.events - events, self.bytes - size, self._seconds - seconds

    def _evict(self, connection: sqlite3.Connection) -> int:
        size, seconds, keys = self.bytes, self._seconds, []
        for lasting in (False, True):
            query = "SELECT id, start, end, covers, length(body) FROM events WHERE lasting = ? ORDER BY id"
            if size <= self._most_bytes and seconds <= self._most_seconds:
                break
            with closing(connection.execute(query, [lasting])) as oldest:
                for key, start, end, covers, length in oldest:
                    keys.append(key)
                    self._widen_gap(start, end, 1)
                    size, seconds = size - length, seconds - covers
                    if size <= self._most_bytes and seconds <= self._most_seconds:
                        break
        self._remove(connection, keys)
        return len(keys)

    def drop(self, start: float, end: float, events: int) -> None:
        """Count events that never reached the file."""
        with self.lock:
            self._widen_gap(start, end, events)
        self._problems.note("dropped", "too many events wait in memory, so the oldest are dropped", times=events)

    def _widen_gap(self, start: float, end: float, events: int) -> None:
        first, last, count = self.state.get("gap") or (start, end, 0)
        self.state["gap"] = [min(first, start), max(last, end), count + events]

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
            with self._tolerant():
                query = "SELECT id, body FROM events WHERE id > ? AND refusal IS NULL ORDER BY id"
                with closing(self._open().execute(query, [after])) as rows:
                    if gather(rows):
                        return found
            gather((key, entry.body) for key, entry in self._memory.items())
            return found

    def newest(self) -> int:
        with self._tolerant():
            return int(self._open().execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])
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

    def take_predictions(self, ids: Collection[str]) -> dict[str, Prediction]:
        """They are removed, so that each inference gets one label."""
        found: dict[str, Prediction] = {}
        with self._tolerant(), self._open() as connection:
            chosen, wanted = "FROM predictions WHERE id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))]
            found = {
                key: (time, answer)
                for key, time, answer in connection.execute(f"SELECT id, time, answer {chosen}", wanted)
            }
            connection.execute(f"DELETE {chosen}", wanted)
        return found

    def close(self) -> None:
        with self._tolerant():
            self._closed = True
            if self._connection:
                self._connection.close()

    def abandon(self) -> None:
        """For a forked child, where even closing the connection would remove the journal from under the parent."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connection))


def _save_predictions(connection: sqlite3.Connection, predictions: Mapping[str, Prediction]) -> None:
    if predictions:
        rows = ((key, *prediction) for key, prediction in predictions.items())
        connection.executemany("INSERT OR REPLACE INTO predictions VALUES (NULL, ?, ?, ?)", rows)
        query = "DELETE FROM predictions WHERE seq <= (SELECT max(seq) FROM predictions) - ?"
        connection.execute(query, [MOST_PREDICTIONS])
