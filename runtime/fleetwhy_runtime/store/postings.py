"""When something that counts from its arrival was first posted, so that posting it again makes the same events."""

from collections.abc import Collection

from sqlalchemy import BigInteger, Connection, select

from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.layout import has, key, table

postings = table("postings", key("id"), has("time", BigInteger))


def first_posted(connection: Connection, ids: Collection[str], now: int) -> dict[str, int]:
    add_new(connection, postings, [{"id": each, "time": now} for each in sorted(ids)])
    return dict(connection.execute(select(postings.c.id, postings.c.time).where(postings.c.id.in_(ids))).all())
