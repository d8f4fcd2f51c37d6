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
_AT_ONCE = 1 << 16
_FEW_COLUMNS = 256
_ENOUGH = 96


def in_parts(count: int, cells: int) -> list[slice]:
    """Cut an axis, each entry of which has this many cells, so that the arrays that are made on the way stay small."""
    size = max(_AT_ONCE // max(cells, 1), 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def gaps(*shape: int) -> Floats:
    return np.full(shape, np.nan, np.float32)


def filled(values: Floats, fill: float | Floats = 0.0) -> Floats:
    return replaced(values, np.isnan(values), fill)


def replaced(values: Floats, where: Mask, fill: float | Floats = np.nan) -> Floats:
    """Twice as fast as `numpy.where`, since gaps come in runs."""
    values = np.array(values)
    np.copyto(values, fill, where=where)
    return values


def within(values: Floats, reach: Floats) -> Floats:
    """Three times as fast as `clip`, whose loop for arrays of limits is not vectorised."""
    values = np.minimum(values, reach)
    return np.maximum(values, -reach, out=values)


def ratio(top: Floats | Ints, bottom: Floats | Ints, otherwise: float = np.nan) -> Floats:
    is_defined = bottom > 0
    if np.count_nonzero(is_defined) == is_defined.size:
        return np.asarray(top / bottom, np.float32)
    out = np.full(np.broadcast(top, bottom).shape, otherwise, np.float32)
    np.divide(top, bottom, out=out, where=is_defined)
    return out


def totals(values: Floats, axis: Axis = 0) -> tuple[Floats, Floats]:
    """The sum and the count of what is there."""
    is_gap = np.isnan(values)
    return replaced(values, is_gap, 0).sum(axis), (~is_gap).sum(axis, dtype=np.float32)


def mean(values: Floats, axis: Axis = 0) -> Floats:
    return ratio(*totals(values, axis))


def median(values: Floats, axis: int = 0) -> Floats:
    """Many times faster than `numpy.nanmedian`, which leaves its vectorised path at the first gap."""
    size = values.shape[axis]
    ordered = values.transpose(*(each for each in range(values.ndim) if each != axis), axis).copy()
    ordered.sort()
    count = size - np.isnan(values).sum(axis, np.int32)
    firsts = np.arange(0, ordered.size, size).reshape(count.shape)
    middle: Floats = ordered.take(firsts + np.maximum(count - 1, 0) // 2) / 2 + ordered.take(firsts + count // 2) / 2
    return middle


def typical(values: Floats) -> Floats:
    """The median over devices, which are the second axis. Every so many will do, where enough have a value."""
    step = max(values.shape[1] // _ENOUGH, 1) | 1
    middle = median(some := values[:, ::step], 1)
    if step > 1:
        rows, metrics = ((~np.isnan(some)).sum(1) < _ENOUGH / 4).nonzero()
        middle[rows, metrics] = median(values[rows, :, metrics], 1)
    return middle


def quantile(values: Floats, share: float) -> Floats:
    """Along the first axis, without interpolation."""
    ordered = np.sort(np.moveaxis(values, 0, -1))
    count = (~np.isnan(ordered)).sum(-1, keepdims=True)
    return np.take_along_axis(ordered, (count * share).astype(np.int64), -1)[..., 0]


def grouped(values: NDArray[Any], firsts: Ints, fill: float = np.nan) -> NDArray[Any]:
    """Cut the first axis at `firsts`. The result is by place in a group, then by group; the shorter ones are padded."""
    ends = np.append(firsts[1:], len(values))
    places = firsts + np.arange((ends - firsts).max())[:, None]
    groups: NDArray[Any] = values.take(places, 0, mode="clip")
    groups[places >= ends] = fill
    return groups


def accumulate(values: Floats | Ints) -> None:
    """A running sum along the first axis, in place. Numpy's own takes one column at a time, which suits only a few."""
    if values[0].size < _FEW_COLUMNS:
        values.cumsum(0, out=values)
    else:
        for before, row in pairwise(values):
            row += before


def runs(holds: Mask, before: Ints) -> Ints:
    """Down each column: how many in a row hold, carrying on from `before`."""
    lengths = np.zeros(holds.shape, np.int64)
    if len(some := np.flatnonzero(holds.any(0))):
        count = holds[:, some].cumsum(0) + before[some]
        lengths[:, some] = count - np.maximum.accumulate(count * ~holds[:, some])
    return lengths


def recency(values: Floats) -> Ints:
    """Down each column: how many values there are from each row on, so 1 at the last."""
    counts: Ints = (~np.isnan(values))[::-1].cumsum(0)[::-1]
    return counts


def widen(values: NDArray[Any], devices: int, axis: int, fill: float = np.nan) -> NDArray[Any]:
    """Make room for new devices at the end of an axis."""
    if values.shape[axis] == devices:
        return values
    room = [(0, 0)] * values.ndim
    room[axis] = (0, devices - values.shape[axis])
    return np.pad(values, room, constant_values=fill)


class Recent:
    """The latest few figures of many series, newest first. A series without a new figure keeps its old ones."""

    def __init__(self, depth: int, *shape: int) -> None:
        self.figures = gaps(depth, *shape)

    def push(self, figures: Floats, at: slice = ALL) -> None:
        """`at` is on the last axis, here and below."""
        old = self.figures[..., at]
        np.copyto(old, np.concatenate([figures[None], old[:-1]]), where=~np.isnan(figures))

    def median(self, at: slice = ALL) -> Floats:
        return median(self.figures[..., at])

    def count(self) -> Floats:
        count: Floats = (~np.isnan(self.figures)).sum(0, np.float32)
        return count

    def grow(self, devices: int) -> None:
        self.figures = widen(self.figures, devices, axis=1)
