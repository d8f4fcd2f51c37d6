"""`fleetwhy token`."""

import sys
import time
from pathlib import Path

from fleetwhy.commands.databases import existing, open_database
from fleetwhy_runtime import tokens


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
