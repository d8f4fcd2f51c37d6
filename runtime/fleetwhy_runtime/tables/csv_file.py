"""A CSV file as cells of text, each with the line on which an editor shows it."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import polars as pl

from fleetwhy_runtime.files import read_text
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import fold, quote

MOST_BYTES = 1 << 30
MOST_COLUMNS = 2_000
_HEAD_LINES = 50
_HEAD_CHARACTERS = 1 << 18


@dataclass
class CsvFile:
    headers: list[str]
    separator: str
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    lines: pl.Series = field(default_factory=pl.Series)
    remarks: list[str] = field(default_factory=list)


def read_csv(path: Path, expected: Collection[str]) -> CsvFile:
    """Read the table whose header holds the most of the `expected` names."""
    text = read_text(path, MOST_BYTES)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    if text.startswith(("PK\x03\x04", "PAR1")) or text[:200].count("\0") > 20:
        raise InputError(f"{path}: not a CSV file in UTF-8, but a workbook, an archive or other binary data")
    file, above, skipped = _find_header(path, text[:_HEAD_CHARACTERS], {fold(name) for name in expected})
    check_width(path, len(file.headers))
    if title := [line for line in above if line.strip(f" \t{file.separator}")]:
        file.remarks.append(f"skipped {wording.count(len(title), 'line')} above the header, starting {quote(title[0])}")
    body = "".join(text.split("\n", skipped)[skipped:]).rstrip("\n").encode()
    del text
    if not _read_regular(file, body, skipped):
        _read_irregular(file, path, body.decode(), skipped)
    has_text = pl.all().str.contains(r"\S").fill_null(False)
    if not file.cells[:, :1].select(has_text).to_series().all():
        filled = file.cells.select(pl.any_horizontal(has_text)).to_series()
        file.cells, file.lines = file.cells.filter(filled), file.lines.filter(filled)
    return file


def check_width(path: Path, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{path}: {columns:,} columns are more than the limit of {MOST_COLUMNS:,}")


def _find_header(path: Path, head: str, expected: set[str]) -> tuple[CsvFile, list[str], int]:
    """The header, the lines above it, and the number of lines up to its end."""
    lines = head.split("\n")[:_HEAD_LINES]
    candidates = []
    for separator in ",;\t|":
        for start in range(len(lines)):
            reader = csv.reader((line + "\n" for line in lines[start:]), delimiter=separator, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            known = len(expected & {fold(cell) for cell in cells})
            words = sum(bool(re.match(r"[^\w]*[^\W\d]", cell)) for cell in cells)
            candidates.append(((known, words, -start), CsvFile(cells, separator), start + reader.line_num))
    score, file, end = max(candidates, key=lambda candidate: candidate[0], default=((0, 0, 0), CsvFile([], ","), 0))
    if not score[1]:
        raise InputError(f"{path}: no header with the names of the columns in the first {_HEAD_LINES} lines")
    return file, lines[: -score[2]], end


def _parse(data: bytes, width: int, separator: str) -> pl.DataFrame:
    schema = {str(index): pl.String() for index in range(width)}
    return pl.read_csv(data, has_header=False, separator=separator, schema=schema, raise_if_empty=False)


def _read_regular(file: CsvFile, body: bytes, skipped: int) -> bool:
    """Read a body in which every line is one full row, as nearly all large files are."""
    rows, width, separator = body.count(b"\n") + 1, len(file.headers), file.separator.encode()
    if body.count(separator) != rows * (width - 1) or separator + b' "' in body:
        return False
    try:
        file.cells = _parse(body, width, file.separator)
    except pl.exceptions.PolarsError:
        return False
    file.lines = pl.int_range(skipped + 1, skipped + 1 + rows, eager=True)
    return file.cells.height == rows


def _read_irregular(file: CsvFile, path: Path, body: str, skipped: int) -> None:
    """Even out the rows first: polars neither tells short rows from empty cells, nor says where a row is wrong."""
    first = [cells for _, cells in islice(_records(file, path, body, skipped), _HEAD_LINES)]
    # R writes the names of the rows without a header of their own.
    numbered = all(len(cells) == len(file.headers) + 1 and cells[0].isdigit() for cells in first)
    if numbered and len({cells[0] for cells in first}) == len(first) and any(cells[-1] for cells in first):
        file.headers.insert(0, "")
    width, even, lines, short = len(file.headers), io.StringIO(), [], []
    writer = csv.writer(even, lineterminator="\n")
    for line, cells in _records(file, path, body, skipped):
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, row {line}: {len(cells)} cells under {width} headers; "
                f"a value that holds {file.separator!r} needs quotes around it"
            )
        if len(cells) < width and any(file.headers[len(cells) :]):
            short.append(line)
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        lines.append(line)
    if short:
        file.remarks.append(
            f"took the cells missing from {wording.count(len(short), 'short row')} as empty (row {short[0]})"
        )
    file.cells, file.lines = _parse(even.getvalue().encode(), width, ","), pl.Series(lines, dtype=pl.Int64)


def _records(file: CsvFile, path: Path, body: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    # The line added at the end is swallowed only by a quote that never closes.
    lines = (found[0] for found in re.finditer(r".*\n", body + "\n\n"))
    reader = csv.reader(lines, delimiter=file.separator, skipinitialspace=True)
    line, last = skipped + 1, body.count("\n") + 2
    try:
        for cells in reader:
            if cells and reader.line_num == last:
                raise csv.Error
            if any(cells) and not "".join(cells).isspace():
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise InputError(f"{path}, row {line}: a quote is never closed, or a cell is far too long") from None
