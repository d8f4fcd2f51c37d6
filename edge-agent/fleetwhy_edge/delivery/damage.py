"""Setting a damaged spool aside, and beginning a new one with what can still be read of it."""

import json
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from fleetwhy_edge.delivery.database import check_format, connect
from fleetwhy_edge.delivery.salvage import salvage
from fleetwhy_edge.delivery.spool_file import Gap

DAMAGED = "damaged"
"""In the spool's state: when it was last found so, by the agent's clock."""


def is_damage(error: Exception) -> bool:
    """Unlike a lock, a full disk or a failed read, it does not pass."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT


def renew(path: Path, now: float) -> tuple[Path, Gap | None]:
    """Gives the damaged file's new name, and what is lost. It stays in its place until the new one is complete."""
    path = path.resolve()
    draft = Path(f"{path}.renewed")
    aside = next(name for number in count(1) if not (name := Path(f"{path}.damaged-{number}")).exists())
    size = sum(name.stat().st_size for name in (path, Path(f"{path}-wal")) if name.exists())
    try:
        with closing(sqlite3.connect(path, timeout=0)) as old:
            old.execute("PRAGMA locking_mode = EXCLUSIVE")
            old.execute("PRAGMA writable_schema = ON")  # without it, SQLite reads nothing of a file that is cut short
            check_format(old, path)
            draft.unlink(missing_ok=True)
            with closing(connect(draft)) as new:
                with new:
                    lost = salvage(old, new, size, now)
                    new.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (DAMAGED, json.dumps(now)))
                new.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # closing would not tell of a full disk
        with suppress(FileNotFoundError):
            Path(f"{path}-wal").rename(f"{aside}-wal")
        path.rename(aside)
        draft.rename(path)
    finally:
        for name in (draft, Path(f"{draft}-wal")):
            name.unlink(missing_ok=True)
    return aside, lost
