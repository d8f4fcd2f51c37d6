"""Takes a table in by rows and gives it out by columns, without holding a large one in memory."""

import os
import tempfile
import weakref
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import IO

import polars as pl

from fleetwhy_schemas.errors import InputError

_HELD_CELLS = 10_000_000


class ColumnStore:
    def __init__(self, path: Path) -> None:
        self._path, self._cells = path, 0
        self._pieces: dict[int, list[pl.Series | tuple[int, int]]] = defaultdict(list)

    def add(self, rows: pl.DataFrame) -> None:
        self._cells += rows.height * rows.width
        for index, cells in enumerate(rows):
            self._pieces[index].append(cells if self._cells <= _HELD_CELLS else self._put_away(cells))

    def column(self, index: int) -> pl.Series:
        return pl.concat([self._fetch(*each) if isinstance(each, tuple) else each for each in self._pieces[index]])

    @cached_property
    def _file(self) -> IO[bytes]:
        """It has no name, so nothing of the user's stays behind, however the process ends."""
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives as long as the store
        weakref.finalize(self, file.close)
        return file

    def _put_away(self, cells: pl.Series) -> tuple[int, int]:
        """Gives the place and the size of the piece in the file."""
        # The oldest layout has the text in one run, which is checked in a third of the time when it comes back.
        piece = cells.rechunk().to_frame().write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
        try:
            place, rest = self._file.seek(0, os.SEEK_END), memoryview(piece)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise InputError(
                f"{self._path}: a CSV file this large needs room in the folder for temporary files: {error.strerror}; "
                "set TMPDIR to another, or save the table as Parquet"
            ) from None
        return place, len(piece)

    def _fetch(self, place: int, size: int) -> pl.Series:
        self._file.seek(place)
        return pl.read_ipc_stream(self._file.read(size)).to_series()
