"""Copying one database into another, of the same kind or not. A backup is such a copy, in SQLite."""

from sqlalchemy import Connection, Table, delete, func, select, text

from fleetwhy_runtime.store.database import Database, add_new
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_schemas.errors import InputError

_ROWS_AT_ONCE = 2000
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
    is_plain = all(each.type.python_type is not bytes for each in table.c)
    # A row with a model in it can be large.
    found = reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE if is_plain else 1))
    count = 0
    for part in found.mappings().partitions():
        rows, count = [dict(row) for row in part], count + len(part)
        add_new(writing, table, rows)
    if (number := table.autoincrement_column) is not None and count and writing.dialect.name != "sqlite":
        sequence = func.pg_get_serial_sequence(text(f"'{table.name}'"), number.name)
        writing.execute(select(func.setval(sequence, select(func.max(number)).scalar_subquery())))
    return count
