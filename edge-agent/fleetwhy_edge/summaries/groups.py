"""Rows in groups, and sums over them that do not depend on the order of the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

ROWS_AT_ONCE = 1 << 16
"""Arrays of this length stay in the processor's cache, and need no fresh memory."""


def distinct(keys: NDArray[np.integer[Any]]) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's place among them; without sorting, where the keys lie close."""
    lowest, highest = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    if highest - lowest >= 4 * len(keys):
        found, place = np.unique(keys, return_inverse=True)
        return found.astype(np.int64), place
    offsets = np.subtract(keys, lowest, dtype=np.int64) if lowest else keys.astype(np.int64, copy=False)
    used = np.zeros(highest - lowest + 1, np.bool_)
    used[offsets] = True
    return np.flatnonzero(used) + lowest, offsets if used.all() else (np.cumsum(used) - 1)[offsets]


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """NaN where the bottom is zero."""
    result: Floats = top / np.where(bottom == 0, np.nan, bottom).astype(np.float64, copy=False)
    return result


class Runs:
    """Some groups with the rows of each side by side: about `ROWS_AT_ONCE` in all."""

    def __init__(self, groups: Ints, rows: Ints, places: slice | Ints) -> None:
        self.groups, self.rows, self._places = groups, rows, places
        self._starts = rows.cumsum() - rows

    def gather(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[..., self._places] if isinstance(self._places, slice) else values.take(self._places, axis=-1)

    def reduce(self, operation: np.ufunc, gathered: NDArray[Any]) -> Floats:
        kind = np.int64 if gathered.dtype == np.bool_ else None
        return operation.reduceat(gathered, self._starts, axis=-1, dtype=kind).astype(np.float64, copy=False)

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        return per_group.repeat(self.rows, axis=-1)


class Groups:
    """Says to which of `size` groups each row belongs. A group may be empty.

    Values have the rows along their last axis, so several columns can go in at once. Results have the groups there.
    """

    def __init__(self, index: Ints, size: int) -> None:
        self.index = index
        self.size = size
        self.rows: Ints = np.bincount(index, minlength=size)

    @classmethod
    def single(cls, rows: int) -> Groups:
        return cls(np.zeros(rows, np.int64), 1)

    def figures(
        self, measure: Callable[[Runs, NDArray[Any]], Sequence[Floats]], values: NDArray[Any], empty: Sequence[float]
    ) -> Floats:
        """What `measure` finds in each group's values, one figure after the other. `empty` has those of no rows."""
        result = np.multiply.outer(empty, np.ones((*values.shape[:-1], self.size)))
        for runs in self._runs:
            result[..., runs.groups] = measure(runs, runs.gather(values))
        return result

    def reduce(self, operation: np.ufunc, values: NDArray[Any], empty: float = 0.0) -> Floats:
        result: Floats = self.figures(lambda runs, gathered: [runs.reduce(operation, gathered)], values, [empty])[0]
        return result

    def count(self, flags: NDArray[np.bool_]) -> Floats:
        return self.reduce(np.add, flags)

    def total(self, values: NDArray[Any]) -> Floats:
        """The sum of each group, without its NaNs."""
        total: Floats = self.figures(_total, values, [0])[0]
        return total

    def mean(self, values: NDArray[Any]) -> Floats:
        return ratio(self.total(values), self.count(~np.isnan(values)))

    @cached_property
    def _runs(self) -> list[Runs]:
        groups, order = self._layout()
        rows = self.rows[groups]
        starts = np.append(0, rows.cumsum())
        cuts = dict.fromkeys([*starts.searchsorted(np.arange(0, starts[-1], ROWS_AT_ONCE)).tolist(), len(groups)])
        spans = ((slice(first, end), slice(starts[first], starts[end])) for first, end in pairwise(cuts))
        return [Runs(groups[some], rows[some], places if order is None else order[places]) for some, places in spans]

    def _layout(self) -> tuple[Ints, Ints | None]:
        """The groups that have rows, and the rows in that order of groups, unless they are in it already."""
        groups = np.flatnonzero(self.rows)
        if (self.index[1:] >= self.index[:-1]).all():
            return groups, None
        # Each group goes where one of its rows is, so a log is gathered from nearby, by whatever it is sorted.
        row, place = np.arange(len(self.index), dtype=np.uint32), np.zeros(self.size, np.int64)
        place[self.index] = row
        # Sorting numbers that carry their row in the low bits is several times faster than argsort.
        keys = (place << 32).take(self.index)
        keys |= row
        keys.sort()
        keys &= (1 << 32) - 1
        return groups[place[groups].argsort()], keys


def _total(runs: Runs, gathered: NDArray[Any]) -> list[Floats]:
    """Floats add up differently in another order. So the values are first rounded to a step, a power of two, that
    is just coarse enough for every partial sum of the group to be exact.
    """
    values = gathered.astype(np.float64)
    values[np.isnan(values)] = 0
    bound = runs.reduce(np.maximum, np.abs(values)) * runs.rows
    step = np.ldexp(1.0, np.maximum(np.frexp(bound)[1] - 52, -1000))
    values /= runs.spread(step)
    return [runs.reduce(np.add, np.rint(values, out=values)) * step]
