"""From the plant's clock to UTC, through the hour that autumn repeats and the one that spring skips."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from fleetwhy_runtime.tables.table import Table

_DAY = 86_400_000_000


def from_plant_time(table: Table, clock: pl.Series, series: Sequence[pl.Series] | None) -> pl.Series:
    """Microseconds since 1970 for each reading of the clock.

    With `series`, the rows are logs, one for each combination of those columns, and the repeated hour is shared
    out between its two passes. Without, a time in that hour is taken for the first pass.
    """
    zone = table.project.timezone
    plain = _localise(clock, zone, "null")
    if plain.null_count() == clock.null_count():
        return plain
    odd = pl.select(pl.when(plain.is_null()).then(clock)).to_series()
    first, second = _localise(odd, zone, "earliest"), _localise(odd, zone, "latest")
    repeated = (first != second).fill_null(False)
    if repeated.any() and series:
        first = second.zip_with(_in_second_pass(table, clock, repeated, series), first)
    else:
        table.note_rows(repeated, f"took the first of the two hours that the clock shows twice in {zone} for {{rows}}")
    if (skipped := first.is_null() & odd.is_not_null()).any():
        table.note_rows(skipped, f"took the clock as not yet put forward in {{rows}}, whose time {zone} skips")
        first = first.fill_null(_localise(odd - _DAY, zone, "earliest") + _DAY)
    return plain.fill_null(first)


def _localise(clock: pl.Series, zone: str, ambiguous: Literal["earliest", "latest", "null"]) -> pl.Series:
    local = clock.cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous=ambiguous, non_existent="null")
    return local.dt.epoch("us")


def _in_second_pass(table: Table, clock: pl.Series, repeated: pl.Series, series: Sequence[pl.Series]) -> pl.Series:
    """In a log that is in order, the second pass starts where the clock steps back.

    Elsewhere the rows with one stamp are split evenly: by their place if the log is sorted by the clock, and
    otherwise by their content, so that shuffling them again changes nothing.
    """
    keys = {f"key{index}": column for index, column in enumerate(series)}
    rows = pl.DataFrame({**keys, "clock": clock, "repeated": repeated}).with_row_index("row").drop_nulls("clock")
    step, inside = pl.col("clock").diff(), pl.col("repeated") & pl.col("repeated").shift()
    rows = rows.with_columns(
        rising=((step >= 0) | inside).all().over(*keys), falling=((step <= 0) | inside).all().over(*keys)
    ).filter("repeated")
    content = pl.DataFrame({name: table[name].filter(repeated) for name in sorted(table.headers)}).hash_rows()
    rows = rows.with_columns(content=content, night=pl.col("clock") // (30 * _DAY))
    rows = rows.sort(pl.when("rising").then(pl.col("row").cast(pl.Int64)).otherwise(-pl.col("row").cast(pl.Int64)))
    log, stamp = [*keys, "night"], [*keys, "clock"]
    rows = rows.with_columns(back=(step < 0).fill_null(False).cum_sum().over(log))
    rows = rows.with_columns(ordered=(pl.col("rising") | pl.col("falling")) & (pl.col("back").max().over(log) <= 1))
    place = pl.when("ordered").then(pl.int_range(pl.len())).otherwise(pl.col("content").rank("ordinal") - 1)
    stepped = pl.col("ordered") & (pl.col("back").max().over(log) == 1)
    late = pl.when(stepped).then(pl.col("back") == 1).otherwise((2 * place >= pl.len()).over(stamp))
    unknown = repeated.clone().scatter(rows["row"], ~rows["ordered"])
    table.note_rows(
        unknown,
        f"{{rows}} in the hour that the clock shows twice in {table.project.timezone} are not in time order, "
        "so they may have swapped hours; add the offset to the times",
    )
    return repeated.clone().scatter(rows["row"], rows.select(late).to_series())
