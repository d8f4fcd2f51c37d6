"""The commands that work on a data folder. They leave the readers of exports unloaded."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Event

from fleetwhy.errors import ServerError
from fleetwhy.memory import keep_tidy
from fleetwhy_runtime import tokens
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.settings import unknown_variables
from fleetwhy_runtime.store.database import FILE_NAME, Database, open_folder
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project


def serve(
    project: Path | None,
    data: Path,
    host: str,
    port: int,
    allow_host: list[str],
    tls_cert: Path | None,
    tls_key: Path | None,
) -> None:
    settings = load_project(project).project if project else Project()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for name in unknown_variables():
        logging.warning("%s is no setting, and is ignored", name)
    with until_stopped() as stopped:
        from fleetwhy.server import Address, running

        address = Address(host, port, tuple(allow_host), tls_cert, tls_key)
        with running(settings, data, address) as url:
            print(f"Serving on {url}", flush=True)
            if address.needs_tokens:
                print(f"Each request needs a token. Make one with: fleetwhy token create --data {data}", flush=True)
            if not address.is_loopback and not tls_cert:
                print("Without --tls-cert, tokens and data cross the network unencrypted.", file=sys.stderr)
            keep_tidy(stopped)
            stopped.wait()


@contextmanager
def until_stopped() -> Iterator[Event]:
    """The event is set by SIGTERM or Ctrl-C."""
    stopped = Event()
    before = {each: signal.signal(each, lambda *_: stopped.set()) for each in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stopped
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def send_test_notification(resolve: bool) -> None:
    from fleetwhy_explainer.notify.trial import try_receivers

    reasons = try_receivers(resolve)
    for name, reason in reasons.items():
        print(f"{name}: {f'failed: {reason}' if reason else 'delivered'}")
    if any(reasons.values()):
        raise ServerError("not every receiver has taken the notification")


def create_token(data: Path | None, name: str, role: tokens.Role, device: str | None) -> None:
    holder = tokens.Holder(name, role, device or (name if role == "agent" else None))
    with open_database(data) as database, database.writing() as connection:
        token = tokens.create(connection, holder, time.time())
    print(token)
    print("Keep it now: only its hash is stored.", file=sys.stderr)


def list_tokens(data: Path | None) -> None:
    with open_database(existing(data)) as database, database.reading() as connection:
        for holder in tokens.holders(connection):
            print(*filter(None, (holder.name, holder.role, holder.device)), sep="\t")


def revoke_token(data: Path | None, name: str) -> None:
    with open_database(existing(data)) as database, database.writing() as connection:
        tokens.revoke(connection, name, time.time())


def open_database(data: Path | None) -> AbstractContextManager[Database]:
    if data:
        return open_folder(data)
    if not os.environ.get("FLEETWHY_DATABASE_URL"):
        raise InputError("give the server's folder with --data, or the services' database in FLEETWHY_DATABASE_URL")
    from fleetwhy.on_kafka import shared_database

    return shared_database()


def existing(data: Path | None) -> Path | None:
    if data and not (data / FILE_NAME).is_file():
        raise InputError(f"{data}: not a server's data folder")
    return data
