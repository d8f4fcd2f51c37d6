"""Opening the database, and what SQLite and PostgreSQL spell differently."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from pydantic_core import to_json
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    LargeBinary,
    Table,
    Text,
    any_,
    bindparam,
    cast,
    column,
    create_engine,
    event,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError

from fleetwhy_schemas.errors import InputError

FILE_NAME = "fleetwhy.db"
Insert = sqlite.Insert | postgresql.Insert


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        # SQLite has one writer at a time, and would let the others poll for their turn.
        self._turn: AbstractContextManager[Any] = Lock() if engine.dialect.name == "sqlite" else nullcontext()

    def reading(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. When the block has ended without an error, all of it is on disk."""
        with self._turn, self.engine.connect().execution_options(writes=True) as connection, connection.begin():
            yield connection

    def is_up_to_date(self) -> bool:
        head = ScriptDirectory.from_config(_migrations()).get_current_head()
        with self.reading() as connection:
            return MigrationContext.configure(connection).get_current_revision() == head

    def migrate(self) -> None:
        config = _migrations()
        with self.writing() as connection:
            take_turn(connection, "migrations")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "fleetwhy_runtime.store:migrations")
    return config


def make_folder(folder: Path) -> Path:
    """For its owner's eyes only. Returns the path of the database."""
    path = folder / FILE_NAME
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # Closing a file drops every lock that the process has on it, so one that is there must not be opened.
        if not path.exists():
            path.touch(0o600)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a data folder: {error.strerror}") from None
    return path


@contextmanager
def open_folder(folder: Path) -> Iterator[Database]:
    """The SQLite database in a data folder, made if need be and brought up to date."""
    path = make_folder(folder)
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, max_overflow=-1, hide_parameters=True
    )
    event.listen(engine, "connect", _set_up)
    event.listen(engine, "begin", _begin)
    database = Database(engine)
    try:
        try:
            database.migrate()
        except DatabaseError as error:
            raise InputError(f"{path}: cannot be opened: {error.orig}") from None
        except CommandError:
            raise InputError(f"{path}: written by a later release of fleetwhy; upgrade to open it") from None
        yield database
    finally:
        engine.dispose()


def take_turn(connection: Connection, name: str) -> None:
    """Until the transaction ends, others that ask under this name wait. SQLite has one writer anyway."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(lock_key(name))))


def lock_key(name: str) -> ColumnElement[int]:
    """Fleets in other schemas of the database have locks of their own."""
    return func.hashtextextended(func.concat(func.current_setting("search_path"), name), 0)


def insert(connection: Connection, table: Table) -> Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def among(connection: Connection, field: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """`IN`, for thousands of values. With a parameter for each, making the query would cost more than running it."""
    text = literal(to_json(list(values)).decode(), Text)
    if connection.dialect.name == "sqlite":
        return field.in_(select(func.json_each(text).table_valued("value")))
    listed = select(cast(func.json_array_elements_text(cast(text, postgresql.JSON)), field.type))
    return field == any_(func.array(listed.scalar_subquery()))


def add_new(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows whose keys are not there yet."""
    _write(connection, table, rows, replaces=False)


def put(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows, or replace those with the same primary key."""
    _write(connection, table, rows, replaces=True)


def _write(connection: Connection, table: Table, rows: list[dict[str, Any]], replaces: bool) -> None:
    """Many rows go several times faster straight to SQLite's driver, and to PostgreSQL as one JSON text."""
    if not rows:
        return
    fields = tuple(rows[0])
    if connection.dialect.name == "sqlite":
        text, order = _for_sqlite(table, fields, replaces)
        connection.exec_driver_sql(text, list(zip(*([row[name] for row in rows] for name in order), strict=True)))
    elif any(isinstance(each.type, LargeBinary) for each in table.c):  # which JSON cannot carry
        connection.execute(_on_conflict(postgresql.insert(table), fields, replaces), rows)
    else:
        connection.execute(_from_json(table, fields, replaces), {"rows": to_json(rows).decode()})


@cache
def _for_sqlite(table: Table, fields: tuple[str, ...], replaces: bool) -> tuple[str, list[str]]:
    statement = _on_conflict(sqlite.insert(table), fields, replaces)
    compiled = statement.compile(dialect=sqlite.dialect(), column_keys=list(fields))
    return compiled.string, list(map(str, compiled.positiontup or ()))


@cache
def _from_json(table: Table, fields: tuple[str, ...], replaces: bool) -> Insert:
    records = func.json_to_recordset(cast(bindparam("rows", type_=Text), postgresql.JSON))
    typed = records.table_valued(*(column(name, table.c[name].type) for name in fields)).render_derived(with_types=True)
    return _on_conflict(postgresql.insert(table).from_select(fields, select(typed)), fields, replaces)


def _on_conflict(statement: Insert, fields: tuple[str, ...], replaces: bool) -> Insert:
    if not replaces:
        return statement.on_conflict_do_nothing()
    key = [each.name for each in statement.table.primary_key]
    others = {name: statement.excluded[name] for name in fields if name not in key}
    return statement.on_conflict_do_update(index_elements=key, set_=others)


def _set_up(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA page_size=16384")
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")


def _begin(connection: Connection) -> None:
    """A transaction that reads before it writes would fail if another process wrote in between."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
