"""Copying one database into another, of the same kind or not. A backup is such a copy, in SQLite."""

from collections.abc import Iterator
from itertools import chain
from operator import length_hint
from typing import Any

from sqlalchemy import Connection, Table, delete, func, select, text

from fleetwhy_runtime.store.database import Database, add_new
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_schemas.errors import InputError

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 200, 2 << 20
_SEEDED = ("fleet",)
"""These have a row from the start."""


def copy_database(source: Database, target: Database) -> int:
    """All of it as it stood at one moment, or nothing. Both are up to date, and the target unused. Gives the rows."""
    tables = all_tables().sorted_tables
    with source.reading() as reading, target.writing() as writing:
        if reading.dialect.name != "sqlite":
            reading.execution_options(isolation_level="REPEATABLE READ")
        if used := [each.name for each in tables if each.name not in _SEEDED and _has_rows(writing, each)]:
            raise InputError(f"the database is in use (it has {used[0]}); restore into a new one")
        return sum(_copy(table, reading, writing) for table in tables)


def _has_rows(connection: Connection, table: Table) -> bool:
    return connection.scalar(select(1).select_from(table).limit(1)) is not None


def _copy(table: Table, reading: Connection, writing: Connection) -> int:
    writing.execute(delete(table))
    count = 0
    for rows in _batches(table, reading):
        add_new(writing, table, rows)
        count += len(rows)
    if (number := table.autoincrement_column) is not None and count and writing.dialect.name != "sqlite":
        sequence = func.pg_get_serial_sequence(text(f"'{table.name}'"), number.name)
        writing.execute(select(func.setval(sequence, select(func.max(number)).scalar_subquery())))
    return count


def _batches(table: Table, reading: Connection) -> Iterator[list[dict[str, Any]]]:
    """Of about the same size, be the rows windows, samples or models."""
    may_be_huge = any(each.type.python_type is bytes for each in table.c)
    found = reading.execute(select(table).execution_options(yield_per=1 if may_be_huge else _ROWS_AT_ONCE))
    names, size = table.c.keys(), 0
    rows: list[dict[str, Any]] = []
    for part in found.partitions():
        rows += [dict(zip(names, row, strict=True)) for row in part]
        size += sum(map(length_hint, chain.from_iterable(part))) + 100 * len(part)
        if size >= _BYTES_AT_ONCE:
            yield rows
            rows, size = [], 0
    yield rows
