"""Columns of times, as microseconds since 1970. A time without an offset is plant time."""

from collections.abc import Sequence

import polars as pl

from fleetwhy_runtime.tables import dates
from fleetwhy_runtime.tables.numbers import NO_VALUE
from fleetwhy_runtime.tables.plant_time import from_plant_time
from fleetwhy_runtime.tables.table import Table
from fleetwhy_runtime.tables.text import texts
from fleetwhy_schemas.project import DateOrder

_YEARS_1000_TO_9000 = (-30_610_224_000_000_000, 221_845_392_000_000_000)
_HOW_TO_SETTLE = "add `date_order: dmy` (day first) or `date_order: mdy` (month first) to project.yaml"


def times(table: Table, required: str, *optional: str, series: Sequence[pl.Series] = ()) -> list[pl.Series]:
    """Read all of a table's columns of times together, since any of them may show whether the day comes first.

    `series` holds the columns that tell the table's logs apart, such as the device; see `from_plant_time`.
    """
    columns = (required, *optional)
    raws = {column: table[column] for column in columns}
    cells = {column: _cells(table, column) for column, raw in raws.items() if not _is_typed(raw)}
    spelt = _read_spellings(table, cells) if cells else {}
    result = []
    for column, raw in raws.items():
        clock, offset = spelt.get(column) or _read_typed(raw)
        given = cells.get(column, raw.fill_nan(None) if raw.dtype.is_float() else raw).is_not_null()
        if column == required:
            table.refuse(~given, column, "the time is empty")
        unreadable = given & ~clock.is_between(*_YEARS_1000_TO_9000).fill_null(False)
        table.refuse(unreadable, column, "{value} is not a date and time, such as 2026-03-01 14:30:00")
        if (naive := given & offset.is_null()).any():
            local = pl.select(pl.when(naive).then(clock)).to_series()
            clock = from_plant_time(table, local, series if column == required else None).fill_null(clock)
        result.append(clock - offset.fill_null(0))
    return result


def _is_typed(raw: pl.Series) -> bool:
    return raw.dtype in (pl.Datetime, pl.Date) or raw.dtype.is_numeric() or raw.null_count() == len(raw)


def _read_typed(raw: pl.Series) -> tuple[pl.Series, pl.Series]:
    clock = raw.dt.epoch("us") if raw.dtype in (pl.Datetime, pl.Date) else dates.read_epoch(raw)
    aware = raw.dtype.is_numeric() or getattr(raw.dtype, "time_zone", None)
    return clock, pl.repeat(0 if aware else None, len(raw), dtype=pl.Int8, eager=True)


def _cells(table: Table, column: str) -> pl.Series:
    cells = texts(table, column)
    return pl.select(pl.when(~cells.str.contains(NO_VALUE)).then(cells)).to_series()


def _read_spellings(table: Table, cells: dict[str, pl.Series]) -> dict[str, tuple[pl.Series, pl.Series]]:
    distinct = pl.concat([each.unique() for each in cells.values()]).drop_nulls().unique().rename("cell")
    read = dates.read_iso(distinct).with_columns(distinct)
    if read["clock"].has_nulls():
        rest = distinct.filter(read["clock"].is_null())
        parts = dates.split(rest).with_columns(rest)
        others = dates.join(parts, _date_order(table, cells, parts)).with_columns(rest, epoch=dates.read_epoch(rest))
        offset = pl.when(pl.col("epoch").is_null()).then("offset").otherwise(0)
        read = pl.concat([read.drop_nulls("clock"), others.select(pl.coalesce("clock", "epoch"), offset, "cell")])
    found = {
        column: each.to_frame("cell").join(read, on="cell", how="left", maintain_order="left")
        for column, each in cells.items()
    }
    return {column: (frame["clock"], frame["offset"]) for column, frame in found.items()}


def _date_order(table: Table, cells: dict[str, pl.Series], parts: pl.DataFrame) -> DateOrder:
    if table.project.date_order:
        return table.project.date_order

    def refuse(spellings: pl.DataFrame, cause: str) -> None:
        for column, each in cells.items():
            table.refuse(each.is_in(spellings["cell"].implode()), column, f"{cause}; {_HOW_TO_SETTLE}")

    unsettled = parts.filter("open")
    refuse(unsettled.filter("short_year"), "the date {value} is ambiguous, since any of its parts could be the year")
    day_first, month_first = unsettled.filter(pl.col("a") > 12), unsettled.filter(pl.col("b") > 12)
    if day_first.height and month_first.height:
        rarer = min(day_first, month_first, key=len)
        refuse(rarer, "the date {value} has day and month in another order than other rows")
    if not day_first.height and not month_first.height:
        doubtful = unsettled.filter(pl.col("a") != pl.col("b"))
        refuse(doubtful, "the date {value} is ambiguous, since day or month could come first")
    return "mdy" if month_first.height else "dmy"
