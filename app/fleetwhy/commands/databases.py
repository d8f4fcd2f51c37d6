"""The database that a command works on: a server's folder, or the services' PostgreSQL."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from fleetwhy_runtime.store.database import FILE_NAME, Database, open_folder
from fleetwhy_schemas.errors import InputError


def open_database(data: Path | None) -> AbstractContextManager[Database]:
    if data:
        return open_folder(data)
    if not os.environ.get("FLEETWHY_DATABASE_URL"):
        raise InputError("give the server's folder with --data, or the services' database in FLEETWHY_DATABASE_URL")
    from fleetwhy.commands.on_kafka import shared_database

    return shared_database()


def existing(data: Path | None) -> Path | None:
    if data and not (data / FILE_NAME).is_file():
        raise InputError(f"{data}: not a server's data folder")
    return data
