"""Opens a table of any size within bounded time and memory."""

from pathlib import Path

import numpy as np
import polars as pl

from fleetwhy_runtime import tables
from fleetwhy_runtime.tables import Table
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project

MOST_CSV_BYTES = 200 << 20
MOST_ROWS, MOST_CELLS = 20_000_000, 200_000_000
KEPT_ROWS, KEPT_CELLS = 300_000, 6_000_000


def open_sample(path: Path, expected: list[str], project: Project) -> tuple[Table, int]:
    """The rows that are kept, and how many the file has."""
    whole = _open(path, expected, project)
    most, keep = min(KEPT_ROWS, KEPT_CELLS // max(len(whole.headers), 1)), np.ones(len(whole), np.bool_)
    if len(whole) > most:
        keep[:] = False
        keep[np.random.default_rng(0).choice(len(whole), most, replace=False)] = True
        whole.note(f"took a random {most:,} of the {len(whole):,} rows, to bound time and memory")
    return whole.where(pl.Series(keep)), len(whole)


def _open(path: Path, expected: list[str], project: Project) -> Table:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    if path.suffix.lower() != ".parquet" and path.stat().st_size > MOST_CSV_BYTES:
        raise InputError(f"{path}: larger than the limit of {MOST_CSV_BYTES >> 20} MiB for CSV; save it as Parquet")
    table = tables.open_data(path, expected, project, [])
    if not len(table):
        raise InputError(f"{path}: the file is empty below its header: it has no rows")
    if len(table) > MOST_ROWS or len(table) * len(table.headers) > MOST_CELLS:
        raise InputError(f"{path}: more than the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells; give a sample")
    return table
