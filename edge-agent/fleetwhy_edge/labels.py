"""Labels, from when they are given until they are matched with their predictions."""

import math
from collections import Counter, deque
from typing import Any, NamedTuple

import numpy as np

from fleetwhy_edge.awaited import Prediction
from fleetwhy_edge.problems import Problems
from fleetwhy_edge.reading.names import listed, spell, spell_id
from fleetwhy_edge.windows import Windows

MOST_WAITING = 200_000


class Given(NamedTuple):
    """With either the ids of the inferences, or their predictions."""

    arrived: float
    labels: list[str | float]
    ids: list[str]
    predictions: list[Prediction]


def given(arrived: float, label: object, ids: object, prediction: object, time: float) -> Given:
    if (ids is None) == (prediction is None):
        raise ValueError("a label needs either `ids` or `prediction`")
    labels = _answers(label, float, bool, np.bool_)  # beside an amount, a truth value is 0 or 1
    others = _answers(prediction, float) if ids is None else listed(ids)
    if len(others) != len(labels):
        raise ValueError(f"{len(labels)} labels came for {len(others)} inferences")
    if ids is not None:
        return Given(arrived, labels, list(map(spell_id, others)), [])
    return Given(arrived, labels, [], [(time, each) for each in others])


def _answers(values: object, *unspelt: type) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuU":  # each is spelt once
        every = values.ravel().tolist()
        return list(map({each: spell(each) for each in set(every)}.__getitem__, every))
    return [each if isinstance(each, unspelt) else spell(each) for each in listed(values)]


class WaitingLabels:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._waiting: deque[Given] = deque()
        self.size = 0

    def add(self, labels: Given) -> None:
        if self.size >= MOST_WAITING:
            self._problems.note("labels", "labels come faster than they can be matched", times=len(labels.labels))
            return
        self._waiting.append(labels)
        self.size += len(labels.labels)

    def take(self) -> list[Given]:
        self.size = 0
        return [self._waiting.popleft() for _ in range(len(self._waiting))]


def add_labels(labels: Given, known: dict[str, Prediction], windows: Windows, problems: Problems) -> None:
    """A prediction leaves `known` with its first label."""
    totals = windows.at(windows.start(labels.arrived)).labels
    predictions = [*labels.predictions, *(known.pop(key, None) for key in labels.ids)]
    for (label, prediction), times in Counter(zip(labels.labels, predictions, strict=True)).items():
        if prediction is None:
            problems.note(
                "labels", "a label came for an id that is unknown, too old, or has a label already", times=times
            )
            continue
        time, answer = prediction
        if isinstance(answer, str) and answer and (truth := spell(label)):
            totals[windows.start(time), True].add_class(answer, truth, labels.arrived - time, times)
        elif isinstance(answer, float) and abs(error := answer - as_number(label)) < 1e39:
            totals[windows.start(time), False].add_error(error, labels.arrived - time, times)
        else:
            problems.note("labels", "left out a label, because it or its prediction is missing", times=times)


def as_number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError, OverflowError):
        return math.nan
