"""What a table's file gives, whatever its format, and how large it may be."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from fleetwhy_schemas.errors import InputError

MOST_COLUMNS = 2_000
MOST_ROWS = 100_000_000


@dataclass(frozen=True)
class RawFile:
    headers: list[str]
    dtypes: list[pl.DataType]
    load: Callable[[int], pl.Series]
    """Gives the cells of one column, so a large file stays out of memory. Text may come as Categorical."""
    lines: pl.Series | range
    """The number by which the user finds each row."""
    separator: str | None = None
    remarks: list[str] = field(default_factory=list)


def array_of(values: pl.Series, dtype: DTypeLike, out: NDArray[Any] | None = None) -> NDArray[Any]:
    """A copy for numpy, with NaN for null. Polars would make one to cast, and another to join the column's pieces."""
    out = np.empty(len(values), dtype) if out is None else out
    return np.concatenate([piece.to_numpy() for piece in values.get_chunks()], out=out, casting="unsafe")


def distinct_share(cells: pl.Series) -> float:
    """Roughly how many different values there are for each cell."""
    return cast(int, cells.approx_n_unique()) / max(len(cells), 1)


def check_size(path: Path, columns: int = 0, rows: int = 0) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{path}: has more columns than the limit of {MOST_COLUMNS:,}")
    if rows > MOST_ROWS:
        raise InputError(f"{path}: has more rows than the limit of {MOST_ROWS:,}")
