"""The commands `backup` and `restore`. Either side may be a server's data folder or the services' PostgreSQL."""

import os
import shutil
import sqlite3
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import func, select
from sqlalchemy.exc import DatabaseError

from fleetwhy.commands.databases import existing, open_database, open_services
from fleetwhy.errors import ServerError
from fleetwhy.shells.server import alone_in
from fleetwhy_runtime import tokens
from fleetwhy_runtime.files import check_writable
from fleetwhy_runtime.store.copying import copy_database
from fleetwhy_runtime.store.database import FILE_NAME, make_folder, open_folder
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_runtime.store.rollouts import hold_for_a_person
from fleetwhy_runtime.store.sessions import sessions
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError


def backup(file: Path, data: Path | None) -> None:
    if file.exists():
        raise InputError(f"{file}: exists already, and a backup never replaces a file")
    check_writable([file])
    with TemporaryDirectory(dir=file.parent, prefix=".fleetwhy-") as folder:
        copy = make_folder(Path(folder))
        try:
            rows = _copy_file(data / FILE_NAME, copy) if data and existing(data) else _copy_services(copy)
        except (DatabaseError, sqlite3.Error) as error:
            raise ServerError(f"no backup was written: {getattr(error, 'orig', error)}") from None
        copy.replace(file)
    print(f"Wrote {file}, with {wording.count(rows, 'row')}. It holds the plant's data, so keep it safe.")


def _copy_file(origin: Path, copy: Path) -> int:
    """As it is, so that the release which wrote it can still run on it, and restore it. Gives the rows."""
    with _open(origin, "mode=rw") as connection:
        connection.execute("VACUUM INTO ?", (f"{copy.absolute().as_uri()}?mode=rw",))
    with _open(copy, "mode=rw") as connection:
        connection.execute("DROP TABLE IF EXISTS origin")
        names = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if "fleet" not in names:
            raise InputError(f"{origin.parent}: not a server's data folder")
        connection.execute("CREATE TABLE origin AS SELECT ? AS path", (os.fsencode(origin.resolve()),))
        counted = names & all_tables().tables.keys()
        return sum(connection.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for name in counted)


def _copy_services(copy: Path) -> int:
    with open_services(upgrades=False) as source, open_folder(copy.parent) as target:
        return copy_database(source, target)


def restore(file: Path, data: Path | None) -> None:
    """The backup is migrated in a copy, and stays as it is."""
    _check(file)
    origin, revocations = _revocations(file)
    # The system's temporary folder may be small, or in memory.
    with alone_in(data) if data else nullcontext(), TemporaryDirectory(dir=data, prefix=".fleetwhy-") as folder:
        try:
            shutil.copyfile(file, Path(folder, FILE_NAME))
            with open_folder(Path(folder)) as source, open_database(data) as target:
                with source.writing() as connection:
                    held = hold_for_a_person(connection, datetime.now(UTC))
                    signed_in = connection.scalar(select(func.count()).select_from(sessions))
                    tokens.after_restore(connection, revocations)
                    doubtful = tokens.held(connection)
                rows = copy_database(source, target)
        except (DatabaseError, OSError) as error:
            raise ServerError(f"nothing was restored: {getattr(error, 'orig', error)}") from None
        except InputError as error:
            raise InputError(str(error).replace(str(Path(folder, FILE_NAME)), str(file))) from None
    print(f"Restored {wording.count(rows, 'row')}.")
    if signed_in:
        print(f"Left out {wording.count(signed_in, 'session')}, so people have to sign in again.")
    if revocations:
        print(f"Tokens that were revoked in {origin!r} stay revoked.")
    if doubtful:
        print(
            f"Held {wording.count(len(doubtful), 'token')}, which may have been revoked since the backup. See "
            "`fleetwhy token list`, revoke those again, and run `fleetwhy token resume` before you start the server."
        )
    for each in held:
        print(f"Rollout {each.id} of incident {each.incident} waits for `fleetwhy proceed` or `fleetwhy cancel`.")


def _revocations(file: Path) -> tuple[str, dict[str, float | None]]:
    """The database that the backup was made of, and when each token was revoked there. Nothing, if that is gone."""
    try:
        with _open(file, "immutable=1") as connection:
            origin = os.fsdecode(connection.execute("SELECT path FROM origin").fetchone()[0])
        with _open(Path(origin), "mode=rw") as connection:
            return origin, dict(connection.execute("SELECT digest, revoked_at FROM tokens"))
    except sqlite3.Error:
        return "", {}


def _open(file: Path, how: str) -> closing[sqlite3.Connection]:
    """Without migrating it. With `mode=ro`, SQLite would leave its log files behind."""
    return closing(sqlite3.connect(f"{file.absolute().as_uri()}?{how}", timeout=60, uri=True))


def _check(file: Path) -> None:
    """Migrating would make an empty fleet of any other SQLite file, and of an empty one."""
    if not file.is_file():
        raise InputError(f"{file}: there is no such file")
    if Path(f"{file}-wal").exists():
        raise InputError(f"{file}: is in use, or was not closed; make a backup of it with `fleetwhy backup`")
    try:
        with _open(file, "immutable=1") as connection:
            connection.execute("SELECT version_num, judged_until FROM alembic_version, fleet")
            [verdict] = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise InputError(f"{file}: not a whole backup of fleetwhy: {verdict}")
