"""Inferences that a program reports in named values, because it runs its model by itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fleetwhy_edge.problems import Problems
from fleetwhy_edge.reading.names import listed, spell, spell_id
from fleetwhy_edge.reading.outputs import read_answers
from fleetwhy_edge.reading.rows import Answers, Array, Rows
from fleetwhy_schemas.summary import MOST_INPUTS


class Reported:
    """Remembers the inputs, so that one which a report leaves out is missing, and a word among numbers too."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._is_text: dict[str, bool | None] = {}

    def rows(
        self,
        time: float,
        prediction: object,
        inputs: Mapping[str, object],
        score: object,
        probabilities: Mapping[Any, object] | None,
        latency_ms: object,
        ids: object,
    ) -> Rows:
        answers = _answers(prediction, score, probabilities)
        size = next(len(array) for array in answers.arrays if array is not None)
        latency = np.full(size, np.nan)
        if latency_ms is not None:
            given = listed(latency_ms)
            latency[: len(given)] = given
        names, numbers, categories = self._inputs(inputs, size)
        known = None if ids is None else [spell_id(each) for each in _column(ids, size)]
        return Rows(np.full(size, time), latency, False, names, numbers, categories, answers, known)

    def _inputs(
        self, inputs: Mapping[str, object], size: int
    ) -> tuple[tuple[str, ...], Array | None, dict[str, Array]]:
        columns = {spell(name): _column(values, size) for name, values in inputs.items()}
        for name, values in columns.items():
            if name not in self._is_text and len(self._is_text) >= MOST_INPUTS:
                self._problems.note("inputs", f"left out the input {name!r}: the first {MOST_INPUTS} are followed")
            elif name and self._is_text.get(name) is None:
                self._is_text[name] = next((isinstance(value, str) for value in values if spell(value)), None)
        kinds, absent = list(self._is_text.items()), [None] * size
        names = tuple(name for name, is_text in kinds if not is_text)
        numbers = _numbers([columns.get(name, absent) for name in names]).T if names else None
        categories = {name: _objects(columns.get(name, absent)) for name, is_text in kinds if is_text}
        return names, numbers, categories


def _answers(prediction: object, score: object, probabilities: Mapping[Any, object] | None) -> Answers:
    values = listed(prediction)
    if probabilities:
        scores = np.array([listed(each) for each in probabilities.values()], np.float64).T
        labels = None if prediction is None else _objects(_column(values, len(scores)))
        return read_answers(labels, scores, tuple(map(spell, probabilities)))
    if score is not None:
        return read_answers(_objects(values), np.array(_column(score, len(values)), np.float64)[:, None], ())
    if any(isinstance(value, float | np.floating) and value == value for value in values):
        return read_answers(None, np.array(values, np.float64)[:, None], ())
    return Answers(_objects(values))


def _column(values: object, size: int) -> list[Any]:
    column = listed(values)
    if len(column) != size:
        raise ValueError(f"{len(column)} values came for {size} predictions")
    return column


def _objects(values: list[Any]) -> Array:
    hash(tuple(values))  # refuse a nested value now, while it cannot spoil the rows of others
    return np.fromiter(values, object, len(values))


def _numbers(columns: list[list[Any]]) -> Array:
    try:
        return np.array(columns, np.float64).reshape(len(columns), len(columns[0]))
    except ValueError:
        return np.array([[value if isinstance(value, int | float) else np.nan for value in each] for each in columns])
