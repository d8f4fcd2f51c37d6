"""Copying what can still be read of a damaged spool, and telling what cannot."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fleetwhy_edge.delivery.spool_file import Gap, widened

_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)
_LEAST_EVENT_BYTES = 200
_HIGHEST = 1 << 61
_EVENT = """
rowid, start, end, covers, lasting, NULL, body,
typeof(body) = 'blob' AND json_valid(CAST(body AS TEXT)) AND lasting IN (0, 1)
AND start BETWEEN 0 AND 1e11 AND end BETWEEN 0 AND 1e11 AND covers BETWEEN 0 AND 1e11
"""
_NAMED = {"state": "typeof(value) = 'text' AND json_valid(value)", "sqlite_sequence": f"seq BETWEEN 0 AND {_HIGHEST}"}
"""Without the sequence, a receipt on its way could remove a new event."""


def salvage(old: sqlite3.Connection, new: sqlite3.Connection, size: int, now: float) -> Gap | None:
    """Gives the events that are lost. `size` is that of `old`, in bytes, and bounds the work."""
    _lend_schema(old, new)
    most = size // _LEAST_EVENT_BYTES + 1
    for table, sound in _NAMED.items():
        rows = _walk(old, f"rowid, *, {sound} FROM {table}", range(1, _HIGHEST), most, set())
        new.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", (row[1:] for row in rows))
    (newest,) = new.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'events'").fetchone()
    holes: set[int] = set()
    top = int(newest or _HIGHEST)
    for ids in (range(1, top + 1), range(top, 0, -1)):  # a hole may span more ids than there is time to try
        rows = _walk(old, f"{_EVENT} FROM events", ids, most, holes)
        new.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return _lost(new, holes, newest or 0, most, now)


def _lend_schema(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    """Puts right the text that describes the tables, in a transaction that is never committed."""
    tables = new.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
    with suppress(*_UNREADABLE):
        old.executemany(
            "UPDATE sqlite_master SET type = 'table', name = :name, tbl_name = :name, sql = :sql"
            " WHERE sql IS NOT NULL AND :name IN (name, tbl_name)",
            ({"name": name, "sql": sql} for name, sql in tables),
        )
    old.execute("PRAGMA writable_schema = RESET")
    old.execute("PRAGMA writable_schema = ON")


def _walk(old: sqlite3.Connection, source: str, ids: range, most: int, holes: set[int]) -> Iterator[list[Any]]:
    """The sound rows, in at most `most` steps. The last column of `source` says whether a row is sound.

    A scan would end at the first bad page, so each row is sought anew. `holes` gets an id of each run of bad ones.
    """
    onward, order, further = (">=", "ASC", max) if ids.step > 0 else ("<=", "DESC", min)
    query = f"SELECT {source} WHERE rowid {onward} ? ORDER BY rowid {order} LIMIT 1"
    key, was_sound = ids.start, True
    for _ in range(most):
        try:
            if not (found := old.execute(query, [key]).fetchone()):
                return
            *row, sound = found
            key, sound = further(key, row[0]), sound and 0 < row[0] <= _HIGHEST
        except _UNREADABLE:
            sound = False
        if sound:
            yield row
        elif key not in ids:
            return
        elif was_sound:
            holes.add(key)
        key, was_sound = key + ids.step, sound


def _lost(new: sqlite3.Connection, holes: set[int], newest: int, most: int, now: float) -> Gap | None:
    """From the events on both sides of each hole. The ids before the oldest were mostly sent, so they count as one."""
    gap = None
    for before, after in {
        (
            new.execute("SELECT id, end FROM events WHERE id <= ? ORDER BY id DESC LIMIT 1", [key]).fetchone(),
            new.execute("SELECT id, start FROM events WHERE id >= ? ORDER BY id LIMIT 1", [key]).fetchone(),
        )
        for key in holes
    }:
        last, end = after or (newest + 1, now)
        first, start = before or (last, end)
        if not before or not after or first != last:
            gap = widened(gap, min(start, end), max(start, end), min(max(last - first - 1, 1), most))
    return gap
