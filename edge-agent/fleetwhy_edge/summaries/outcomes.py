"""What a classifier answered, how sure it was, and what was true. Classes are codes, and -1 is a missing one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Floats, Groups, Ints
from fleetwhy_edge.summaries.tally import Tally

Codes = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Confusion:
    """By group and class, of the labelled rows: how often it was predicted, was true, and was both."""

    predicted: Tally
    actual: Tally
    hits: Tally

    @classmethod
    def of(cls, groups: Groups, predictions: Codes, labels: Codes) -> Confusion:
        known = (predictions >= 0) & (labels >= 0)
        return cls(
            Tally.of(groups, _only(predictions, known)),
            Tally.of(groups, _only(labels, known)),
            Tally.of(groups, _only(labels, predictions == labels)),
        )

    def merge(self, other: Confusion) -> Confusion:
        return Confusion(
            self.predicted.merge(other.predicted), self.actual.merge(other.actual), self.hits.merge(other.hits)
        )


@dataclass(frozen=True)
class Predictions:
    """By group and class, of the rows that have a confidence: what the model itself expects of them."""

    predicted: Tally
    confidence: Tally
    """The sum of the probabilities of the predicted class, which is the number of hits to expect."""
    probability: Tally | None
    """The sum of each class's probability over all rows, if the model gives that."""

    @classmethod
    def of(
        cls,
        groups: Groups,
        predictions: Codes,
        confidences: NDArray[np.floating[Any]],
        probabilities: Iterable[tuple[int, NDArray[np.floating[Any]]]] = (),
    ) -> Predictions:
        known = (predictions >= 0) & ~np.isnan(confidences)
        codes = _only(predictions, known)
        predicted = Tally.of(groups, codes)
        sums = Tally.of(groups, codes, confidences).at(predicted.group, predicted.code)
        totals = {code: groups.total(values if known.all() else values * known) for code, values in probabilities}
        return cls(predicted, Tally(groups.size, predicted.group, predicted.code, sums), _dense(groups.size, totals))

    def merge(self, other: Predictions) -> Predictions:
        probability = self.probability and other.probability and self.probability.merge(other.probability)
        return Predictions(self.predicted.merge(other.predicted), self.confidence.merge(other.confidence), probability)


def _only(codes: Codes, kept: NDArray[np.bool_]) -> Codes:
    """The others become -1, which has every bit set. Choosing with `np.where` takes ten times as long."""
    return codes | (kept.view(np.int8) - 1)


def _dense(size: int, totals: dict[int, Floats]) -> Tally | None:
    if not totals:
        return None
    codes: Ints = np.array(sorted(totals))
    counts = np.column_stack([totals[code] for code in sorted(totals)]).ravel()
    return Tally(size, np.repeat(np.arange(size), len(codes)), np.tile(codes, size), counts)
