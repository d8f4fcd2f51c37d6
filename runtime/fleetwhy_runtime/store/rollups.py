"""Hourly means of every metric, laid out so that months of one metric, or of one device, are read in milliseconds.

A row of `hours` is a tile: one metric on one day, for `TILE` devices by 24 hours, as float32.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    Connection,
    Integer,
    LargeBinary,
    Select,
    Text,
    bindparam,
    cast,
    func,
    insert,
    literal_column,
    select,
)

from fleetwhy_runtime.store.database import put
from fleetwhy_runtime.store.layout import has, key, log, table
from fleetwhy_schemas.base import Event

HOUR, DAY, TILE = 3600, 86400, 32
Means = NDArray[np.float32]

hours = table("rollup_hours", key("metric"), key("day", BigInteger), key("tile", Integer), has("means", LargeBinary))
days = table("rollup_days", key("day", BigInteger), key("device"), has("metrics"))
"""For readers that speak only SQL: a device's means of one day, as a JSON object by metric."""
late = log("rollup_late", has("device"), has("start", BigInteger), has("latest", BigInteger))
"""Where windows have come late, by the starts of the first and the last. A row is deleted once they are counted in."""
state = table("rollup_state", key("id", Integer), has("data"))


class Rolled(Event):
    """What the roll-ups hold."""

    window: tuple[int, int]
    """The length of the windows that they were made from, and where in that length one starts."""
    midnight: int
    """When in a UTC day their days start: at midnight of the plant's standard time."""
    start: int
    until: int
    devices: tuple[str, ...] = ()
    """In the order of the tiles. New ones are added at the end."""
    revision: int = 0

    def floor(self, time: int, step: int) -> int:
        """The start of the hour or the day."""
        return time - (time - self.midnight) % step


def rolled(connection: Connection) -> Rolled | None:
    data = connection.scalar(select(state.c.data))
    return None if data is None else Rolled.model_validate_json(data)


def set_rolled(connection: Connection, new: Rolled) -> None:
    put(connection, state, [{"id": 1, "data": new.model_dump_json()}])


def note_late(connection: Connection, windows: Iterable[Mapping[str, Any]]) -> None:
    """Takes the rows that were just added to `windows`, in the same transaction."""
    starts: dict[tuple[str, int], list[int]] = {}
    for row in windows:
        if row["late"]:
            starts.setdefault((row["device"], row["start"] // DAY), []).append(row["start"])
    if rows := [{"device": name, "start": min(each), "latest": max(each)} for (name, _), each in starts.items()]:
        connection.execute(insert(late), rows)


def read_hours(connection: Connection, metric: str, starts: Sequence[int], numbers: NDArray[np.int64]) -> Means:
    """By device and hour, for the days that begin at `starts` and the devices with those `numbers`. NaN if unknown."""
    tiles, places = np.unique(numbers // TILE, return_inverse=True)
    tile_at, day_at = ({value: at for at, value in enumerate(each)} for each in (tiles.tolist(), starts))
    means = np.full((len(tiles), TILE, len(starts), 24), np.nan, np.float32)
    wanted = {"metric": metric, "days": list(day_at), "tiles": list(tile_at)}
    their_tiles, their_days, found = connection.execute(_tiles_query(connection.dialect.name), wanted).one()
    if found:
        rows, columns = (
            [at[int(x)] for x in text.split()] for at, text in ((tile_at, their_tiles), (day_at, their_days))
        )
        means[rows, :, columns] = np.frombuffer(found, "<f4").reshape(-1, TILE, 24)
    return means.reshape(len(tiles) * TILE, len(starts) * 24).take(places * TILE + numbers % TILE, axis=0)


@cache
def _tiles_query(dialect: str) -> Select[Any, Any, bytes]:
    """As one row: SQLite's driver gives up the interpreter for each, and waits for it while the monitor works."""
    c = hours.c
    tile, day = (func.aggregate_strings(cast(column, Text), " ") for column in (c.tile, c.day))
    join = func.group_concat if dialect == "sqlite" else func.string_agg
    query = select(tile, day, cast(join(c.means, literal_column("''")), LargeBinary))
    return query.where(c.metric == bindparam("metric"), c.day.in_(bindparam("days")), c.tile.in_(bindparam("tiles")))


def tile_rows(metric: str, day: int, tiles: Sequence[int], means: Means) -> list[dict[str, Any]]:
    """The rows of `hours` for whole tiles of one day. `means` is by device and hour."""
    return [
        {"metric": metric, "day": day, "tile": tile, "means": part.tobytes()}
        for tile, part in zip(tiles, means.astype("<f4").reshape(-1, TILE, 24), strict=True)
        if not np.isnan(part).all()
    ]
