"""A CSV file as cells of text, each with the line on which an editor shows it."""

import csv
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fleetwhy_runtime.files import open_text
from fleetwhy_runtime.tables.csv_body import Body
from fleetwhy_runtime.tables.raw import RawFile, check_size
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import fold, quote

MOST_BYTES = 16 << 30
_HEAD_LINES = 50
_HEAD_CHARACTERS = 1 << 18


class _Header(NamedTuple):
    names: list[str]
    separator: str
    above: list[str]
    end: int
    """The number of its last line."""


def read_csv(path: Path, expected: Collection[str], code_page: str | None) -> RawFile:
    """Read the table whose header holds the most of the `expected` names."""
    with open_text(path, MOST_BYTES, code_page or "1252") as text:
        head = text.read(_HEAD_CHARACTERS)
        if not head.strip():
            raise InputError(f"{path}: the file is empty")
        if head.startswith(("PK\x03\x04", "PAR1")) or head[:200].count("\0") > 20:
            raise InputError(f"{path}: not a CSV file in UTF-8, but a workbook, an archive or other binary data")
        header = _find_header(path, head, {fold(name) for name in expected})
        check_size(path, columns=len(header.names))
        body, word = Body(path, text, header.names, header.separator, header.end), _accented_word(head)
        for block in body.blocks("".join(head.split("\n", header.end)[header.end :])):
            body.add(block)
            word = word or _accented_word(block)
    remarks = []
    if title := [line for line in header.above if line.strip(f" \t{header.separator}")]:
        remarks.append(f"skipped {wording.count(len(title), 'line')} above the header, starting {quote(title[0])}")
    if word and not code_page and text.encoding.startswith("cp"):
        remarks.append(f"read as Windows-1252; if {quote(word)} is misspelt, set `code_page` in project.yaml")
    if short := body.short:
        rows = wording.count(len(short), "short row")
        remarks.append(f"took the cells missing from {rows} as empty (row {short[0]})")
    dtypes: list[pl.DataType] = [pl.String()] * len(body.names)
    return RawFile(body.names, dtypes, body.store.column, body.lines, header.separator, remarks)


def _accented_word(text: str) -> str | None:
    found = None if text.isascii() else re.search(r"[A-Za-z]{0,20}[^\0-\x7f][\w\x80-\uffff]*", text)
    return found[0] if found else None


def _find_header(path: Path, head: str, expected: set[str]) -> _Header:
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
            header = _Header(cells, separator, lines[:start], start + reader.line_num)
            candidates.append(((known, words, -start), header))
    score, header = max(candidates, key=lambda candidate: candidate[0], default=((0, 0, 0), _Header([], ",", [], 0)))
    if not score[1]:
        raise InputError(f"{path}: no header with the names of the columns in the first {_HEAD_LINES} lines")
    return header
