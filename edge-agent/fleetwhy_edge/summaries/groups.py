"""Rows in groups, and sums over them that do not depend on the order of the rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.blocks import ROWS_AT_ONCE, Narrow, blocks, counted, narrowest, side_by_side
from fleetwhy_edge.summaries.blocks import Ints as Ints

Floats = NDArray[np.float64]


def distinct(keys: NDArray[np.integer[Any]], narrow: bool = False) -> tuple[Ints, Narrow]:
    """The sorted distinct keys, and each key's place among them; without sorting, where the keys lie close.

    The places have 64 bits, unless they are asked to be `narrow`.
    """
    lowest, highest = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    if highest - lowest >= 4 * len(keys):
        found, place = np.unique(keys, return_inverse=True)
        return found.astype(np.int64), place
    used = np.zeros(highest - lowest + 1, np.bool_)
    for some in blocks(len(keys)):
        used[np.subtract(keys[some], lowest, dtype=np.int64)] = True
    found = np.flatnonzero(used)
    places, place = (np.empty(len(each), narrowest(0, len(found)) if narrow else np.int64) for each in (used, keys))
    if len(found) == len(used):  # no gaps, so there is nothing to look up
        np.subtract(keys, lowest, out=place, dtype=np.int64, casting="unsafe")
        return found + lowest, place
    places[found] = np.arange(len(found))
    for some in blocks(len(keys)):
        place[some] = places.take(np.subtract(keys[some], lowest, dtype=np.int64))
    return found + lowest, place


def ratio(top: NDArray[Any] | float, bottom: NDArray[Any] | float) -> Floats:
    """NaN where the bottom is zero."""
    result: Floats = top / np.where(bottom == 0, np.nan, bottom).astype(np.float64, copy=False)
    return result


class Runs:
    """Some groups with the rows of each side by side: about `ROWS_AT_ONCE` in all."""

    def __init__(self, groups: Ints, rows: Ints, places: slice | Narrow) -> None:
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

    def __init__(self, index: Narrow, size: int) -> None:
        self.index = index
        self.size = size
        self.rows = counted(index, size)

    @classmethod
    def by(cls, keys: Narrow) -> tuple[Ints, Groups]:
        """The sorted distinct keys, and a group for each."""
        found, index = distinct(keys, narrow=True)
        return found, cls(index, len(found))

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

    def _layout(self) -> tuple[Ints, Narrow | None]:
        """The groups that have rows, and the rows in that order of groups, unless they are in it already."""
        groups = np.flatnonzero(self.rows)
        if (self.index[1:] >= self.index[:-1]).all():
            return groups, None
        # Each group goes where one of its rows is, so a log is gathered from nearby, by whatever it is sorted.
        place = np.zeros(self.size, np.int64)
        for some in blocks(len(self.index)):
            place[self.index[some].astype(np.intp)] = np.arange(some.start, some.stop)
        groups = groups[place[groups].argsort()]
        place[groups] = self.rows[groups].cumsum() - self.rows[groups]
        return groups, side_by_side(self.index, place)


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
