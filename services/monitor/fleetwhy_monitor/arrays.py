"""Array helpers for data with gaps. NaN is a gap, and a statistic of nothing is NaN without a warning."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Axis = int | tuple[int, ...]
ALL = slice(None)
_AT_ONCE = 1 << 18


def in_parts(count: int, cells: int) -> list[slice]:
    """Cut an axis, each entry of which has this many cells, so that the arrays that are made on the way stay small."""
    size = max(_AT_ONCE // max(cells, 1), 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def gaps(*shape: int) -> Floats:
    return np.full(shape, np.nan, np.float32)


def filled(values: Floats, fill: float | Floats = 0.0) -> Floats:
    return np.where(np.isnan(values), fill, values)


def ratio(top: Floats | Ints, bottom: Floats | Ints, otherwise: float = np.nan) -> Floats:
    is_defined = bottom > 0
    if is_defined.all():
        return np.asarray(top / bottom, np.float32)
    out = np.full(np.broadcast(top, bottom).shape, otherwise, np.float32)
    np.divide(top, bottom, out=out, where=is_defined)
    return out


def totals(values: Floats, axis: Axis = 0) -> tuple[Floats, Floats]:
    """The sum and the count of what is there."""
    seen = ~np.isnan(values)
    return np.where(seen, values, 0).sum(axis), seen.sum(axis, dtype=np.float32)


def mean(values: Floats, axis: Axis = 0) -> Floats:
    return ratio(*totals(values, axis))


def median(values: Floats, axis: int = 0) -> Floats:
    """Many times faster than `numpy.nanmedian`, which leaves its vectorised path at the first gap."""
    ordered = np.moveaxis(values, axis, -1).copy()
    ordered.sort()
    count = values.shape[axis] - np.isnan(values).sum(axis, np.int32)[..., None]
    middle = np.take_along_axis(ordered, np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], -1), -1)
    return middle[..., 0] / 2 + middle[..., 1] / 2


def quantile(values: Floats, share: float) -> Floats:
    """Along the first axis, without interpolation."""
    ordered = np.sort(np.moveaxis(values, 0, -1))
    count = (~np.isnan(ordered)).sum(-1, keepdims=True)
    return np.take_along_axis(ordered, (count * share).astype(np.int64), -1)[..., 0]


def accumulate(values: Floats) -> None:
    """A running sum along the first axis, in place. Numpy's own walks down one column at a time, which is slow."""
    for before, row in pairwise(values):
        row += before


def runs(holds: Mask, before: Ints) -> Ints:
    """Along the first axis: how many in a row hold, carrying on from `before`."""
    count = holds.cumsum(0) + before
    lengths: Ints = count - np.maximum.accumulate(count * ~holds)
    return lengths


def widen(values: NDArray[Any], devices: int, axis: int, fill: float = np.nan) -> NDArray[Any]:
    """Make room for new devices at the end of an axis."""
    room = [(0, 0)] * values.ndim
    room[axis] = (0, devices - values.shape[axis])
    return np.pad(values, room, constant_values=fill)


class Recent:
    """The latest few figures of many series, newest first. A series without a new figure keeps its old ones."""

    def __init__(self, depth: int, *shape: int, kind: type[np.floating[Any]] = np.float32) -> None:
        self.figures = np.full((depth, *shape), np.nan, kind)

    def push(self, figures: Floats, at: Ints | slice = ALL) -> None:
        """`at` is on the last axis, here and below."""
        old = self.figures[..., at]
        self.figures[..., at] = np.where(np.isnan(figures), old, np.concatenate([figures[None], old[:-1]]))

    def median(self, at: Ints | slice = ALL) -> Floats:
        figures = self.figures[..., at].astype(np.float32, copy=False)
        if len(figures) != 3:
            return median(figures)
        first, second, third = figures  # The rota's arrays are large, and this is ten times faster than a sort.
        low, high = np.fmin(first, second), np.fmax(first, second)
        middle: Floats = np.where(np.isnan(third), low / 2 + high / 2, np.maximum(low, np.minimum(high, third)))
        return middle

    def count(self, at: Ints | slice = ALL) -> Floats:
        count: Floats = (~np.isnan(self.figures[..., at])).sum(0, np.float32)
        return count

    def grow(self, devices: int) -> None:
        self.figures = widen(self.figures, devices, axis=1)
