"""One file of an export: its columns under our names, and messages that point at its cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from fleetwhy_runtime.formulas import ESCAPED_FORMULA
from fleetwhy_runtime.project_file import ProjectFile
from fleetwhy_runtime.tables.csv_file import read_csv
from fleetwhy_runtime.tables.parquet_file import read_parquet
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import TABLE_COLUMNS, DecimalMark, Project
from fleetwhy_schemas.typed_names import match, quote, quotes, suggestion

_ROW_NAMES = re.compile(r"|unnamed: \d+|__index_level_\d+__", re.IGNORECASE)
_STYLES = (str.upper, str.title, str.capitalize)


@dataclass(frozen=True)
class Table:
    path: Path
    kind: str
    project: Project
    headers: dict[str, str]
    """The file's header for each column, by the name that we use."""
    load: Callable[[str], pl.Series]
    """Gives the cells under a header, like `RawFile.load`."""
    forget: Callable[[], None]
    """Lets go of the column that was loaded last."""
    dtypes: dict[str, pl.DataType]
    numbering: pl.Series | range
    notices: list[str]
    separator: str | None = None
    decimal_marks: dict[str, set[DecimalMark]] = field(default_factory=dict)
    """What each column shows about the decimal mark, as far as that was needed."""

    def __len__(self) -> int:
        return len(self.numbering)

    def __contains__(self, column: str) -> bool:
        return column in self.headers

    def __getitem__(self, column: str) -> pl.Series:
        """The raw cells; those of an optional column that the file lacks are empty."""
        cells = self.stored(column)
        return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells

    def stored(self, column: str) -> pl.Series:
        """The same, but text that the file holds as codes stays so."""
        if column not in self:
            return pl.repeat(None, len(self), dtype=pl.String, eager=True)
        return self.load(self.headers[column])

    def dtype(self, column: str) -> pl.DataType:
        return self.dtypes[self.headers[column]]

    @property
    def lines(self) -> pl.Series:
        """The number by which the user finds each row."""
        return pl.Series(self.numbering, dtype=pl.UInt32)

    @property
    def others(self) -> list[str]:
        """The columns that have no fixed meaning in this kind of table, sorted."""
        return sorted(set(self.headers) - set(TABLE_COLUMNS.get(self.kind, ())))

    def where(self, keep: pl.Series) -> "Table":
        if keep.all():
            return self
        return replace(self, load=lambda header: self.load(header).filter(keep), numbering=self.lines.filter(keep))

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self:
                raise InputError(
                    f"{self.path}: no column {column!r} among {quotes(self.headers.values(), 12)}; if it has "
                    f"another header, add `columns: {{{self.kind}: {{{column}: YOUR_HEADER}}}}` to project.yaml"
                )

    def refuse(self, rows: pl.Series, column: str, cause: str) -> None:
        """Raise for the first of these rows, if there is any. In `cause`, `{value}` stands for the cell."""
        if rows.any():
            more = f" (and {wording.count(int(rows.sum()) - 1, 'more row')})" if rows.sum() > 1 else ""
            first = rows.arg_true()[0]
            cell = self[column].slice(first, 1)
            shown = (cell.cast(pl.String) if cell.dtype in (pl.Datetime, pl.Date) else cell).to_list()[0]
            cause = cause.replace("{value}", quote("" if shown is None else shown))
            if shown is None and self.separator:  # its other cells show whether it is a row of totals, or of units
                cells = [self.load(header)[first] for header in self.dtypes if header in self.headers.values()]
                cause += f" in the row that holds {quotes(filter(None, cells), 3)}"
            header = quote(self.headers.get(column, column))
            raise InputError(f"{self.path}, row {self.numbering[first]}, column {header}: {cause}{more}")

    def note(self, text: str) -> None:
        if (notice := f"{self.path.name}: {text}") not in self.notices:
            self.notices.append(notice)

    def note_rows(self, rows: pl.Series, text: str) -> None:
        """Count these rows and name the first, if there is any. In `text`, `{rows}` stands for the count."""
        if rows.any():
            count = wording.count(int(rows.sum()), "row")
            self.note(f"{text.replace('{rows}', count)} (first: row {self.numbering[rows.arg_true()[0]]})")


def open_table(path: Path, kind: str, settings: ProjectFile, notices: list[str]) -> Table:
    """Open a CSV or Parquet file as one of the tables of an export. Notices are appended to `notices`."""
    own: dict[str, str] = getattr(settings.project.columns, kind)
    table = open_data(path, [*TABLE_COLUMNS[kind], *own.values()], settings.project, notices)
    return replace(table, kind=kind, headers=_name_columns(path, kind, list(table.headers), settings))


def open_data(path: Path, expected: Collection[str], project: Project, notices: list[str]) -> Table:
    """Open any table, with its columns in file order under their own headers. `expected` helps to find those."""
    file = read_parquet(path) if path.suffix.lower() == ".parquet" else read_csv(path, expected, project.code_page)
    found = [unicodedata.normalize("NFC", " ".join(header.split())) for header in file.headers]
    found = [re.sub(ESCAPED_FORMULA, r"\1\2", header) for header in found]
    named = [header for header in found if not _ROW_NAMES.fullmatch(header)]
    if twice := [header for header, count in Counter(named).items() if count > 1]:
        raise InputError(f"{path}, column {quote(twice[0])}: two columns have this header")
    headers, dtypes = {header: header for header in named}, dict(zip(found, file.dtypes, strict=True))
    latest: dict[str, pl.Series] = {}

    def load(header: str) -> pl.Series:
        """A column is looked at several times in a row. It is let go before the next comes, which gets its memory."""
        if header not in latest:
            latest.clear()
            latest[header] = file.load(found.index(header))
        return latest[header]

    table = Table(path, "", project, headers, load, latest.clear, dtypes, file.lines, notices, file.separator)
    for remark in file.remarks:
        table.note(remark)
    for index, header in enumerate(found):
        if _ROW_NAMES.fullmatch(header) and file.load(index).null_count() < len(table):
            table.note(f"ignored column {index + 1}, which has no name")
    return table


def _name_columns(path: Path, kind: str, found: list[str], settings: ProjectFile) -> dict[str, str]:
    own: dict[str, str] = getattr(settings.project.columns, kind)
    headers: dict[str, str] = {}
    for column, wanted in own.items():
        if (header := match(wanted, found)) is None or header in headers.values():
            cause = f"{path.name} has no column {quote(wanted)}{suggestion(wanted, found)}"
            raise settings.error(("columns", kind, column), f"{quote(wanted)} is used twice" if header else cause)
        headers[column] = header
    rest = [header for header in found if header not in headers.values()]
    for column in TABLE_COLUMNS[kind]:
        if column not in headers and (header := match(column, rest)):
            headers[column] = header
            rest.remove(header)
    # Where even our own names are in capitals, as all the others are, capitals are the file's style and not names.
    styled = not own and any(all(style(each) == each for each in found) for style in _STYLES)
    lower = styled and len({header.lower() for header in found}) == len(found)
    for header in rest:
        name = header.lower() if lower else header
        headers[f"{name} (unmapped)" if name in headers else name] = header
    return headers
