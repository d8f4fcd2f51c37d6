"""All that a search and its workers need to know of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetwhy_generator.data.dataset import Array, Dataset
from fleetwhy_generator.data.folds import Fold
from fleetwhy_generator.scores import Scorer


@dataclass(frozen=True)
class Problem:
    data: Dataset
    folds: Sequence[Fold]
    """The first is also that of simulated production."""
    forward: bool
    """Whether the folds follow time."""
    usable: Array
    """The places of the inputs that models may use."""
    telling: Array
    """The same, the most relevant first. It has seen all rows, so it serves reports and never training."""
    scorer: Scorer
    ranges: dict[int, tuple[float, float]]
    """The project's operating ranges, by the place of their input."""

    @cached_property
    def held_out(self) -> Array:
        """The rows of all folds, one after the other, as held-out predictions are."""
        return np.concatenate([fold.held_out for fold in self.folds])

    @cached_property
    def truth(self) -> Array:
        return np.asarray(self.data.target[self.held_out])

    @cached_property
    def parts(self) -> list[slice]:
        ends = np.cumsum([len(fold.held_out) for fold in self.folds]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def weights(self) -> Array:
        """A fold counts by the rows that it learns from, since the final model has them all. Later ones count more."""
        return np.concatenate([np.full(len(f.held_out), len(f.training) / len(f.held_out)) for f in self.folds])

    @cached_property
    def shares(self) -> Array:
        return np.bincount(self.data.target) / len(self.data)

    def figures(self, predictions: Array) -> dict[str, float]:
        """Of the held-out predictions for the first folds, or all."""
        return self.scorer.figures(self.truth[: len(predictions)], predictions, self.weights[: len(predictions)])

    def merit(self, predictions: Array) -> float:
        return self.scorer.merit(self.truth[: len(predictions)], predictions, self.weights[: len(predictions)])

    def favour(self, tilt: float) -> Array:
        """The factor for each class's probability. A tilt of 1 makes all classes equally likely beforehand."""
        return np.asarray(self.shares**-tilt)

    def tilted(self, predictions: Array, tilt: float) -> Array:
        if not tilt:
            return predictions
        favoured = predictions * self.favour(tilt)
        return np.asarray(favoured / favoured.sum(axis=1, keepdims=True))
