"""Columns of times, as microseconds since 1970. A time without an offset is plant time."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fleetwhy_runtime.tables import dates
from fleetwhy_runtime.tables.numbers import NO_VALUE
from fleetwhy_runtime.tables.plant_time import from_plant_time
from fleetwhy_runtime.tables.raw import distinct_share
from fleetwhy_runtime.tables.table import Table
from fleetwhy_runtime.tables.text import spellings_of, tidy
from fleetwhy_schemas.project import DateOrder
from fleetwhy_schemas.typed_names import quote

_YEARS_1000_TO_9000 = (-30_610_224_000_000_000, 221_845_392_000_000_000)
_HOW_TO_SETTLE = "add `date_order: dmy` (day first) or `date_order: mdy` (month first) to project.yaml"
_IF_SECONDS = "if it counts seconds since 1970, write it in milliseconds"


def times(table: Table, required: str, *optional: str, series: Sequence[pl.Series] = ()) -> list[pl.Series]:
    """Read all of a table's columns of times together, since any of them may show whether the day comes first.

    `series` holds the columns that tell the table's logs apart, such as the device; see `from_plant_time`.
    """
    columns = (required, *optional)
    spelt = {column: _Spelt(table, column) for column in columns if not _is_typed(table.stored(column))}
    order = table.project.date_order or _date_order(table, spelt)
    result = []
    for column in columns:
        time, given, naive, hours = spelt[column].read(order) if column in spelt else _read_typed(table[column])
        if hours:
            table.note(f"read {quote(table.headers.get(column, column))} as YYYYMMDDHH; {_IF_SECONDS}")
        elif layouts := dates.ambiguous_layouts(spelt[column].parts["cell"] if column in spelt else table[column]):
            cause = f"the time {{value}} is ambiguous, since the column's digits spell {' or '.join(layouts)}"
            table.refuse(given, column, f"{cause}; write it like 2026-03-01 14:30, or, {_IF_SECONDS}")
        if column == required:
            table.refuse(~given, column, "the time is empty")
        unreadable = given & ~time.is_between(*_YEARS_1000_TO_9000).fill_null(False)
        table.refuse(unreadable, column, "{value} is not a date and time, such as 2026-03-01 14:30:00")
        if table.project.timezone != "UTC" and naive.any():
            clock = pl.select(pl.when(naive).then(time)).to_series()
            time = from_plant_time(table, clock, series if column == required else None).fill_null(time)
        result.append(time)
    return result


class _Read(NamedTuple):
    time: pl.Series
    given: pl.Series
    naive: pl.Series
    """Where `time` is what the plant's clock showed."""
    hours: bool = False
    """Whether numbers were read as YYYYMMDDHH."""


def _is_typed(raw: pl.Series) -> bool:
    return raw.dtype in (pl.Datetime, pl.Date) or raw.dtype.is_numeric() or raw.null_count() == len(raw)


def _read_typed(raw: pl.Series) -> _Read:
    time, hours = (raw.dt.epoch("us"), False) if raw.dtype in (pl.Datetime, pl.Date) else dates.read_numbers(raw)
    given = (raw.fill_nan(None) if raw.dtype.is_float() else raw).is_not_null()
    aware = (raw.dtype.is_numeric() and not hours) or getattr(raw.dtype, "time_zone", None) is not None
    return _Read(time, given, given & (not aware), hours)


class _Spelt:
    """A column of times as text. Those of windows repeat by the thousand, so each spelling is read once."""

    def __init__(self, table: Table, column: str) -> None:
        cells, self._index = table.stored(column), None
        if cells.dtype != pl.String or distinct_share(cells) < 0.8:
            cells, index = spellings_of(table, column)
            self._index = pl.Series(index).replace(-1, None)
        self._iso = dates.read_iso(cells)
        places = self._iso["clock"].is_null().arg_true()
        rest = pl.DataFrame({"place": places, "cell": tidy(cells[places])})
        rest = rest.filter(~pl.col("cell").str.contains(NO_VALUE))
        self.parts = dates.split(rest["cell"]).hstack(rest)
        """Of the spellings that are not ISO 8601."""

    def rows(self, parts: pl.DataFrame) -> pl.Series:
        """Those that have one of these spellings."""
        return self._by_row(pl.repeat(False, self._iso.height, eager=True).scatter(parts["place"], True))

    def read(self, order: DateOrder) -> _Read:
        (numbers, hours), places = dates.read_numbers(self.parts["cell"]), self.parts["place"]
        rest = dates.join(self.parts, order).select(
            clock=pl.coalesce("clock", numbers), offset=pl.when(numbers.is_null() | hours).then("offset").otherwise(0)
        )
        clock, offset = (self._iso[name].scatter(places, rest[name]) for name in ("clock", "offset"))
        time, given = clock - offset.fill_null(0), clock.is_not_null().scatter(places, True)
        by_row = time if self._index is None else time[self._index]
        return _Read(by_row, self._by_row(given), self._by_row(given & offset.is_null()), hours)

    def _by_row(self, flags: pl.Series) -> pl.Series:
        return flags if self._index is None else flags[self._index].fill_null(False)


def _date_order(table: Table, spelt: dict[str, _Spelt]) -> DateOrder:
    def count(which: pl.Expr) -> int:
        return sum(each.parts.filter("open", which).height for each in spelt.values())

    def refuse(which: pl.Expr, cause: str) -> None:
        for column, each in spelt.items():
            if (parts := each.parts.filter("open", which)).height:
                table.refuse(each.rows(parts), column, f"{cause}; {_HOW_TO_SETTLE}")

    refuse(pl.col("short_year"), "the date {value} is ambiguous, since any of its parts could be the year")
    day_first, month_first = pl.col("a") > 12, pl.col("b") > 12
    if count(day_first) and count(month_first):
        refuse(
            min(day_first, month_first, key=count),
            "the date {value} has day and month in another order than other rows",
        )
    if not count(day_first | month_first):
        refuse(pl.col("a") != pl.col("b"), "the date {value} is ambiguous, since day or month could come first")
    return "mdy" if count(month_first) else "dmy"
