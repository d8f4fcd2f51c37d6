"""Opening the database that the services share."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic.util import CommandError
from sqlalchemy import create_engine, event, inspect
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import OperationalError, ProgrammingError
from sqlalchemy.schema import CreateSchema

from fleetwhy_runtime.settings import PREFIX, DatabaseSettings
from fleetwhy_runtime.store.database import Database, take_turn
from fleetwhy_schemas.errors import InputError

_CONNECT = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "tcp_user_timeout": 60_000}
_RENEW_AFTER = 60
"""Seconds. A connection keeps buffers of the size of its largest query and its largest row, until it is closed."""
# libpq gives no code for an error of connecting, only its text.
_REFUSALS = ("authentication failed", "no password supplied", "does not exist", "pg_hba.conf", "certificate")


@contextmanager
def open_postgres(settings: DatabaseSettings) -> Iterator[Database]:
    """It has not connected yet."""
    url = settings.url()
    options = {name: value for name, value in _CONNECT.items() if name not in url.query}
    engine = create_engine(
        url,
        # A plan that was prepared while a table was empty would go on scanning all of it.
        connect_args=options | {"prepare_threshold": None, "client_encoding": "utf8"},
        pool_pre_ping=True,
        pool_recycle=_RENEW_AFTER,
        max_overflow=15,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect", insert=True)
    def set_up(connection: DBAPIConnection, _: object) -> None:
        cursor = connection.cursor()
        cursor.execute(f'SET search_path = "{settings.database_schema}"')
        cursor.execute("SET idle_in_transaction_session_timeout = '5min'")  # a frozen replica holds locks
        cursor.execute("SET jit = off")
        # Where it is built in. An agent's window then takes a fifth less disk, and half the time to store.
        cursor.execute(
            "SELECT set_config(name, 'lz4', false) FROM pg_settings "
            "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )
        connection.commit()

    try:
        yield Database(engine)
    finally:
        engine.dispose()


def prepare(database: Database, settings: DatabaseSettings, *, upgrades: bool = True) -> None:
    """Make the schema and bring it up to date. Any number of services may do so at once."""
    try:
        if not upgrades and not database.is_up_to_date():
            raise InputError(
                "the database is unused, or of another release of fleetwhy; run this with the one that wrote it"
            )
        with database.writing() as connection:
            take_turn(connection, "schema")
            if not inspect(connection).has_schema(settings.database_schema):
                connection.execute(CreateSchema(settings.database_schema))
        database.migrate()
    except CommandError:
        raise InputError("the database was written by a later release of fleetwhy; upgrade to open it") from None
    except (OperationalError, ProgrammingError) as error:
        if isinstance(error, OperationalError) and not any(each in str(error.orig) for each in _REFUSALS):
            raise
        reason = str(error.orig).splitlines()[0]
        raise InputError(f"PostgreSQL refused; check {PREFIX}DATABASE_URL and _PASSWORD: {reason}") from None
