"""Accuracy and F1 of all of a window's predictions: what the confidences promise, corrected by the labels so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Tally
from fleetwhy_edge.summaries.groups import Floats, Ints, ratio
from fleetwhy_monitor.measures import gap
from fleetwhy_monitor.measures.misses import Misses, recent_misses
from fleetwhy_monitor.measures.performance import Promise, doubt_received, mean_f1
from fleetwhy_monitor.measures.promises import NO_PROMISES, Promises
from fleetwhy_monitor.measures.timeline import keys, latest

_SIGMAS = 1.645
"""Of a 90% interval, like `gap.QUANTILES`."""
_PRIOR_LABELS = 20
"""A class's confidence counts for as much as this many of its labels."""
_PRIOR_MISSES = 5


@dataclass
class Calibration:
    """What one device's labels have shown so far."""

    last: int = -(1 << 34)
    """The start of the latest window that was taken in."""
    belief: Floats = field(default_factory=lambda: gap.UNKNOWN)
    gaps: Floats = field(default_factory=lambda: np.full(len(gap.QUANTILES), np.nan))
    promises: Floats = field(default_factory=lambda: NO_PROMISES)
    misses: Misses = field(default_factory=Misses)


class Checked(NamedTuple):
    """Labelled predictions, in any order: an entry counts those of one class, from one window, that came in one."""

    device: Ints
    arrived: Ints
    start: Ints
    code: Ints
    predicted: Floats
    hits: Floats
    overlooked: Floats
    """The rows of this class that were taken for another."""


class Estimator:
    """Its groups are windows, sorted by device and time. `learnt` is by device, and `names` by the code of a class.

    A window that is no later than those its device has had is estimated as things stand, and teaches nothing.
    """

    def __init__(self, learnt: Sequence[Calibration], device: Ints, start: Ints, names: Sequence[str]) -> None:
        self._learnt, self._device, self._start, self._names = learnt, device, start, names
        self._windows, self._last = keys(device, start), np.array([each.last for each in learnt])

    def estimate(self, promise: Promise, checked: Checked, positive: int | None) -> dict[str, Floats]:
        """Until a device has a label, the estimates are its promise, and have no interval."""
        promised = promise.accuracy
        accuracy, low, high = self._accuracy(promise, checked, *self._learn(promised, checked))
        predicted, has_labels = promise.predicted, ~np.isnan(accuracy)
        seen, *misses = self._misses(checked, predicted).T
        plain = promise.f1(promise.hits, promise.overlooked)
        f1, worst, best = (_f1_at(promise, each, seen, *misses) for each in (accuracy, low, high))
        # Besides the number of misses, it is uncertain which classes they fall on, here and among the labels.
        noise = f1 * (1 - f1) * (1 / predicted.count + 0.5 / (seen + _PRIOR_LABELS))
        middle = mean_f1(predicted, f1, positive)
        classes = np.maximum(predicted.per_group(np.ones(len(f1))), 1) if positive is None else 1
        scatter = _SIGMAS * np.sqrt(mean_f1(predicted, noise, positive) / classes)
        f1_low, f1_high = _widened(
            middle, mean_f1(predicted, worst, positive), mean_f1(predicted, best, positive), scatter
        )
        # The monitor weighs a deviation by its samples. So a dip that a few labels caused pages once it is certain.
        rows = predicted.per_group()
        worth = ratio(np.maximum(high * (1 - high), 0.01) * _SIGMAS**2, (high - accuracy) ** 2)
        return {
            "estimated_accuracy": np.where(has_labels, accuracy, promised),
            "estimated_accuracy_low": low,
            "estimated_accuracy_high": high,
            "estimated_f1": np.where(has_labels, middle, mean_f1(predicted, plain, positive)),
            "estimated_f1_low": f1_low,
            "estimated_f1_high": f1_high,
            "estimate_samples": np.where(rows > 0, np.fmin(worth, rows), np.nan),
        }

    def _learn(self, promised: Floats, checked: Checked) -> tuple[Floats, Floats, Floats]:
        """The quantiles of the gap, as each window could know them."""
        new = (self._start > self._last[self._device]) & ~np.isnan(promised)
        kept = [each.promises for each in self._learnt]
        promises = Promises(kept, self._device[new], self._start[new], promised[new])
        then = promises.at(checked.device, np.minimum(checked.start, checked.arrived), checked.arrived)
        used = ~np.isnan(then) & (checked.arrived > self._last[checked.device]) & (checked.predicted > 0)
        arrivals, first, which = np.unique(keys(checked.device, checked.arrived)[used], True, True)
        count, hits, expected = (
            np.bincount(which, each[used]).astype(np.float64)
            for each in (checked.predicted, checked.hits, checked.predicted * then)
        )
        beliefs, device = np.array([each.belief for each in self._learnt]), checked.device[used][first]
        gaps = np.vstack([gap.follow(beliefs, device, count, hits, expected / count), [e.gaps for e in self._learnt]])
        row = latest(arrivals, self._windows)
        last = self._last.copy()
        np.maximum.at(last, np.append(self._device, checked.device), np.append(self._start, checked.arrived))
        for each, rows, start in zip(self._learnt, promises.kept(), last.tolist(), strict=True):
            each.promises, each.last = rows, start
        for final in np.flatnonzero(np.diff(device, append=-1)).tolist():
            each = self._learnt[device[final]]
            each.belief, each.gaps = beliefs[device[final]].copy(), gaps[final].copy()
        low, middle, high = gaps[np.where(row >= 0, row, len(arrivals) + self._device)].T
        return low, middle, high

    def _accuracy(self, promise: Promise, checked: Checked, *gaps: Floats) -> tuple[Floats, Floats, Floats]:
        """Rows of the window that have their label already are not estimated."""
        group = latest(self._windows, keys(checked.device, checked.arrived))
        own = (checked.start >= checked.arrived) & (group >= 0) & (self._start[group] == checked.arrived)
        count, hits = (
            np.bincount(group[own], each[own], len(self._start)) for each in (checked.predicted, checked.hits)
        )
        rows = np.maximum(promise.predicted.per_group(), count)
        rates = (promise.accuracy + np.array(gaps)).clip(0, 1)
        low, middle, high = (ratio(hits + (rows - count) * rate, rows) for rate in rates)
        scatter = _SIGMAS * ratio(np.sqrt((rows - count) * rates[1] * (1 - rates[1])), rows)
        return middle, *_widened(middle, low, high, scatter)

    def _misses(self, checked: Checked, predicted: Tally) -> Floats:
        new = np.flatnonzero(checked.arrived > self._last[checked.device])
        new = new[np.argsort(keys(checked.device, checked.arrived)[new], kind="stable")]
        labelled = checked.device[new], checked.arrived[new], checked.code[new]
        counts = np.column_stack([checked.predicted, checked.predicted - checked.hits, checked.overlooked])[new]
        asked = self._device[predicted.group], self._start[predicted.group], predicted.code
        learnt = [each.misses for each in self._learnt]
        return recent_misses(learnt, self._names, labelled, counts, asked)


def _f1_at(promise: Promise, accuracy: Floats, seen: Floats, missed: Floats, overlooked: Floats) -> Floats:
    """Each class's F1, once the misses that this accuracy leaves are shared out by confidence and by recent labels."""
    predicted = promise.predicted
    misses = (predicted.per_group() * (1 - accuracy))[predicted.group]
    doubt = predicted.count - promise.hits + 1e-3 * predicted.count
    prior = (misses * doubt / predicted.per_group(doubt)[predicted.group] / predicted.count).clip(1e-6, 1)
    share = predicted.count * (missed + _PRIOR_LABELS * prior) / (seen + _PRIOR_LABELS)
    wrong = np.minimum(misses * share / predicted.per_group(share)[predicted.group], predicted.count)
    # Of two classes, one overlooks what the other got wrong. Of more, the labels show who was overlooked.
    implied = promise.overlooked + doubt_received(predicted, wrong - (predicted.count - promise.hits))
    shown = (misses * overlooked + _PRIOR_MISSES * implied) / (
        predicted.per_group(missed)[predicted.group] + _PRIOR_MISSES
    )
    return promise.f1(
        predicted.count - wrong, np.where(np.bincount(predicted.group)[predicted.group] > 2, shown, implied)
    )


def _widened(middle: Floats, low: Floats, high: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    below, above = np.hypot(middle - low, scatter), np.hypot(high - middle, scatter)
    return np.maximum(middle - below, 0), np.minimum(middle + above, 1)
