"""A Parquet file as columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fleetwhy_runtime.tables.raw import RawFile, check_size
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quote

_WIDE, _CELLS_AT_ONCE = 50, 20_000_000
_PEEK = 20_000
_YEAR_10000 = 253_402_300_800


def read_parquet(path: Path) -> RawFile:
    """A scan parses the file's index of all columns once, but each query on it still takes a look at them all.

    That outweighs the reading where the columns are many and the rows few, so such a file is read in one query.
    """
    scan = pl.scan_parquet(path, glob=False)
    with _blaming(path):
        schema = scan.collect_schema()
        dtypes = schema.dtypes()
        check_size(path, columns=len(dtypes))
        rows = int(scan.select(pl.len()).collect().item())
        check_size(path, rows=rows)
        plain = [index for index, dtype in enumerate(dtypes) if dtype.is_numeric() or dtype == pl.String]
        few = plain if len(plain) >= _WIDE and rows * len(plain) <= _CELLS_AT_ONCE else []
        held = dict(zip(few, scan.select(pl.nth(few)).collect(), strict=True))

    def load(index: int) -> pl.Series:
        if index in held:
            return held[index]
        column = scan.select(pl.nth(index))
        with _blaming(path):
            # Text that repeats is stored as codes, and spelling it out would take ten times as long.
            if dtypes[index] == pl.String and 2 * column.head(_PEEK).collect().n_unique() < min(rows, _PEEK):
                column = column.cast(pl.Categorical)
            return _checked(path, column.collect().to_series())

    return RawFile(schema.names(), dtypes, load, range(1, rows + 1))


def _checked(path: Path, cells: pl.Series) -> pl.Series:
    """Stored in the wrong unit, times lie so far ahead that polars cannot even print them."""
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_unit != "ns":
        reach = _YEAR_10000 * {"ms": 10**3, "us": 10**6}[cells.dtype.time_unit]
        if (beyond := ~cells.to_physical().is_between(-reach, reach)).any():
            place = f"{path}, row {beyond.arg_true()[0] + 1}, column {quote(cells.name)}"
            raise InputError(f"{place}: the time is thousands of years away; was it stored in the wrong unit?")
    return cells


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {quote(str(error).partition(chr(10))[0])}") from None
