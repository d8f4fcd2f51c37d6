"""The columns of an inference log that hold what the model answered, and what was true."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy.export.predicts import predicts_amounts, probability_columns
from fleetwhy_edge.summaries import Confusion, Groups, Predictions, Tally
from fleetwhy_edge.summaries.blocks import blocks
from fleetwhy_edge.summaries.groups import Floats, Ints, distinct
from fleetwhy_monitor.measures import (
    Calibration,
    Checked,
    Estimator,
    Promise,
    References,
    class_mix,
    realised,
    regression,
)
from fleetwhy_runtime.tables import Table, array_of, classes, encode, numbers
from fleetwhy_runtime.tables.text import NO_CLASS, occurring
from fleetwhy_schemas.typed_names import match, quote, quotes, suggestion

_KEPT_COLUMNS = 4


class Timing(NamedTuple):
    """By group, its device and start. By row, the start of the window in which its label arrived, if that differs."""

    device: Ints
    start: Ints
    arrived: Ints | None


def read_answers(table: Table) -> "Classes | Amounts":
    table.require("prediction")
    answers = Amounts(table) if predicts_amounts(table) else Classes(table)
    table.note_rows(pl.Series(~answers.answered), "counted but did not score {rows} without a prediction")
    if not answers.labelled.any():
        table.note("has no labels, so the metrics that need them are empty")
    return answers


class Amounts:
    """The answers of a regression."""

    def __init__(self, table: Table) -> None:
        self._predictions = array_of(numbers(table, "prediction"), np.float64)
        self._errors = self._predictions - array_of(numbers(table, "label"), np.float64)
        self.answered = ~np.isnan(self._predictions)
        self.labelled = ~np.isnan(self._errors)

    def measure(self, groups: Groups, references: References, timing: Timing) -> dict[str, Floats]:
        return {"prediction_mean": groups.mean(self._predictions)} | self.of_labels(groups, slice(None))

    def of_labels(self, groups: Groups, rows: slice | NDArray[np.bool_]) -> dict[str, Floats]:
        count, errors = groups.count(self.labelled[rows]), self._errors[rows].clip(-1e100, 1e100)
        return {"labelled": count} | regression(count, *map(groups.total, (np.abs(errors), errors**2, errors)))


class Classes:
    """The answers of a classifier."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._names, (self._predictions, self._labels) = encode(table, "prediction", "label", as_classes=True)
        predicted = occurring(self._predictions, len(self._names))
        # R writes NA for a label that it lacks, but a model that answers NA shows it to be a class.
        blank = pl.Series(self._names, dtype=pl.String).str.contains(NO_CLASS).to_numpy() & ~predicted
        if blank.any():
            absent, named = np.append(blank, False)[self._labels], quotes(compress(self._names, blank))
            table.note_rows(pl.Series(absent), f"took the label {named} as missing in {{rows}}")
            self._labels[absent] = -1
        self.answered = self._predictions >= 0
        self.labelled = self.answered & (self._labels >= 0)
        if self.labelled.any() and not (predicted & occurring(self._labels[self.labelled], len(self._names))).any():
            table.note(f"no label is ever predicted; are both spelt alike? The classes are {quotes(self._names)}")
        self._positive = self._find_positive()

    def _code(self, name: str) -> int | None:
        found = match(classes(pl.Series([name.strip()]))[0], self._names)
        return None if found is None else self._names.index(found)

    def _find_positive(self) -> int | None:
        if (label := self._table.project.positive_label) is None:
            return None
        if (code := self._code(label)) is None:
            self._table.note(
                f"never has the positive_label {quote(label)}, so F1 is empty{suggestion(label, self._names)}"
            )
        return len(self._names) if code is None else code

    def measure(self, groups: Groups, references: References, timing: Timing) -> dict[str, Floats]:
        confusion = Confusion.of(groups, self._predictions, self._labels)
        metrics = class_mix(Tally.of(groups, self._predictions), references, self._positive)
        metrics |= realised(confusion, self._positive)
        if "score" not in self._table and not probability_columns(self._table):
            self._table.note("has no column 'score' or 'proba_<class>', so the estimated metrics are empty")
            return metrics
        promise = Promise.of(self._expected(groups))
        learnt = [Calibration() for _ in range(int(timing.device[-1]) + 1)]
        estimator = Estimator(learnt, timing.device, timing.start, self._names)
        estimates = estimator.estimate(promise, self._checked(groups, confusion, timing), self._positive)
        return metrics | estimates | {"confidence_mean": promise.accuracy}

    def _checked(self, groups: Groups, confusion: Confusion, timing: Timing) -> Checked:
        """The labelled rows, added up by their group and the window in which their label arrived."""
        group, arrived = np.arange(groups.size), timing.start
        if timing.arrived is not None:
            rows, index = self.labelled, groups.index[self.labelled].astype(np.int64)
            waits, wait = distinct(timing.arrived[rows] - timing.start[index])
            pairs, pair = distinct(index * len(waits) + wait)
            confusion = Confusion.of(Groups(pair, len(pairs)), self._predictions[rows], self._labels[rows])
            group, wait = np.divmod(pairs, len(waits))
            arrived = timing.start[group] + waits[wait]
        both = confusion.predicted.merge(confusion.actual)
        predicted, actual, hits = (
            each.at(both.group, both.code) for each in (confusion.predicted, confusion.actual, confusion.hits)
        )
        device, start = timing.device[group][both.group], timing.start[group][both.group]
        return Checked(device, arrived[both.group], start, both.code, predicted, hits, actual - hits)

    def of_labels(self, groups: Groups, rows: slice | NDArray[np.bool_]) -> dict[str, Floats]:
        return realised(Confusion.of(groups, self._predictions[rows], self._labels[rows]), self._positive)

    def _expected(self, groups: Groups) -> Predictions:
        """Each column is needed twice. Those of a few classes are kept, and those of many are read again."""
        read = lru_cache(_KEPT_COLUMNS)(self._probability)
        confidences = (
            self._probability("score") if "score" in self._table else np.full(len(self._table), np.nan, np.float32)
        )
        for code, values in self._probabilities(read):
            for some in blocks(len(values)):
                own = np.flatnonzero((self._predictions[some] == code) & np.isnan(confidences[some]))
                confidences[some][own] = values[some][own]
        unknown = pl.Series(self.answered & np.isnan(confidences))
        self._table.note_rows(
            unknown, "left {rows} out of the estimates, for want of the predicted class's probability"
        )
        return Predictions.of(groups, self._predictions, confidences, self._probabilities(read))

    def _probabilities(self, read: Callable[[str], NDArray[Any]]) -> Iterator[tuple[int, NDArray[Any]]]:
        """With a column for just one of two classes, the other has the rest."""
        columns = probability_columns(self._table)
        for column in columns:
            code, values = self._code(column[len("proba_") :]), read(column)
            if code is not None:
                yield code, values
            if len(columns) == 1 and len(self._names) == (1 if code is None else 2):
                yield (0 if code is None else 1 - code), 1 - values

    def _probability(self, column: str) -> NDArray[np.float32]:
        values = numbers(self._table, column)
        self._table.refuse(~values.is_between(-1e-4, 1 + 1e-4), column, "{value} is not a probability from 0 to 1")
        array = array_of(values, np.float32)
        return array.clip(0, 1, out=array)
