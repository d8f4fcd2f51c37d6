"""Rows in the order of their owner, such as a device, and then of time."""

import numpy as np

from fleetwhy_edge.summaries.groups import Ints

_TIME_BITS = 36


def keys(owner: Ints, time: Ints) -> Ints:
    """One number that sorts like the pair. Times are Unix seconds, or anything smaller."""
    result: Ints = (owner.astype(np.int64) << _TIME_BITS) + time + (1 << _TIME_BITS - 1)
    return result


def owners(rows: Ints) -> Ints:
    return rows >> _TIME_BITS


def latest(rows: Ints, wanted: Ints) -> Ints:
    """For each wanted key, the last of the sorted `rows` that has its owner and is not later; -1 if there is none."""
    place = np.searchsorted(rows, wanted, side="right") - 1
    return np.where(owners(np.append(rows, -1)[place]) == owners(wanted), place, -1)
