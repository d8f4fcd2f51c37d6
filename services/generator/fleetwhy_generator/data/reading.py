"""A user's table as a Dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

from fleetwhy_generator.data.dataset import Array, Column, Dataset
from fleetwhy_generator.data.opening import open_sample
from fleetwhy_generator.data.target import labels_of, read_target
from fleetwhy_runtime import tables
from fleetwhy_runtime.tables import Table, dates
from fleetwhy_runtime.tables.text import NO_CLASS
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import DateOrder, Project
from fleetwhy_schemas.ranking import Request
from fleetwhy_schemas.typed_names import match, quote, suggestion

FEWEST_ROWS = 10
MOST_CATEGORIES = 256
_MOST_NUMBERED_CATEGORIES = 10


@dataclass(frozen=True)
class Source:
    """Where a Dataset came from, and what was done on the way."""

    file: str
    target: str
    time: str | None
    rows: int
    notices: list[str]


def read_dataset(path: Path, request: Request, project: Project) -> tuple[Dataset, Source]:
    whole, rows = open_sample(path, [request.target], project)
    target, time = _header(whole, request.target), _header(whole, request.time) if request.time else None
    if target == time:
        raise InputError(f"{path}: {quote(target)} cannot be both the target and the time")
    ignored = {target, time, *(_header(whole, name) for name in request.ignore)}
    table, answers, classes = read_target(whole, target)
    if len(table) < FEWEST_ROWS:
        raise InputError(f"{path}: {wording.count(len(table), 'row')} with a target; at least {FEWEST_ROWS} are needed")
    names = [name for name in table.headers if name not in ignored]
    times = _times(table, time) if time else None
    for name in [name for name in names if _holds_dates(table, name)]:
        names.remove(name)
        if time is None and not tables.texts(table, name).has_nulls():
            times = _order_of_dates(table, name)
            time = None if times is None else name
        else:
            table.note(f"left out {quote(name)}, which holds dates")
    inputs = [found for name in names if (found := _input(table, name))]
    if not inputs:
        raise InputError(f"{path}: there is no column to learn from beside the target {quote(target)}")
    order = slice(None) if times is None else np.argsort(times, kind="stable")
    columns, cells = zip(*inputs, strict=True)
    lines, times = table.lines.to_numpy()[order], None if times is None else times[order]
    labels = labels_of(table, target, classes)
    data = Dataset(columns, np.column_stack(cells)[order], answers[order], classes, labels, lines, times)
    notices = [notice.removeprefix(f"{path.name}: ") for notice in table.notices]
    return data, Source(path.name, target, time, rows, notices)


def read_inputs(path: Path, columns: Sequence[Column], project: Project) -> dict[int, Array]:
    """Those of the columns that another file has too, by their place. A new category is -1."""
    table, _ = open_sample(path, [column.name for column in columns], project)
    found = {}
    for place, column in enumerate(columns):
        if (header := column.name if column.name in table else match(column.name, table.headers)) is None:
            continue
        if column.categories is None:
            found[place] = _floats(tables.numbers(table, header))
        else:
            cells = _categories(table, header)
            found[place] = np.where(cells.is_null(), np.nan, np.nan_to_num(_codes(cells, column.categories), nan=-1))
    if not found:
        raise InputError(f"{path}: has none of the inputs, such as {quote(columns[0].name)}")
    return found


def _header(table: Table, name: str) -> str:
    if (header := match(name, table.headers)) is None:
        raise InputError(f"{table.path}: there is no column {quote(name)}{suggestion(name, table.headers)}")
    return header


def _holds_dates(table: Table, name: str) -> bool:
    if table.dtype(name) != pl.String:
        return table.dtype(name) in (pl.Datetime, pl.Date)
    cells = table[name].drop_nulls().head(20).str.strip_chars()
    if cells.is_empty() or not cells.str.contains(r"\d{4}.*[-/.: ]|[-/.: ].*\d{4}|\d:\d|\d/\d+/\d").any():
        return False
    if cells.cast(pl.Float64, strict=False).count():
        return False
    return 2 * int(dates.split(cells)["c"].count()) > len(cells)


def _times(table: Table, name: str) -> Array:
    """Any numbers will do, such as those of batches."""
    if not _holds_dates(table, name):
        values, text = tables.parse_numbers(replace(table, notices=[]), name)
        if tables.holds_numbers(values, text):
            table.refuse(values.is_null(), name, "{value} is neither a time nor a number")
            return values.to_numpy()
    return tables.times(table, name)[0].to_numpy()


def _order_of_dates(table: Table, name: str) -> Array | None:
    """Nobody named this column, so that day and month are open stops nothing. The order of the rows may settle it."""
    try:
        readings = [tables.times(table, name)[0].to_numpy()]
    except InputError:
        readings = []
        for order in get_args(DateOrder):
            with suppress(InputError):
                trial = replace(table, project=table.project.model_copy(update={"date_order": order}))
                readings.append(tables.times(trial, name)[0].to_numpy())
        if not readings:
            raise
        readings = [each for each in readings if (np.diff(each) >= 0).all()]
    if not readings:
        table.note(f"left out {quote(name)}, whose dates are ambiguous; set `date_order` to validate in time order")
        return None
    table.note(f"took {quote(name)} as the time, since it holds dates")
    return readings[0]


def _input(table: Table, name: str) -> tuple[Column, Array] | None:
    trying = replace(table, notices=[])
    values, text = tables.parse_numbers(trying, name)
    # Words among measurements are mistakes. Common words among a few numbers, as in "2, 4, more", are categories.
    measured = values.n_unique() > _MOST_NUMBERED_CATEGORIES and values.count() > text.count() / 4
    if measured or text.count() <= 0.05 * values.count():
        table.refuse(text.is_not_null(), name, "{value} is not a number, as others in this column are")
        table.notices.extend(trying.notices)
        return Column(name), _floats(values)
    cells = _categories(table, name)
    counts = cells.drop_nulls().rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    if counts.height > max(FEWEST_ROWS, 0.8 * cells.count()):
        table.note(f"left out {quote(name)}, whose text is different in nearly every row")
        return None
    categories = tuple(counts["cell"].head(MOST_CATEGORIES))
    return Column(name, categories), _codes(cells, categories)


def _categories(table: Table, name: str) -> pl.Series:
    cells = tables.texts(table, name)
    return pl.select(pl.when(~cells.str.contains(NO_CLASS)).then(cells)).to_series()


def _codes(cells: pl.Series, categories: tuple[str, ...]) -> Array:
    return _floats(cells.cast(pl.Enum(categories), strict=False).to_physical())


def _floats(values: pl.Series) -> Array:
    return values.cast(pl.Float32).to_numpy()
