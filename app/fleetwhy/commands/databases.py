"""The database that a command works on: a server's folder, or the services' PostgreSQL."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from fleetwhy_runtime.store.database import FILE_NAME, Database, open_folder
from fleetwhy_schemas.errors import InputError


def open_database(data: Path | None) -> AbstractContextManager[Database]:
    return open_folder(data) if data else open_services(upgrades=True)


def open_services(*, upgrades: bool) -> AbstractContextManager[Database]:
    if not os.environ.get("FLEETWHY_DATABASE_URL"):
        raise InputError("give the server's folder with --data, or the services' database in FLEETWHY_DATABASE_URL")
    from fleetwhy.commands.on_kafka import shared_database

    return shared_database(upgrades=upgrades)


def existing(data: Path | None) -> Path | None:
    if data and not (data / FILE_NAME).is_file():
        raise InputError(f"{data}: not a server's data folder")
    return data
