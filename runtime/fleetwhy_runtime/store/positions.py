"""How far each partition has been handled. It is written with the results, so no message counts twice."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import add_new, put

_c = tables.positions.c


class Position(NamedTuple):
    next: int = 0
    """The first offset that has not been handled."""
    newest: float = 0
    """The latest of the messages' time stamps."""


def positions(connection: Connection, topic: str) -> dict[int, int]:
    return dict(connection.execute(select(_c.part, _c.next).filter_by(topic=topic)).all())


def has_passed(connection: Connection, topic: str, ends: Mapping[int, int]) -> bool:
    handled = positions(connection, topic)
    return all(handled.get(part, 0) >= end for part, end in ends.items())


def hold(connection: Connection, topic: str, parts: Collection[int]) -> dict[int, Position]:
    """A replica that has lost a partition without knowing it cannot work on it beside the new owner."""
    add_new(connection, tables.positions, _rows(topic, dict.fromkeys(parts, Position())))
    query = select(_c.part, _c.next, _c.newest).where(_c.topic == topic, _c.part.in_(parts)).order_by(_c.part)
    return {row[0]: Position(*row[1:]) for row in connection.execute(query.with_for_update())}


def move(connection: Connection, topic: str, moved: Mapping[int, Position]) -> None:
    put(connection, tables.positions, _rows(topic, moved))


def _rows(topic: str, parts: Mapping[int, Position]) -> list[dict[str, object]]:
    return [{"topic": topic, "part": part, **parts[part]._asdict()} for part in sorted(parts)]
