"""What the spool holds on disk, within its limits. Any call may raise for want of a disk."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from fleetwhy_edge.awaited import Awaited
from fleetwhy_edge.delivery.corruption import Corrupt, decoding
from fleetwhy_edge.delivery.database import connect
from fleetwhy_edge.delivery.predictions import Finder, save

MOST_SAMPLES = 10_000
_SIZE = "SELECT count(*), total(length(body)), total(covers) FROM events"
_CHOSEN = "WHERE id IN (SELECT value FROM json_each(?))"

Gap = tuple[float, float, int]
"""What was dropped: from when, to when, and how many events."""


class Entry(NamedTuple):
    start: float
    end: float
    covers: int
    """The seconds that count towards the limit in days. No clock is asked, so a wrong one cannot empty the spool."""
    lasting: bool
    """Changes and the like, which are small and are dropped last."""
    body: bytes


def widened(gap: Gap | None, start: float, end: float, events: int) -> Gap:
    first, last, count = gap or (start, end, 0)
    return min(first, start), max(last, end), count + events


class SpoolFile:
    def __init__(self, path: Path, most_seconds: float, most_bytes: float) -> None:
        self._most_seconds, self._most_bytes = most_seconds, most_bytes
        self._connection = connection = connect(path)
        self.predictions = Finder(connection)
        try:
            self._written = dict(connection.execute("SELECT * FROM state"))
            with decoding():
                self.saved = {name: json.loads(value) for name, value in self._written.items()}
                """The state as it was found."""
            self.events, self.bytes, self._seconds = map(int, connection.execute(_SIZE).fetchone())
            if connection.execute("SELECT 1 FROM events WHERE typeof(body) != 'blob' LIMIT 1").fetchone():
                raise Corrupt("an event has no body")
            self.has_samples = bool(connection.execute("SELECT 1 FROM samples LIMIT 1").fetchone())
            with connection:  # the server or the token may have been put right since
                connection.execute("UPDATE events SET refusal = NULL WHERE refusal IS NOT NULL")
        except sqlite3.Error:
            connection.close()
            raise

    def write(
        self,
        entries: Collection[Entry],
        settled: Mapping[int, str | None],
        predictions: Awaited,
        state: dict[str, Any],
    ) -> int:
        """In one transaction. Says how many events had to make room; they widen the `gap` in `state`."""
        before = self.events, self.bytes, self._seconds, state.get("gap")
        try:
            with self._connection as connection:
                self._settle(settled)
                self._insert(entries)
                evicted = self._evict(state)
                save(connection, predictions, self._most_bytes)
                texts = {name: json.dumps(value) for name, value in state.items()}
                connection.executemany(
                    "INSERT OR REPLACE INTO state VALUES (?, ?)", texts.items() - self._written.items()
                )
        except sqlite3.Error:
            self.events, self.bytes, self._seconds, state["gap"] = before
            raise
        self._written = texts
        return evicted

    def _settle(self, settled: Mapping[int, str | None]) -> None:
        self._remove([key for key, refusal in settled.items() if refusal is None])
        refused = [(refusal, key) for key, refusal in settled.items() if refusal is not None]
        self._connection.executemany("UPDATE events SET refusal = ? WHERE id = ?", refused)

    def _insert(self, entries: Collection[Entry]) -> None:
        self._connection.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, NULL, ?)", entries)
        self.events += len(entries)
        self.bytes += sum(len(entry.body) for entry in entries)
        self._seconds += sum(entry.covers for entry in entries)

    def _remove(self, keys: list[int]) -> None:
        chosen = [json.dumps(keys)]
        events, size, seconds = map(int, self._connection.execute(f"{_SIZE} {_CHOSEN}", chosen).fetchone())
        self._connection.execute(f"DELETE FROM events {_CHOSEN}", chosen)
        self.events, self.bytes, self._seconds = self.events - events, self.bytes - size, self._seconds - seconds

    def _evict(self, state: dict[str, Any]) -> int:
        size, seconds, keys = self.bytes, self._seconds, []
        for lasting in (False, True):
            query = "SELECT id, start, end, covers, length(body) FROM events WHERE lasting = ? ORDER BY id"
            if size <= self._most_bytes and seconds <= self._most_seconds:
                break
            with closing(self._connection.execute(query, [lasting])) as oldest:
                for key, start, end, covers, length in oldest:
                    keys.append(key)
                    state["gap"] = widened(state.get("gap"), start, end, 1)
                    size, seconds = size - length, seconds - covers
                    if size <= self._most_bytes and seconds <= self._most_seconds:
                        break
        self._remove(keys)
        return len(keys)

    def exchange_samples(self, new: Mapping[str, str], ids: Iterable[str]) -> dict[str, str]:
        """Keeps the `new` ones, and gives up those with these ids. Both are bodies by the id of their inference."""
        with self._connection as connection:
            wanted = [json.dumps(list(ids))]
            found = dict(connection.execute(f"SELECT id, body FROM samples {_CHOSEN}", wanted))
            connection.execute(f"DELETE FROM samples {_CHOSEN}", wanted)
            if new:
                connection.executemany("INSERT OR REPLACE INTO samples VALUES (NULL, ?, ?)", new.items())
                most = min(MOST_SAMPLES, self._most_bytes / 10 // max(map(len, new.values())))
                connection.execute("DELETE FROM samples WHERE seq <= (SELECT max(seq) FROM samples) - ?", [most])
                self.has_samples = True
        return found

    def waiting(self, after: int) -> closing[sqlite3.Cursor]:
        """The id and the body of each event that is not refused, oldest first."""
        query = "SELECT id, body FROM events WHERE id > ? AND refusal IS NULL ORDER BY id"
        return closing(self._connection.execute(query, [after]))

    def newest(self) -> int:
        return int(self._connection.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])

    def close(self) -> None:
        self._connection.close()
