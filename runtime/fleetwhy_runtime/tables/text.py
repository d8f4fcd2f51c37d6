"""Ids, attributes and classes, which are text whatever they look like."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy_runtime.tables.table import ESCAPED_FORMULA, Table


def texts(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Without the space around them, and with one spelling of each accent. An empty cell is null."""
    raw = table[column]
    if raw.dtype.is_nested() or raw.dtype in (pl.Binary, pl.Duration):
        table.refuse(raw.is_not_null(), column, f"holds {raw.dtype.base_type()} values, where text is needed")
        raw = table[""]
    if raw.dtype.is_float():
        raw = raw.fill_nan(None)
    cells = per_distinct(raw, _tidy)
    if required:
        table.refuse(cells.is_null(), column, "is empty")
    return cells


def classes(cells: pl.Series) -> pl.Series:
    """A library that meets one missing label writes all the others as 1.0 and 0.0."""
    return per_distinct(cells, lambda each: each.str.replace(r"^([+-]?\d+)\.0$", "${1}"))


def encode(*columns: pl.Series) -> tuple[tuple[str, ...], list[NDArray[np.int32]]]:
    """The sorted texts of all the columns, and each column as indexes into them, with -1 for null."""
    names = pl.concat([column.unique() for column in columns]).drop_nulls().unique().sort()
    kind = pl.Enum(names)
    return tuple(names), [column.cast(kind).to_physical().cast(pl.Int32).fill_null(-1).to_numpy() for column in columns]


def per_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Convert each distinct value once: ids and times repeat by the thousand."""
    distinct = cells.unique().drop_nulls()
    converted = convert(distinct)
    if converted.dtype == distinct.dtype and converted.equals(distinct):
        return cells
    if distinct.is_empty():
        return pl.repeat(None, len(cells), dtype=converted.dtype, eager=True)
    return cells.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def _tidy(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.replace_all(r"^[\s\x00\x{feff}\x{200b}]+|[\s\x00\x{200b}]+$", "")
    return text.str.normalize("NFC").str.replace(ESCAPED_FORMULA, "${1}").replace("", None)
