"""Work on the rows of a long log a block at a time. Fresh memory for a whole column costs more than most sums on it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Narrow = NDArray[np.signedinteger[Any]]
"""Whole numbers that may be as narrow as their size allows, so they have to be widened before any arithmetic."""

ROWS_AT_ONCE = 1 << 16
"""Arrays of this length stay in the processor's cache, and need no fresh memory."""


def blocks(rows: int) -> Iterator[slice]:
    return (slice(first, min(first + ROWS_AT_ONCE, rows)) for first in range(0, rows, ROWS_AT_ONCE))


def narrowest(lowest: int, highest: int) -> np.dtype[Any]:
    return np.min_scalar_type(min(lowest, -1 - highest))


def narrowly(work: Callable[..., Ints], *columns: Narrow) -> Narrow:
    """What `work` makes of each row of these columns, which it gets in 64 bits."""
    result = np.empty(len(columns[0]), np.int8)
    for some in blocks(len(result)):
        part = work(*(column[some].astype(np.int64, copy=False) for column in columns))
        if (kind := narrowest(int(part.min()), int(part.max()))).itemsize > result.itemsize:
            done, result = result[: some.start], np.empty(len(result), kind)
            result[: some.start] = done
        result[some] = part
    return result


def counted(index: Narrow, size: int) -> Ints:
    """How often each number below `size` occurs."""
    counts = np.zeros(size, np.int64)
    for some in blocks(len(index)):
        np.add.at(counts, index[some], 1)
    return counts


def side_by_side(index: Narrow, starts: Ints) -> Narrow:
    """The numbers of the rows, with those of each group in order from its place in `starts`: a counting sort."""
    order, free = np.empty(len(index), narrowest(0, len(index))), starts.copy()
    for some in blocks(len(index)):
        row = np.arange(some.stop - some.start)
        # Sorting numbers that carry their row in the low bits is several times faster than argsort.
        keys = np.multiply(index[some], ROWS_AT_ONCE, dtype=np.int64)
        keys |= row
        keys.sort()
        group = keys // ROWS_AT_ONCE
        edges = np.flatnonzero(np.concatenate([[True], group[1:] != group[:-1], [True]]))
        groups, sizes = group[edges[:-1]], np.diff(edges)
        row += (free[groups] - edges[:-1]).repeat(sizes)
        keys &= ROWS_AT_ONCE - 1
        keys += some.start
        order[row] = keys.astype(order.dtype)
        free[groups] += sizes
    return order
