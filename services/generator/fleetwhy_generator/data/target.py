"""The column to predict, as classes or as amounts."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from fleetwhy_generator.data.dataset import Array
from fleetwhy_runtime import tables
from fleetwhy_runtime.tables import Table
from fleetwhy_runtime.tables.text import NO_CLASS
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.summary import MOST_CLASSES
from fleetwhy_schemas.typed_names import fold, quote, suggestion

_MOST_NUMBERED_CLASSES = 20


def read_target(table: Table, name: str) -> tuple[Table, Array, tuple[str, ...]]:
    """The rows that have a target, their targets, and the classes, if these are classes."""
    amounts = _holds_amounts(table, name)
    cells = tables.numbers(table, name) if amounts else tables.texts(table, name)
    known = cells.is_not_null() if amounts else ~cells.str.contains(NO_CLASS).fill_null(True)
    place = f"{table.path}, column {quote(name)}"
    if not known.any():
        raise InputError(f"{place}: the target is empty in every row")
    table.note_rows(~known, "left out {rows} without a target")
    table = table.where(known)
    if amounts:
        values = cells.filter(known).cast(pl.Float64).to_numpy()
        if not np.ptp(values):
            raise InputError(f"{place}: the target has a single value, {values[0]:g}, so there is nothing to learn")
        return table, values, ()
    classes, (codes,) = tables.encode(table, name, as_classes=True)
    if len(classes) == 1:
        raise InputError(f"{place}: the target has a single class, {quote(classes[0])}; at least two are needed")
    if len(classes) > MOST_CLASSES or len(classes) == len(table) > 2:
        raise InputError(
            f"{place}: {len(classes):,} classes in {len(table):,} rows are too many to learn "
            f"(the limit is {MOST_CLASSES}); is this an id?"
        )
    if (positive := table.project.positive_label) is not None and positive.removesuffix(".0") not in classes:
        raise InputError(f"{place}: no row has the `positive_label` {quote(positive)}{suggestion(positive, classes)}")
    return table, codes.astype(np.int64), classes


def labels_of(table: Table, name: str, classes: tuple[str, ...]) -> Array:
    """The classes as the file has them: in the type of a Parquet column, or as a CSV file spells them."""
    if table.dtype(name) == pl.Boolean:
        return np.array([each == "true" for each in classes])
    spellings = set(tables.texts(table, name).unique()) if classes else set()
    spelt = [each if each in spellings else f"{each}.0" for each in classes]
    numbers = classes if table.dtype(name).is_numeric() else spelt if table.separator else []
    if numbers and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", each) for each in numbers):
        return np.array(list(map(int, numbers)), np.int64)
    return np.array(spelt, object)


def _holds_amounts(table: Table, name: str) -> bool:
    project, metrics = table.project, set(map(fold, table.project.metrics))
    if project.predicts:
        return project.predicts == "amounts"
    if project.positive_label is not None or not tables.has_digits(table, name):
        return False
    if metrics & {"mae", "rmse", "r2", "accuracy", "f1"}:
        return not metrics & {"accuracy", "f1"}
    values, text = tables.parse_numbers(replace(table, notices=[]), name)
    kinds = values.drop_nulls().unique()
    if not tables.holds_numbers(values, text) or len(kinds) <= 2:
        return False
    most = _MOST_NUMBERED_CLASSES if (kinds == kinds.round()).all() else _MOST_NUMBERED_CLASSES // 4
    padded = table.dtype(name) == pl.String and table[name].str.contains(r"^0\d+$").any()  # a code, such as 007
    amounts = len(kinds) > (MOST_CLASSES if padded else min(most, values.count() // 2))
    taken, other = ("amounts", "classes") if amounts else ("classes", "amounts")
    table.note(f"took the {len(kinds):,} different targets as {taken}; `predicts: {other}` says otherwise")
    return amounts
