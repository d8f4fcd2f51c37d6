"""When something that counts from its arrival was first posted, so that posting it again makes the same events."""

from sqlalchemy import BigInteger, Connection, select

from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.layout import has, key, table

postings = table("postings", key("id"), has("time", BigInteger))


def first_posted(connection: Connection, id: str, now: int) -> int:
    add_new(connection, postings, [{"id": id, "time": now}])
    time: int = connection.execute(select(postings.c.time).filter_by(id=id)).scalar_one()
    return time
