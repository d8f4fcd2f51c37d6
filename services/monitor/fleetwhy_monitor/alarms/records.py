"""One metric that goes far beyond anything it has done lately, and stays there."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Mask, Recent, gaps, runs, widen
from fleetwhy_monitor.watchlist import Watchlist

LASTS = 3
"""For this many windows in a row, because counters spike for one or two."""
_BEYOND = 4
_DAYS, _FEWEST_DAYS = 14, 3


class Records:
    """On a restless device the scan is nearly deaf and a burst takes several metrics, so this is the last resort."""

    def __init__(self, watchlist: Watchlist) -> None:
        self._metrics = watchlist.undirected
        count = len(self._metrics)
        self._days = Recent(_DAYS, 0, count)
        self._today, self._limit = gaps(0, count), gaps(0, count)
        self._run = np.zeros((0, count), np.int64)

    def grow(self, devices: int) -> None:
        self._days.grow(devices)
        self._today, self._limit = widen(self._today, devices, 0), widen(self._limit, devices, 0)
        self._run = widen(self._run, devices, 0, 0)

    def broken(self, shifts: Floats) -> Mask:
        """By window and device, from uncut shifts: whether a metric has just been beyond its limit for long enough."""
        if not len(self._metrics):
            return np.zeros(shifts.shape[:2], bool)
        sizes = np.abs(shifts.take(self._metrics, 2))
        self._today = np.fmax(self._today, np.fmax.reduce(sizes))
        lengths = runs((sizes > self._limit).reshape(len(sizes), -1), self._run.ravel()).reshape(sizes.shape)
        self._run = lengths[-1].copy()
        broken: Mask = (lengths == LASTS).any(2)
        return broken

    def end_day(self) -> None:
        self._days.push(self._today)
        self._today[:] = np.nan
        limit = _BEYOND * (np.fmax.reduce(self._days.figures) + 1)
        self._limit = np.where(self._days.count() >= _FEWEST_DAYS, limit, np.nan)
