"""Ids, attributes and classes, which are text whatever they look like."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy_runtime.formulas import ESCAPED_FORMULA
from fleetwhy_runtime.tables.table import Table
from fleetwhy_schemas.typed_names import listing

NO_CLASS = r"(?i)^(#?n/?a|<na>|nan|null|\\N)$"
"""What R and databases write for a missing class. A dash or "none" may well be a class."""


def texts(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Without the space around them, and with one spelling of each accent. An empty cell is null."""
    cells = per_distinct(_raw(table, column), _tidy)
    if required:
        table.refuse(cells.is_null(), column, "is empty")
    return cells


def classes(cells: pl.Series) -> pl.Series:
    """A library that meets one missing label writes all the others as 1.0 and 0.0."""
    return cells.str.replace(r"^([+-]?\d+)\.0$", "${1}")


def encode(
    table: Table, *columns: str, required: bool = False, as_classes: bool = False
) -> tuple[tuple[str, ...], list[NDArray[np.int32]]]:
    """The sorted `texts` of all the columns, and each column as indexes into them, with -1 for an empty cell."""
    raws = [_raw(table, column).cast(pl.String) for column in columns]
    spellings = pl.concat([raw.unique() for raw in raws]).drop_nulls().unique()
    tidy = classes(_tidy(spellings)) if as_classes else _tidy(spellings)
    names = tidy.drop_nulls().unique().sort()
    meaning = np.append(_indexes(tidy, names), np.int32(-1))
    codes = [meaning[_indexes(raw, spellings)] for raw in raws]
    for column, code in zip(columns, codes, strict=True):
        table.refuse(pl.Series((code < 0) & required), column, "is empty")
    _note_lookalikes(table, names, columns)
    return tuple(names), codes


def _note_lookalikes(table: Table, names: pl.Series, columns: tuple[str, ...]) -> None:
    bare = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
    if len(alike := names.filter(bare.is_duplicated())):
        table.note(f"kept apart {listing(alike)} in {listing(columns)}, although they look alike")


def _indexes(cells: pl.Series, names: pl.Series) -> NDArray[np.int32]:
    return cells.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _raw(table: Table, column: str) -> pl.Series:
    raw = table[column]
    if raw.dtype.is_nested() or raw.dtype in (pl.Binary, pl.Duration):
        table.refuse(raw.is_not_null(), column, f"holds {raw.dtype.base_type()} values, where text is needed")
        return pl.repeat(None, len(raw), dtype=pl.String, eager=True)
    return raw.fill_nan(None) if raw.dtype.is_float() else raw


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
    return text.str.normalize("NFC").str.replace_all(ESCAPED_FORMULA, "${1}${2}").replace("", None)
