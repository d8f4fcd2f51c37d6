"""What the confidences promised in earlier windows, so that a late label is held against its own window."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures.timeline import keys, latest

NO_PROMISES: Floats = np.zeros((0, 3))
_DENSITY = 16


class Promises:
    """Each device keeps its last 16 windows, every second of its last 32, every fourth of its last 64, and so on.

    That is about 100 rows for a year: the window's number, its start and its mean confidence. A label finds only
    what was kept when it arrived, so one long batch gives the same as many short ones.
    """

    def __init__(self, kept: Sequence[Floats], device: Ints, start: Ints, promised: Floats) -> None:
        """The new windows are sorted by device and time, and follow those that are `kept` for each device."""
        following = np.array([each[-1, 0] + 1 if len(each) else 0 for each in kept])
        number = following[device] + np.arange(len(device)) - np.searchsorted(device, device)
        owner = np.concatenate([np.repeat(np.arange(len(kept)), [len(each) for each in kept]), device])
        order = np.argsort(owner, kind="stable")
        self._rows = np.concatenate([*kept, np.column_stack([number, start, promised])])[order]
        self._device, self._size = owner[order], len(kept)
        self._number = self._rows[:, 0].astype(np.int64)
        self._times = keys(self._device, self._rows[:, 1].astype(np.int64))

    def at(self, device: Ints, start: Ints, asked: Ints) -> Floats:
        """The promise of the windows that hold `start`, as it was kept at the time `asked`. NaN before the first."""
        row = latest(self._times, keys(device, start))
        found = row >= 0
        number, now = self._number[row[found]], self._number[latest(self._times, keys(device, asked))[found]]
        while not (is_kept := _is_kept(number, now)).all():
            number = np.where(is_kept, number, number & (number - 1))
        result = np.full(len(device), np.nan)
        result[found] = self._rows[latest(keys(self._device, self._number), keys(device[found], number)), 2]
        return result

    def kept(self) -> list[Floats]:
        now = self._number[np.searchsorted(self._device, self._device, side="right") - 1]
        is_kept = _is_kept(self._number, now)
        rows, edges = self._rows[is_kept], np.searchsorted(self._device[is_kept], np.arange(self._size + 1))
        return [rows[start:end].copy() for start, end in pairwise(edges.tolist())]


def _is_kept(number: Ints, now: Ints) -> NDArray[np.bool_]:
    result: NDArray[np.bool_] = (number == 0) | (now - number < _DENSITY * (number & -number))
    return result
