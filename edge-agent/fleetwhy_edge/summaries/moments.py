"""The distribution of a number, in five figures."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Floats, Groups, Ints, Runs, ratio

_LEVELS = 1 << 18
"""Values are rounded to this many levels between a group's extremes, so that up to 2^27 of them add up exactly."""
_EMPTY = (0, 0, 0, np.nan, np.nan)


@dataclass(frozen=True)
class Moments:
    """Count, mean, spread and extremes of each group. They need no bins agreed beforehand, and merge exactly.

    Merging follows Chan, Golub and LeVeque. A group without values has a count of 0, and NaN as its extremes.
    """

    count: Floats
    mean: Floats
    squares: Floats
    """The sum of squared distances from the mean."""
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, groups: Groups, values: NDArray[np.floating[Any]]) -> Moments:
        """NaN is a missing value."""
        return cls(*groups.figures(_figures, values, _EMPTY))

    def merge(self, other: Moments) -> Moments:
        count = self.count + other.count
        share, gap = other.count / np.maximum(count, 1), other.mean - self.mean
        return Moments(
            count,
            self.mean + gap * share,
            self.squares + other.squares + gap**2 * self.count * share,
            np.fmin(self.lowest, other.lowest),
            np.fmax(self.highest, other.highest),
        )

    def pooled(self, groups: Groups) -> Moments:
        """Merges any number at once: `groups` says into which larger group each of these goes."""
        lowest = groups.reduce(np.fmin, self.lowest, np.nan)
        highest = groups.reduce(np.fmax, self.highest, np.nan)
        count = groups.total(self.count)
        mean = np.nan_to_num(np.clip(ratio(groups.total(self.mean * self.count), count), lowest, highest))
        squares = groups.total(self.squares + self.count * (self.mean - mean[groups.index]) ** 2)
        return Moments(count, mean, squares, lowest, highest)

    def take(self, index: Ints) -> Moments:
        """The groups at `index`, where -1 is an empty one."""
        return Moments(*(np.append(figure, none)[index] for figure, none in zip(self.figures, _EMPTY, strict=True)))

    @property
    def figures(self) -> tuple[Floats, ...]:
        return self.count, self.mean, self.squares, self.lowest, self.highest

    @cached_property
    def deviation(self) -> Floats:
        """NaN for fewer than two values."""
        return np.sqrt(ratio(self.squares, np.maximum(self.count - 1, 0)))


def _figures(runs: Runs, values: NDArray[Any]) -> tuple[Floats, ...]:
    lowest, highest = runs.reduce(np.fmin, values), runs.reduce(np.fmax, values)
    span = np.where(highest > lowest, highest - lowest, 1.0).astype(values.dtype)
    levels = runs.spread(lowest.astype(values.dtype))
    np.subtract(values, levels, out=levels)
    levels /= runs.spread(span)
    levels *= _LEVELS
    count = runs.rows + np.zeros_like(lowest)
    if (missing := np.isnan(values)).any():
        levels[missing] = 0
        count -= runs.reduce(np.add, missing)
    whole, step = np.rint(levels, out=levels).astype(np.int64), span.astype(np.float64) / _LEVELS
    total, divisor = runs.reduce(np.add, whole), np.maximum(count, 1)
    squares = runs.reduce(np.add, np.square(whole, out=whole)) - total**2 / divisor
    mean = np.where(count > 0, lowest + total / divisor * step, 0)
    return count, mean, np.maximum(squares, 0) * step**2, lowest, highest
