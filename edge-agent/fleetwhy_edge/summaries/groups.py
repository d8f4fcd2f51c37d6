"""Rows in groups, and sums over them that do not depend on the order of the rows."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def distinct(keys: NDArray[np.integer[Any]]) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's place among them; without sorting, where the keys lie close."""
    if not len(keys) or int(keys.max()) - int(keys.min()) > 4 * len(keys):
        found, place = np.unique(keys, return_inverse=True)
        return found.astype(np.int64), place
    lowest = int(keys.min())
    offsets = keys - lowest
    used = np.zeros(int(offsets.max()) + 1, np.bool_)
    used[offsets] = True
    return np.flatnonzero(used) + lowest, (np.cumsum(used) - 1)[offsets]


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """NaN where the bottom is zero."""
    result: Floats = np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom != 0)
    return result


class Groups:
    """Says to which of `size` groups each row belongs. A group may be empty."""

    def __init__(self, index: Ints, size: int) -> None:
        self.index = index
        self.size = size
        self.rows: Ints = np.bincount(index, minlength=size)
        self._used = np.flatnonzero(self.rows)
        self._starts = (np.cumsum(self.rows) - self.rows)[self._used]

    @classmethod
    def single(cls, rows: int) -> Groups:
        return cls(np.zeros(rows, np.int64), 1)

    def columns(self, width: int) -> Groups:
        """For a matrix with these rows, laid out column after column: one group for each column and group."""
        return Groups((np.arange(width)[:, None] * self.size + self.index).ravel(), width * self.size)

    @cached_property
    def _order(self) -> Ints | None:
        if (self.index[1:] >= self.index[:-1]).all():
            return None
        # Sorting numbers that carry their row in the low bits is several times faster than argsort.
        keys = self.index << 32
        keys |= np.arange(len(keys))
        keys.sort()
        keys &= (1 << 32) - 1
        return keys

    def gather(self, values: NDArray[Any]) -> NDArray[Any]:
        """The values with those of each group side by side, as `reduce` and `spread` have them."""
        return values if self._order is None else values.take(self._order)

    def reduce(self, operation: np.ufunc, gathered: NDArray[Any], empty: float = 0.0) -> Floats:
        result = np.full(self.size, empty)
        kind = np.int64 if gathered.dtype == np.bool_ else None
        result[self._used] = operation.reduceat(gathered, self._starts, dtype=kind)
        return result

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(per_group, self.rows)

    def count(self, flags: NDArray[np.bool_]) -> Floats:
        return self.reduce(np.add, self.gather(flags))

    def total(self, values: NDArray[Any]) -> Floats:
        """The sum of each group, without its NaNs.

        Floats add up differently in another order. So the values are first rounded to a step, a power of two, that
        is just coarse enough for every partial sum of the group to be exact.
        """
        gathered = self.gather(values).astype(np.float64)
        gathered[np.isnan(gathered)] = 0
        bound = self.reduce(np.maximum, np.abs(gathered)) * self.rows
        step = np.ldexp(1.0, np.maximum(np.frexp(bound)[1] - 52, -1000))
        gathered /= self.spread(step)
        total: Floats = self.reduce(np.add, np.rint(gathered, out=gathered)) * step
        return total

    def mean(self, values: NDArray[Any]) -> Floats:
        return ratio(self.total(values), self.count(~np.isnan(values)))
