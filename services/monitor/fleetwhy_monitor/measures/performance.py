"""What a model answered, how fast, and how well: realised from labels, or promised by its own confidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries import Confusion, Predictions, Quantiles, Tally
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.drift import category_drift
from fleetwhy_monitor.measures.reference import References


def latency(quantiles: Quantiles) -> dict[str, Floats]:
    return {"latency_p50_ms": quantiles.at(0.5), "latency_p95_ms": quantiles.at(0.95)}


def class_mix(predicted: Tally, references: References, positive: int | None) -> dict[str, Floats]:
    metrics = {"prediction_drift": category_drift(predicted, references, sigmas=3)[0]}
    if positive is not None:
        metrics["positive_rate"] = ratio(predicted.at(np.arange(predicted.size), positive), predicted.per_group())
    return metrics


def realised(confusion: Confusion, positive: int | None) -> dict[str, Floats]:
    """F1 is that of the positive class, or without one, the mean over the classes predicted or true in the group."""
    labelled = confusion.actual.per_group()
    both = confusion.predicted.merge(confusion.actual)
    f1 = 2 * confusion.hits.at(both.group, both.code) / both.count
    return {
        "labelled": labelled,
        "accuracy": ratio(confusion.hits.per_group(), labelled),
        "f1": mean_f1(both, f1, positive),
    }


def regression(count: Floats, absolute: Floats, squared: Floats, signed: Floats) -> dict[str, Floats]:
    """From the sums over the labelled rows of prediction minus label."""
    return {"mae": ratio(absolute, count), "rmse": np.sqrt(ratio(squared, count)), "bias": ratio(signed, count)}


@dataclass(frozen=True)
class Promise:
    """What to expect of each predicted class, if the confidences are calibrated.

    Only classes that were predicted count. Slight doubts add up to a few expected rows of every class, so a healthy
    window without positives would otherwise have an F1 of 0.
    """

    predicted: Tally
    hits: Floats
    overlooked: Floats
    """The rows of the class that were taken for another."""

    @classmethod
    def of(cls, predictions: Predictions, lacks_probabilities: NDArray[np.bool_] | None = None) -> Self:
        predicted, hits = predictions.predicted, predictions.confidence.count
        overlooked = doubt_received(predicted, predicted.count - hits)
        if predictions.probability is not None:
            stated = predictions.probability.at(predicted.group, predicted.code) - hits
            lacking = False if lacks_probabilities is None else lacks_probabilities[predicted.group]
            overlooked = np.where(lacking, overlooked, stated)
        return cls(predicted, hits, overlooked)

    @property
    def accuracy(self) -> Floats:
        return ratio(self.predicted.per_group(self.hits), self.predicted.per_group())

    def f1(self, hits: Floats, overlooked: Floats) -> Floats:
        result: Floats = 2 * hits / (self.predicted.count + hits + np.maximum(overlooked, 0))
        return result


def doubt_received(predicted: Tally, doubt: Floats) -> Floats:
    """Share each class's expected misses among the other classes, by their frequency. With two classes it is exact."""
    per_other_row = np.nan_to_num(ratio(doubt, predicted.per_group()[predicted.group] - predicted.count))
    received: Floats = (predicted.per_group(per_other_row)[predicted.group] - per_other_row) * predicted.count
    return received


def mean_f1(classes: Tally, f1: Floats, positive: int | None) -> Floats:
    counts = np.ones(len(f1)) if positive is None else (classes.code == positive).astype(np.float64)
    return ratio(classes.per_group(f1 * counts), classes.per_group(counts))
