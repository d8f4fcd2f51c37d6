"""Setting a damaged spool aside, and beginning a new one with what can still be read of it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from fleetwhy_edge.delivery.database import check_format, connect

DAMAGED = "damaged"
"""In the spool's state: when it was last found so, by the agent's clock."""
_SAVED = {
    "state VALUES (?, ?)": "state WHERE json_valid(value)",
    "sqlite_sequence VALUES (?, ?)": "sqlite_sequence",  # or a receipt on its way could remove a new event
    "events VALUES (?, ?, ?, ?, ?, ?, ?)": "events WHERE json_valid(CAST(body AS TEXT))",
}


def is_damage(error: Exception) -> bool:
    """Unlike a lock, a full disk or a failed read, it does not pass."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT


def renew(path: Path, now: float) -> Path:
    """Gives the damaged file's new name. It stays in its place until the new one is complete."""
    path = path.resolve()
    draft = Path(f"{path}.renewed")
    aside = next(name for number in count(1) if not (name := Path(f"{path}.damaged-{number}")).exists())
    try:
        with closing(sqlite3.connect(path, timeout=0)) as old:
            old.execute("PRAGMA locking_mode = EXCLUSIVE")
            old.execute("PRAGMA writable_schema = ON")  # without it, SQLite reads nothing of a file that is cut short
            check_format(old, path)
            draft.unlink(missing_ok=True)
            with closing(connect(draft)) as new:
                with new:
                    for target, source in _SAVED.items():
                        new.executemany(f"INSERT OR IGNORE INTO {target}", _readable(old, source))
                    new.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (DAMAGED, json.dumps(now)))
                new.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # closing would not tell of a full disk
        with suppress(FileNotFoundError):
            Path(f"{path}-wal").rename(f"{aside}-wal")
        path.rename(aside)
        draft.rename(path)
    finally:
        for name in (draft, Path(f"{draft}-wal")):
            name.unlink(missing_ok=True)
    return aside


def _readable(connection: sqlite3.Connection, source: str) -> Iterator[Any]:
    """The rows before the first that is not."""
    with suppress(sqlite3.DatabaseError):
        yield from connection.execute(f"SELECT * FROM {source}")
