"""Scoring answers against the labels of samples."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from fleetwhy_actions.simulation.replay import spelt
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.rows import Array
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.plan import tidy
from fleetwhy_schemas.simulation import Example, Score
from fleetwhy_schemas.wire import Sample

_RESAMPLES = 200
_EXAMPLES = 3
_Z = NormalDist().inv_cdf(0.9)


class Judge:
    """Of some labelled samples. A classifier's predictions are text, and a regression's are numbers."""

    def __init__(self, samples: Sequence[Sample], positive: str | None) -> None:
        self.samples, self._positive = samples, spell(positive)
        self.has_amounts = isinstance(samples[0].prediction, float)
        read = _amounts if self.has_amounts else spelt
        self.labels, self.before = read([each.label for each in samples]), read([each.prediction for each in samples])

    def figures(self, answers: Array) -> dict[str, float]:
        return {name: float(each[0]) for name, each in self._figures(answers, np.ones((1, len(answers)))).items()}

    def gain(self, answers: Array, aims: Sequence[str]) -> float:
        """Over what the devices answered, in the first of `aims` that can be worked out."""
        after, before = self.figures(answers), self.figures(self.before)
        metric = next(name for name in (*aims, *after) if name in after)
        return (after[metric] - before[metric]) * (-1 if self.has_amounts else 1)

    def scores(self, answers: Array, healthy: dict[str, float]) -> tuple[Score, ...]:
        rows, before, after = len(answers), self.figures(self.before), self.figures(answers)
        resamples = np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows), _RESAMPLES)
        return tuple(
            Score(
                metric=name,
                before=tidy(before[name]),
                after=tidy(after[name]),
                low=tidy(min(np.quantile(values, 0.1), *self._bounds(name, after[name]))),
                high=tidy(max(np.quantile(values, 0.9), *self._bounds(name, after[name]))),
                healthy=tidy(healthy[name]) if name in healthy else None,
            )
            for name, values in self._figures(answers, resamples).items()
        )

    def changes(self, answers: Array) -> tuple[int, int, tuple[Example, ...]]:
        """How many answers got better and worse, and the latest of each."""
        lessened = self._errors(self.before) - self._errors(answers)
        mended, spoilt = np.flatnonzero(lessened > 0), np.flatnonzero(lessened < 0)
        text: Any = w.number if self.has_amounts else str
        examples = (
            Example(
                device=self.samples[row].device,
                time=self.samples[row].time,
                label=text(self.labels[row]),
                before=text(self.before[row]),
                after=text(answers[row]),
            )
            for row in (*mended[-_EXAMPLES:], *spoilt[-_EXAMPLES:])
        )
        return len(mended), len(spoilt), tuple(examples)

    def _bounds(self, metric: str, value: float) -> tuple[float, float]:
        """Wilson's, for a share. Resampling finds no doubt where a few samples happen to be all right."""
        if self.has_amounts:
            return value, value
        # F1 of one class rests on the samples of that class.
        counted = (self.labels == self._positive).sum() if metric == "f1" and self._positive else len(self.labels)
        pull = _Z**2 / counted
        reach = math.sqrt(pull * max(value * (1 - value), 0) + pull**2 / 4)
        return (value + pull / 2 - reach) / (1 + pull), (value + pull / 2 + reach) / (1 + pull)

    def _errors(self, answers: Array) -> Array:
        if (answers.dtype.kind == "f") != self.has_amounts:
            raise ValueError("one of it and the running model predicts classes, and the other amounts")
        if self.has_amounts and not np.isfinite(answers).all():
            raise ValueError("it gives no number for some samples")
        errors: Array = np.abs(answers - self.labels) if self.has_amounts else 1.0 * (answers != self.labels)
        return errors

    def _figures(self, answers: Array, weights: Array) -> dict[str, Array]:
        """One for each row of `weights`, which says how often each sample counts."""
        errors, rows = self._errors(answers), len(answers)
        if self.has_amounts:
            return {"mae": weights @ errors / rows, "rmse": np.sqrt(weights @ errors**2 / rows)}
        classes = np.unique([*self.labels, *answers]) if not self._positive else np.array([self._positive])
        actual, predicted = self.labels[:, None] == classes, answers[:, None] == classes
        hits, both = weights @ (actual & predicted), weights @ (1.0 * actual + predicted)
        figures = {"accuracy": 1 - weights @ errors / rows}
        if actual.any():
            figures["f1"] = (2 * hits / np.maximum(both, 1)).sum(axis=1) / np.maximum((both > 0).sum(axis=1), 1)
        return figures


def can_be_judged(sample: Sample) -> bool:
    if isinstance(sample.prediction, float):
        return abs(_amounts([sample.label])[0]) < 1e38 and abs(sample.prediction) < 1e38
    return bool(spell(sample.label) and sample.prediction)


def _amounts(values: Sequence[str | float | None]) -> Array:
    def amount(value: Any) -> float:
        try:
            return float(value)
        except (TypeError, ValueError):
            return math.nan

    return np.array([amount(each) for each in values])
