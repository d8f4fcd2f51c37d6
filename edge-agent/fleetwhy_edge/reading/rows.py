"""Inferences in columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Floats

Array = NDArray[Any]


@dataclass(frozen=True)
class Answers:
    """Those of a classifier have `predictions`, and those of a regression `amounts`."""

    predictions: Array | None = None
    confidences: Array | None = None
    probabilities: Array | None = None
    """By row, and by each of `classes`."""
    classes: tuple[str, ...] = ()
    amounts: Array | None = None

    @property
    def arrays(self) -> tuple[Array | None, ...]:
        return self.predictions, self.confidences, self.probabilities, self.amounts


@dataclass(frozen=True)
class Rows:
    times: Floats
    latency: Floats
    """In milliseconds. A call's time stands at its first row, and the others have NaN."""
    failed: bool = False
    names: tuple[str, ...] = ()
    numbers: Array | None = None
    """By row, and by each of `names`."""
    categories: dict[str, Array] = field(default_factory=dict)
    answers: Answers = field(default_factory=Answers)
    ids: list[str] | None = None
    """Empty for a row without one."""

    @property
    def inputs(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.names, tuple(self.categories)

    @property
    def layout(self) -> object:
        """The same for rows that can be joined."""
        kinds = tuple(None if array is None else array.dtype.kind for array in self.answers.arrays)
        return self.failed, self.inputs, self.answers.classes, kinds, self.ids is None

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        first = parts[0]
        predictions, confidences, probabilities, amounts = map(
            _join, zip(*(p.answers.arrays for p in parts), strict=True)
        )
        return Rows(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.latency for part in parts]),
            first.failed,
            first.names,
            _join([part.numbers for part in parts]),
            {name: np.concatenate([part.categories[name] for part in parts]) for name in first.categories},
            Answers(predictions, confidences, probabilities, first.answers.classes, amounts),
            None if first.ids is None else [each for part in parts for each in part.ids or ()],
        )


def _join(arrays: Sequence[Any]) -> Array | None:
    return None if arrays[0] is None else np.concatenate(arrays)
