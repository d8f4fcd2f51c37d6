"""Numbers, with either decimal mark. A spelling that could mean two numbers is refused, never guessed."""

import polars as pl

from fleetwhy_runtime.tables.table import Table
from fleetwhy_runtime.tables.text import per_distinct
from fleetwhy_schemas.project import TABLE_COLUMNS, DecimalMark
from fleetwhy_schemas.typed_names import quote, quotes

NO_VALUE = r"(?i)^(-+|—|\?|n/?a|<na>|nan|nat|null|none|\\N|#[A-Z/0]+[!?]?)$"
"""What programs, spreadsheets and people write where they have no value."""

_LARGEST = 1e38  # windows hold float32
_UNUSABLE = f"infinite values, and those beyond ±{_LARGEST:.2g},"
_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_DECIMAL: dict[DecimalMark, str] = {
    "point": r"(?-u)^[+-]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][+-]?\d+)?$",
    "comma": r"(?-u)^[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?([eE][+-]?\d+)?$",
}
_WORDS = {"true": "1", "false": "0", "∞": "inf", "-∞": "-inf"}


def numbers(table: Table, column: str) -> pl.Series:
    """Finite floats, and null where there is no value. Any other text is an error."""
    values, text = parse_numbers(table, column)
    table.refuse(text.is_not_null(), column, "{value} is not a number")
    return values


def has_digits(table: Table, column: str) -> bool:
    """A quick way to tell a column of words from one that may hold numbers."""
    if table.dtype(column) == pl.String:
        return table[column].head(1000).str.contains(r"\d").any() or table[column].unique().str.contains(r"\d").any()
    return table.dtype(column).is_numeric()


def holds_numbers(values: pl.Series, text: pl.Series) -> bool:
    """Whether the result of `parse_numbers` is a column of numbers, some of them mistyped, or one of text."""
    return text.count() <= values.count()


def parse_numbers(table: Table, column: str) -> tuple[pl.Series, pl.Series]:
    """The numbers of a column, and the cells that hold other text."""
    raw = table[column]
    text = pl.repeat(None, len(raw), dtype=pl.Null, eager=True)
    if raw.dtype.is_float():
        values = raw
    elif raw.dtype.is_numeric() or raw.dtype in (pl.Boolean, pl.Null):
        values = raw.cast(pl.Float64)
    elif raw.dtype == pl.String:
        values, text = _parse(table, column, raw)
    else:
        return text.cast(pl.Float64), raw.is_not_null().replace_strict({True: str(raw.dtype), False: None})
    if not (usable := values.is_between(-_LARGEST, _LARGEST, closed="none")).all():
        infinite = ~usable & values.is_not_nan()
        table.note_rows(infinite, f"took {_UNUSABLE} as empty in {{rows}} of column {quote(column)}")
        values = pl.select(pl.when(usable).then(values)).to_series()
    return values, text


def _parse(table: Table, column: str, raw: pl.Series) -> tuple[pl.Series, pl.Series]:
    values = raw.cast(pl.Float64, strict=False)
    plain = values.null_count() == raw.null_count()
    if plain and (_marks(raw.head(1000)) or not raw.str.contains(".", literal=True).any()):
        return values, pl.repeat(None, len(raw), dtype=pl.Null, eager=True)
    cells = per_distinct(raw, _tidy)
    blank = cells.str.contains(NO_VALUE)
    if blank.any():
        named = quotes(raw.filter(blank).unique().sort())
        table.note_rows(blank, f"took {named} as empty in {{rows}} of column {quote(column)}")
    mark = _decimal_mark(table, column, cells)
    values = per_distinct(cells, lambda each: _convert(each, mark))
    return values, pl.select(pl.when(values.is_null() & ~blank).then(raw)).to_series()


def _tidy(cells: pl.Series) -> pl.Series:
    plain = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return plain.str.replace_many(["−", "–", "\u2019"], ["-", "-", "'"]).replace(_WORDS).replace("", None)


def _convert(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    bare = cells.str.replace_all("[, ']" if mark == "point" else "[. ']", "").str.replace(",", ".")
    well_formed = cells.str.contains(_DECIMAL[mark]) | cells.str.contains(r"^[+-]?inf(inity)?$")
    return pl.select(pl.when(well_formed).then(bare.cast(pl.Float64, strict=False))).to_series()


def _marks(cells: pl.Series) -> set[DecimalMark]:
    """The decimal marks that some cell proves, because it is no number with the other."""
    point, comma = (pl.first().str.contains(pattern) for pattern in _DECIMAL.values())
    digits = pl.first().str.contains("[0-9]")
    proofs = cells.to_frame().select(point=(digits & point & ~comma).any(), comma=(digits & comma & ~point).any())
    return {mark for mark in _DECIMAL if proofs[mark].item()}


def _decimal_mark(table: Table, column: str, cells: pl.Series) -> DecimalMark:
    if table.project.decimal:
        return table.project.decimal
    marks, either = _marks(cells.unique()), cells.str.contains(_EITHER)
    if len(marks) == 2:  # the cells in the rarer spelling are then reported as not being numbers
        return max(_DECIMAL, key=lambda mark: cells.str.contains(_DECIMAL[mark]).sum())
    if not marks and either.any():
        marks = _marks_elsewhere(table)
    if len(marks) == 1:
        return marks.pop()
    doubtful = either if table.separator == ";" else either & cells.str.contains(",")
    table.refuse(
        doubtful, column, "{value} is ambiguous; add `decimal: comma` or `decimal: point` to project.yaml to settle it"
    )
    return "point"


def _marks_elsewhere(table: Table) -> set[DecimalMark]:
    """What the other columns of numbers prove. Ids and classes prove nothing: 12.4 may be a version."""
    fixed = {"value", "latency_ms", "score", "cost", "repair_minutes", "downtime_minutes"}
    for column in [*table.others, *fixed.intersection(TABLE_COLUMNS.get(table.kind, ()))]:
        if column not in table.decimal_marks:
            raw = table[column]
            table.decimal_marks[column] = _marks(_tidy(raw.unique())) if raw.dtype == pl.String else set()
    return set().union(*table.decimal_marks.values())
