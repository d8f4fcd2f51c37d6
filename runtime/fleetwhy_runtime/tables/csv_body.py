"""The rows below the header of a CSV file, taken in a block of whole lines at a time."""

import csv
import io
from array import array
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from fleetwhy_runtime.tables.column_store import ColumnStore
from fleetwhy_runtime.tables.raw import check_size
from fleetwhy_schemas.errors import InputError

LONGEST_LINE = 1 << 24
_BLOCK_CHARACTERS = 1 << 23
_TELLING_ROWS = 50


class Body:
    def __init__(self, path: Path, text: TextIO, names: list[str], separator: str, lines_read: int) -> None:
        self._path, self._text, self._separator, self._line = path, text, separator, lines_read
        self.names, self.store, self.lines = names, ColumnStore(path), pl.Series(dtype=pl.UInt32)
        self.short = array("Q")
        """The lines that have too few cells."""

    def blocks(self, start: str) -> Iterator[str]:
        for part in chain([start], iter(partial(self._text.read, _BLOCK_CHARACTERS), "")):
            yield part + self._rest_of_line()

    def add(self, block: str) -> None:
        cells, lines = self._read_regular(block) or self._read_irregular(block)
        has_text = pl.all().str.contains(r"\S").fill_null(False)
        if not cells[:, :1].select(has_text).to_series().all():
            filled = cells.select(pl.any_horizontal(has_text)).to_series()
            cells, lines = cells.filter(filled), lines.filter(filled)
        check_size(self._path, rows=len(self.lines.append(lines)))
        self.store.add(cells)

    def _rest_of_line(self) -> str:
        if len(rest := self._text.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise InputError(f"{self._path}: a line is longer than the limit of {LONGEST_LINE:,} characters")
        return rest

    def _read_regular(self, block: str) -> tuple[pl.DataFrame, pl.Series] | None:
        """A block in which every line is one full row, as in nearly all large files."""
        data = block.encode()
        characters = np.frombuffer(data, np.uint8)
        rows = int(np.count_nonzero(characters == ord("\n"))) + (not block.endswith("\n"))
        separators = characters == ord(self._separator)
        if '"' in block:
            quoted = np.logical_xor.accumulate(characters == ord('"'))
            if quoted[-1] or f'{self._separator} "' in block:
                return None
            separators &= ~quoted
        if np.count_nonzero(separators) != rows * (len(self.names) - 1):
            return None
        try:
            cells = _parse(data, len(self.names), self._separator)
        except pl.exceptions.PolarsError:
            return None
        if cells.height != rows:
            return None
        self._line += rows
        return cells, pl.int_range(self._line - rows + 1, self._line + 1, dtype=pl.UInt32, eager=True)

    def _read_irregular(self, block: str) -> tuple[pl.DataFrame, pl.Series]:
        """Even out the rows first: polars neither tells short rows from empty cells, nor says where a row is wrong."""
        records = self._records(block)
        first = list(islice(records, _TELLING_ROWS))
        if self.lines.is_empty() and _are_numbered([cells for _, cells in first], len(self.names)):
            self.names.insert(0, "")
        width, even, lines = len(self.names), io.StringIO(), []
        writer = csv.writer(even, lineterminator="\n")
        for line, cells in chain(first, records):
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{self._path}, row {line}: {len(cells)} cells under {width} headers; "
                    f"a value that holds {self._separator!r} needs quotes around it"
                )
            if len(cells) < width and any(self.names[len(cells) :]):
                self.short.append(line)
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            lines.append(line)
        return _parse(even.getvalue().encode(), width, ","), pl.Series(lines, dtype=pl.UInt32)

    def _records(self, block: str) -> Iterator[tuple[int, list[str]]]:
        """A quote that is open at the block's end takes further lines."""
        own, before = io.StringIO(block).readlines(), self._line
        lines = chain(own, self._further_lines())
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            while reader.line_num < len(own):
                cells = next(reader)
                if any(cells) and not "".join(cells).isspace():
                    yield self._line + 1, cells
                self._line = before + reader.line_num
        except csv.Error:
            place = f"{self._path}, row {self._line + 1}"
            raise InputError(f"{place}: a quote is never closed, or a cell is far too long") from None

    def _further_lines(self) -> Iterator[str]:
        yield from iter(self._rest_of_line, "")
        raise csv.Error


def _are_numbered(rows: list[list[str]], width: int) -> bool:
    """R writes the names of the rows without a header of their own."""
    numbered = all(len(cells) == width + 1 and cells[0].isdigit() for cells in rows)
    return numbered and len({cells[0] for cells in rows}) == len(rows) and any(cells[-1] for cells in rows)


def _parse(data: bytes, width: int, separator: str) -> pl.DataFrame:
    schema = {str(index): pl.String() for index in range(width)}
    marked = BOM_UTF8 + data  # polars would take rows that start with "x^" for compressed data
    return pl.read_csv(marked, has_header=False, separator=separator, schema=schema, raise_if_empty=False)
