"""How good predictions are. Those of a classifier are probabilities by row and class; amounts are one column."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_generator.data.dataset import Array


@dataclass(frozen=True)
class Scorer:
    quality: str
    """The metric that guides the search."""
    judged: Array
    """For each class, whether it counts in the means over classes. Empty for amounts."""
    positive: int | None
    spread: float
    """The deviation of the amounts, or the Gini impurity of the classes: the error of a model that knows nothing."""

    def figures(self, truth: Array, predictions: Array, weights: Array | None = None) -> dict[str, float]:
        if not len(self.judged):
            errors = predictions[:, 0] - truth
            squared = float(np.average(errors**2, weights=weights))
            variance = float(np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights))
            mae = float(np.average(np.abs(errors), weights=weights))
            return {"rmse": squared**0.5, "mae": mae, "r2": 1 - squared / (variance or self.spread**2)}
        matrix = confusion(truth, predictions, weights)
        counted = self._counted(matrix.sum(axis=1) > 0)
        means = {name: float(values[counted].mean()) for name, values in by_class(matrix).items()}
        return {"accuracy": float(np.trace(matrix) / matrix.sum())} | means

    def value(self, truth: Array, predictions: Array, weights: Array | None = None) -> float:
        return self.figures(truth, predictions, weights)[self.quality]

    def merit(self, truth: Array, predictions: Array, weights: Array | None = None) -> float:
        """Higher is better, up to 1. Half of it is the Brier score, which luck moves far less than a count of hits."""
        value = self.value(truth, predictions, weights)
        if not len(self.judged):
            return 1 - value / self.spread
        misses = np.einsum("ij,ij->i", predictions, predictions) - 2 * predictions[np.arange(len(truth)), truth] + 1
        return (value + 1 - float(np.average(misses, weights=weights)) / self.spread) / 2

    def _counted(self, present: Array) -> Array:
        if self.positive is not None and present[self.positive]:
            return np.asarray(np.arange(len(present)) == self.positive)
        return present & self.judged if (present & self.judged).any() else present


def confusion(truth: Array, predictions: Array, weights: Array | None = None) -> Array:
    classes = predictions.shape[1]
    return np.bincount(truth * classes + predictions.argmax(axis=1), weights, classes**2).reshape(classes, classes)


def by_class(matrix: Array) -> dict[str, Array]:
    hits, actual, predicted = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    shares = {"f1": (2 * hits, actual + predicted), "precision": (hits, predicted), "recall": (hits, actual)}
    return {name: np.nan_to_num(ratio(*parts)) for name, parts in shares.items()}
