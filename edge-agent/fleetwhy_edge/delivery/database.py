"""Opening the spool's SQLite file, and its tables."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from fleetwhy_edge.delivery import predictions
from fleetwhy_edge.delivery.corruption import Corrupt, decoding
from fleetwhy_schemas.errors import InputError

FORMAT = 2
_APPLICATION = int.from_bytes(b"FWHY")
_TABLES = f"""
BEGIN;
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    start REAL NOT NULL, end REAL NOT NULL, covers INTEGER NOT NULL, lasting INTEGER NOT NULL, refusal TEXT,
    body BLOB NOT NULL
);
{predictions.TABLE};
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SAMPLES = "CREATE TABLE IF NOT EXISTS samples (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, body TEXT NOT NULL)"
"""No part of the format: an agent that does not know the table loses nothing by it."""


def connect(path: Path) -> sqlite3.Connection:
    """Holds the file for this agent alone, until it is closed or the process ends.

    An InputError is the user's to fix. An sqlite3.Error or OSError, as from a full disk, may pass.
    """
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"cannot keep the spool in {str(path)!r}: it needs a writable file in a folder that exists")
    if not path.exists():
        path.touch(0o600)
    connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
    connection.text_factory = _text
    try:
        _prepare(connection, path)
    except BaseException as error:
        connection.close()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise InputError(
                f"the spool {str(path)!r} is in use by another agent; give each a file of its own"
            ) from None
        if code == sqlite3.SQLITE_NOTADB:
            raise InputError(f"{str(path)!r} is not a spool; name a new file") from None
        if isinstance(error, UnicodeDecodeError):  # SQLite's message quotes the damage
            raise Corrupt("the description of the tables is no text") from error
        raise
    return connection


@decoding()
def _text(stored: bytes) -> str:
    return stored.decode()


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if tables:
        check_format(connection, path)
        log = Path(f"{path.resolve()}-wal")  # after a crash or a full disk, it has the rest of the page
        if path.stat().st_size % _pragma(connection, "page_size") and not (log.exists() and log.stat().st_size):
            raise Corrupt("the file ends in the middle of a page")
    else:
        connection.execute("PRAGMA auto_vacuum = FULL")  # a drained backlog gives its space back
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # devices lose power
    connection.execute("PRAGMA journal_size_limit = 4194304")
    connection.executescript("BEGIN EXCLUSIVE; COMMIT;" if tables else _TABLES)
    connection.execute(_SAMPLES)
    if _pragma(connection, "user_version") == 1:
        connection.executescript(f"BEGIN; {predictions.TABLE}; PRAGMA user_version = {FORMAT}; COMMIT;")
    _check_columns(connection)


def _check_columns(connection: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(":memory:")) as sound:
        sound.executescript(_TABLES + _SAMPLES)
        for (table,) in sound.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            query = f"SELECT name, pk FROM pragma_table_info({table!r})"
            if connection.execute(query).fetchall() != sound.execute(query).fetchall():
                raise Corrupt(f"the table {table!r} has other columns than it was given")


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    """Reads only the file's header."""
    if _pragma(connection, "application_id") != _APPLICATION:
        raise InputError(f"{str(path)!r} is the database of another program; name a new file for the spool")
    if (version := _pragma(connection, "user_version")) not in (1, FORMAT):
        raise InputError(f"the spool {str(path)!r} has format {version}, and this agent reads up to {FORMAT}")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
