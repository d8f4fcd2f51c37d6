"""The spool's predictions, in blocks. An index on disk would have each random id write a page of its own.

Format 1 had a row for each. Those stay until they are labelled or too old, since moving them takes room on the disk.
"""

import sqlite3
from array import array
from collections.abc import Iterable, Set
from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from fleetwhy_edge.awaited import Awaited, Prediction
from fleetwhy_edge.delivery.corruption import decoding

MOST_PREDICTIONS = 1_000_000
_BYTES_EACH = 200
"""Of the spool's limit. One with a UUID takes about a quarter of that."""
TABLE = "CREATE TABLE awaited (first INTEGER PRIMARY KEY, ids BLOB, times BLOB, answers BLOB)"
"""Predictions are numbered without gaps, and a block has the number of its first. Ids and answers are JSON."""
_BLOCK = 250
_HASHES = 1 << 31
_SIEVE = (1 << 20) - 1
"""The bits of a hash that a first pass looks at."""
_NEXT = "SELECT first + length(times) / 8 FROM awaited ORDER BY first DESC LIMIT 1"
_HOLDING = """
SELECT * FROM awaited WHERE first IN (SELECT (SELECT max(first) FROM awaited WHERE first <= value) FROM json_each(?))
ORDER BY first
"""
_HAS_ROWS = "SELECT 1 FROM sqlite_master WHERE name = 'predictions'"
_OLD_ROWS = "predictions WHERE seq <= (SELECT max(seq) FROM predictions) - ?"
_WANTED_ROWS = "predictions WHERE id IN (SELECT value FROM json_each(?))"


def save(connection: sqlite3.Connection, new: Awaited, most_bytes: float) -> None:
    if new:
        with decoding():
            (first,) = map(int, connection.execute(_NEXT).fetchone() or (0,))
        blocks = ((first + row, new[row : row + _BLOCK]) for row in range(0, len(new), _BLOCK))
        rows = ((at, to_json(each.ids), each.times, to_json(each.answers)) for at, each in blocks)
        connection.executemany("INSERT INTO awaited VALUES (?, ?, ?, ?)", rows)
        room = int(min(MOST_PREDICTIONS, most_bytes / _BYTES_EACH)) - first - len(new)
        connection.execute("DELETE FROM awaited WHERE first <= ?", [-room - _BLOCK])
        if connection.execute(_HAS_ROWS).fetchone():
            connection.execute(f"DELETE FROM {_OLD_ROWS}", [room])


class Finder:
    """Keeps a short hash of each saved id in memory, so that a label reads only the blocks that may have its id."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._first, self._hashes = 0, _hashed([])

    @decoding()
    def take(self, wanted: Set[str], found: dict[str, Prediction]) -> None:
        """Moves them to `found`, which has them even if a full disk keeps them from being removed."""
        self._catch_up()
        hashes, passes, left = _hashed(wanted), np.zeros(_SIEVE + 1, np.bool_), []
        passes[hashes & _SIEVE] = True
        rows = np.flatnonzero(passes[self._hashes & _SIEVE])
        numbers = rows[np.isin(self._hashes[rows], hashes)] + self._first
        for first, ids, times, answers in self._connection.execute(_HOLDING, [str(numbers.tolist())]).fetchall():
            block = Awaited(from_json(ids), array("d", times), from_json(answers))
            if taken := block.take(wanted):
                found |= taken
                left.append((to_json(block.ids), first))
                self._hashes[first - self._first :][: len(block)] = _hashed(block.ids)
        with self._connection as connection:
            if connection.execute(_HAS_ROWS).fetchone():
                keys = [to_json(list(wanted)).decode()]
                for key, time, answer in connection.execute(f"SELECT id, time, answer FROM {_WANTED_ROWS}", keys):
                    found.setdefault(key, (time, answer))
                connection.execute(f"DELETE FROM {_WANTED_ROWS}", keys)
            connection.executemany("UPDATE awaited SET ids = ? WHERE first = ?", left)

    def _catch_up(self) -> None:
        """With the blocks that were saved and dropped since the last label."""
        (oldest,) = self._connection.execute("SELECT coalesce(min(first), 0) FROM awaited").fetchone()
        query = "SELECT ids FROM awaited WHERE first >= ? ORDER BY first"
        # left open by a bad block, the cursor would keep the file locked against its renewal
        with closing(self._connection.execute(query, [self._first + len(self._hashes)])) as blocks:
            new = _hashed(key for (ids,) in blocks for key in from_json(ids))
        kept = self._hashes[oldest - self._first :]
        self._first, self._hashes = oldest, np.concatenate([kept, new]) if len(new) else kept


def _hashed(ids: Iterable[str]) -> NDArray[np.int32]:
    """Only the empty id gets 0, since most rows may have that one."""
    return np.fromiter((hash(key) % (_HASHES - 1) + 1 if key else 0 for key in ids), np.int32)
