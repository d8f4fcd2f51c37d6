"""Damage to the spool that SQLite does not notice itself."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class Corrupt(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@contextmanager
def decoding() -> Iterator[None]:
    """Around the reading of values that the agent has stored."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise Corrupt(f"a stored value cannot be read: {error}") from error
