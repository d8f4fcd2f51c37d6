"""`fleetwhy token`."""

import sys
import time
from pathlib import Path

from fleetwhy.commands.databases import existing, open_database
from fleetwhy_runtime import tokens
from fleetwhy_schemas import wording


def create_token(data: Path | None, name: str, role: tokens.Role, device: str | None) -> None:
    holder = tokens.Holder(name, role, device or (name if role == "agent" else None))
    with open_database(data) as database, database.writing() as connection:
        token = tokens.create(connection, holder, time.time())
    print(token)
    print("Keep it now: only its hash is stored.", file=sys.stderr)


def list_tokens(data: Path | None) -> None:
    with open_database(existing(data)) as database, database.reading() as connection:
        for state, holders in (("", tokens.holders(connection)), ("(held)", tokens.held(connection))):
            for holder in holders:
                print(*filter(None, (holder.name, holder.role, holder.device, state)), sep="\t")


def revoke_token(data: Path | None, name: str) -> None:
    with open_database(existing(data)) as database, database.writing() as connection:
        tokens.revoke(connection, name, time.time())


def resume_tokens(data: Path | None) -> None:
    with open_database(existing(data)) as database, database.writing() as connection:
        count = tokens.resume(connection)
    print(f"Resumed {wording.count(count, 'token')}.")
