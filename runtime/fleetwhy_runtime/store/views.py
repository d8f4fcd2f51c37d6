"""SQL views for Grafana, in a schema of their own, and a role that can read nothing else. For PostgreSQL only.

A view keeps the tables beneath it from being altered. So no migration makes one: they are emptied before the
migrations of a new release, and filled again after them, in the same transaction. Dropping them would take along the
views that users have built on them.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from typing import Any, NamedTuple

from sqlalchemy import Connection, text
from sqlalchemy.exc import ProgrammingError

from fleetwhy_runtime.store.database import take_turn
from fleetwhy_schemas.base import content_id
from fleetwhy_schemas.errors import InputError

_LONGEST_NAME = 63
_VIEWS = files(__package__).joinpath("views.sql").read_text()
_ROLE = """
ALTER ROLE {role} LOGIN CONNECTION LIMIT 20 PASSWORD {verifier};
ALTER ROLE {role} SET search_path = {views};
ALTER ROLE {role} SET default_transaction_read_only = on;
ALTER ROLE {role} SET statement_timeout = '30s';
ALTER ROLE {role} SET idle_in_transaction_session_timeout = '30s';
ALTER ROLE {role} SET jit = off;
GRANT CONNECT ON DATABASE {database} TO {role};
GRANT USAGE ON SCHEMA {views} TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA {views} TO {role};
ALTER DEFAULT PRIVILEGES IN SCHEMA {views} GRANT SELECT ON TABLES TO {role};
"""
_EXPOSED = """
SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND has_table_privilege(
    CAST(:role AS name), format('%I.%I', schemaname, tablename), 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE'
) ORDER BY tablename
"""
_MADE_FOR = """
SELECT coalesce(obj_description(oid, 'pg_namespace'), '') FROM pg_namespace
WHERE nspname = current_schema() || '_views' AND pg_has_role(nspowner, 'USAGE')
"""
_EMPTYING = """
SELECT format(
    'CREATE OR REPLACE VIEW %s AS SELECT %s WHERE false', c.oid::regclass,
    string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE nspname = :schema AND relname = ANY (:views) GROUP BY c.oid
"""
_MARK = "fleetwhy's views "


class Names(NamedTuple):
    database: str
    views: str
    role: str


def set_up(connection: Connection, password: str) -> Names:
    """Make the views and their role, or give that a new password."""
    take_turn(connection, "migrations")
    names = _names(connection)
    if len(names.role.encode()) > _LONGEST_NAME:
        raise InputError("the names of the database and the schema are too long to make a role's name of them")
    if connection.scalar(text(_MADE_FOR)) is None:
        _run(connection, "CREATE SCHEMA {views}", names._asdict())
        _create(connection, names, connection.scalar(text("SELECT version_num FROM alembic_version")))
    elif not _made_for(connection):
        raise InputError(f"the database has a schema {names.views} that is not fleetwhy's")
    if not connection.scalar(text("SELECT 1 FROM pg_roles WHERE rolname = :role"), {"role": names.role}):
        _run(connection, "CREATE ROLE {role}", names._asdict())
    # Hashed here, so that the server's log of statements never has the password.
    verifier = _driver(connection).pgconn.encrypt_password(password.encode(), names.role.encode(), b"scram-sha-256")
    _run(connection, _ROLE, names._asdict(), verifier=verifier.decode())
    if table := connection.scalar(text(_EXPOSED), {"role": names.role}):
        raise InputError(f"{names.role} could use the table {table}; revoke that, from PUBLIC too, and try again")
    return names


@contextmanager
def out_of_the_way(connection: Connection, head: str | None) -> Iterator[None]:
    """Around the migrations. Views that were never set up, or are current, are left alone."""
    if connection.dialect.name == "sqlite" or _made_for(connection) in (None, _release(head)):
        yield
        return
    names = _names(connection)
    ours = {"schema": names.views, "views": re.findall(r"VIEW \{views}\.(\w+)", _VIEWS)}
    for statement in connection.scalars(text(_EMPTYING), ours).all():
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    yield
    _create(connection, names, head)


def _create(connection: Connection, names: Names, head: str | None) -> None:
    _run(connection, _VIEWS + "COMMENT ON SCHEMA {views} IS {release}", names._asdict(), release=_release(head))


def _release(head: str | None) -> str:
    return _MARK + content_id(_VIEWS, head or "")


def _made_for(connection: Connection) -> str | None:
    """None where the schema is missing, or is somebody else's."""
    comment: str = connection.scalar(text(_MADE_FOR)) or ""
    return comment if comment.startswith(_MARK) else None


def _names(connection: Connection) -> Names:
    """A role belongs to the whole server, so its name tells the fleets apart."""
    database, schema = connection.execute(text("SELECT current_database(), current_schema()")).one()
    return Names(database, f"{schema}_views", f"{database}_{schema}_reader")


def _run(connection: Connection, statements: str, names: Mapping[str, str], **values: str) -> None:
    from psycopg import sql  # a server on SQLite runs the migrations too, and has no use for it

    identifiers = {field: sql.Identifier(name) for field, name in names.items()}
    composed = sql.SQL(statements).format(**identifiers, **values).as_string(_driver(connection))
    try:
        connection.exec_driver_sql(composed, execution_options={"no_parameters": True})
    except ProgrammingError as error:  # mostly a missing right; its text has the statement, which must not be shown
        raise InputError(f"PostgreSQL refused to set up the views: {str(error.orig).splitlines()[0]}") from None


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection
