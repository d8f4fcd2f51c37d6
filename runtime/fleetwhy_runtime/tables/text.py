"""Ids, attributes and classes, which are text whatever they look like."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy_runtime.formulas import ESCAPED_FORMULA
from fleetwhy_runtime.tables.raw import array_of
from fleetwhy_runtime.tables.table import Table
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quotes

Codes = NDArray[np.signedinteger[Any]]
"""As narrow as their number allows, so they have to be widened before any arithmetic."""

_SMALL = 127
"""Whole numbers up to this, as classes mostly are, serve as their own codes."""
_EARLY = 10_000

NO_CLASS = r"(?i)^(#?n/?a|<na>|nan|null|\\N)$"
"""What R and databases write for a missing class. A dash or "none" may well be a class."""


def texts(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Without the space around them, and with one spelling of each accent and of a space. An empty cell is null."""
    cells = per_distinct(_raw(table, column), tidy)
    if required:
        table.refuse(cells.is_null(), column, "is empty")
    return cells


def classes(cells: pl.Series) -> pl.Series:
    """A library that meets one missing label writes all the others as 1.0 and 0.0."""
    return cells.str.replace(r"^([+-]?\d+)\.0$", "${1}")


def encode(
    table: Table, *columns: str, required: bool = False, as_classes: bool = False, most: int | None = None
) -> tuple[tuple[str, ...], list[Codes]]:
    """The sorted `texts` of all the columns, and each column as indexes into them, with -1 for an empty cell."""
    spellings, indexes = zip(*(spellings_of(table, column) for column in columns), strict=True)
    for column, each in zip(columns, spellings, strict=True):
        if most and each.count() > most:
            raise InputError(f"{table.path}: {each.count():,} {column}s are more than the limit of {most:,}")
    tidied = [classes(tidy(each)) if as_classes else tidy(each) for each in spellings]
    names = pl.concat(tidied).drop_nulls().unique().sort()
    meanings = [_codes(each.extend_constant(None, 1).cast(pl.Enum(names)).to_physical()) for each in tidied]
    codes = [meaning[index] for meaning, index in zip(meanings, indexes, strict=True)]
    for column, code in zip(columns, codes, strict=True) if required else ():
        if code.min(initial=0) < 0:
            table.refuse(pl.Series(code < 0), column, "is empty")
    _note_lookalikes(table, names, columns)
    return tuple(names), codes


def _note_lookalikes(table: Table, names: pl.Series, columns: tuple[str, ...]) -> None:
    bare = names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s|\.$", "")
    if len(alike := names.filter(bare.is_duplicated())):
        table.note(f"kept apart {quotes(alike)} in {quotes(columns)}, although they look alike")


def spellings_of(table: Table, column: str) -> tuple[pl.Series, Codes]:
    """The distinct cells as text, perhaps with nulls between, and each cell as an index into them; -1 if empty."""
    cells = _raw(table, column)
    if cells.dtype.is_integer() and cells.is_between(0, _SMALL).all():
        codes = _codes(cells)
        return _used(pl.int_range(int(codes.max(initial=0)) + 1, eager=True).cast(pl.String), codes)
    if cells.dtype.is_integer() or cells.dtype.is_float():  # spelling every number would take several times as long
        distinct = cells.unique().drop_nulls().replace(0, 0).sort()  # -0.0 is 0.0
        places = pl.when(pl.first().is_not_null()).then(pl.lit(distinct).search_sorted(pl.first()))
        return distinct.cast(pl.String), _codes(cells.to_frame().select(places).to_series())
    if not isinstance(cells.dtype, pl.Categorical):
        cells = cells.cast(pl.String).cast(pl.Categorical)
    return _used(cast(pl.Categorical, cells.dtype).categories.to_series(), _codes(cells.to_physical()))


def _used(spellings: pl.Series, codes: Codes) -> tuple[pl.Series, Codes]:
    return spellings.set(pl.Series(~occurring(codes, len(spellings))), None), codes


def occurring(codes: Codes, size: int) -> NDArray[np.bool_]:
    """For each code below `size`, whether it occurs. Mostly the first rows have them all."""
    occurs = np.zeros(size + 1, np.bool_)
    for part in (codes[:_EARLY], codes[_EARLY:]):
        if not occurs[:-1].all():
            occurs[part] = True
    return occurs[:-1]


def _codes(places: pl.Series) -> Codes:
    signed = places.cast(pl.Int32).fill_null(-1) if places.has_nulls() else places
    return array_of(signed, np.min_scalar_type(-1 - int(cast(int, places.max() or 0))))


def _raw(table: Table, column: str) -> pl.Series:
    raw = table.stored(column)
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


def tidy(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String).str.replace_all(r"^[\s\x00\x{feff}\x{200b}]+|[\s\x00\x{200b}]+$", "")
    text = text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    return text.str.replace_all(ESCAPED_FORMULA, "${1}${2}").replace("", None)
