"""Whether an inference log is that of a classifier or of a regression."""

from dataclasses import replace

import numpy as np
import polars as pl

from fleetwhy_runtime.tables import Table, has_digits, parse_numbers
from fleetwhy_schemas.typed_names import fold

_MOST_CLASSES = 1000
_MOST_FRACTIONAL_CLASSES = 20
_FEW_WHOLE_CLASSES = 10
_FEWEST_MISSES = 20
_NEAR = 0.35
"""A regression's misses are shorter than this share of the distance between two labels picked at random."""


def probability_columns(table: Table) -> list[str]:
    return [column for column in table.others if fold(column).startswith("proba_")]


def predicts_amounts(table: Table) -> bool:
    """Numbers are classes, unless they behave like amounts and nothing else speaks of classes."""
    project = table.project
    if project.predicts:
        return project.predicts == "amounts"
    if project.positive_label is not None or "score" in table or probability_columns(table):
        return False
    if {"mae", "rmse", "bias"} & project.metrics.keys():
        return True
    if {"accuracy", "f1"} & project.metrics.keys() or not has_digits(table, "prediction"):
        return False
    quiet = replace(table, notices=[])
    values, text = parse_numbers(quiet, "prediction")
    kinds = values.drop_nulls().unique()
    if text.count() <= values.count() and (kinds != kinds.round()).any():
        amounts = len(kinds) > min(_MOST_FRACTIONAL_CLASSES, values.count() // 2)
    elif text.count() or len(kinds) <= 2:
        return False
    else:
        labels = parse_numbers(quiet, "label")[0] if "label" in table else values.clear(len(values))
        amounts = _whole_amounts(len(kinds), values.cast(pl.Float64), labels.cast(pl.Float64))
    taken, other = ("amounts of a regression", "classes") if amounts else ("classes", "amounts")
    table.note(f"took the {len(kinds):,} different predictions as {taken}; `predicts: {other}` says otherwise")
    return amounts


def _whole_amounts(kinds: int, predictions: pl.Series, labels: pl.Series) -> bool:
    """Counts and the ids of classes look alike. But a wrong count is close to its label, and a wrong id anywhere."""
    if kinds > _MOST_CLASSES or (labels != labels.round()).any():
        return True
    errors = (predictions - labels).abs().drop_nulls()
    misses = errors.filter(errors > 0).to_numpy()
    if kinds <= _FEW_WHOLE_CLASSES or len(misses) < _FEWEST_MISSES:
        return False
    # Of sorted values, each gap lies between all those before it and all those after it.
    ordered = labels.drop_nulls().sort().to_numpy()
    before = np.arange(1, len(ordered)) / len(ordered)
    apart = 2 * (np.diff(ordered) * before * (1 - before)).sum()
    return bool(misses.mean() < _NEAR * apart or (len(misses) > len(errors) / 2 and misses.mean() < 2 * _NEAR * apart))
