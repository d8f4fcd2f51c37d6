"""Sudden moves in several metrics at once, on devices whose noise no formula describes."""

import math

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, gaps, quantile, widen
from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.tune import T
from fleetwhy_monitor.watchlist import Watchlist

_TOGETHER = 3
_METRICS = range(2 * _TOGETHER, 201)
_DAYS = 14
_USUAL = T("bq", 0.8)
_LATELY = 6
"""For this many blocks after a metric has spiked, it has to spike higher to count."""
_FEWEST_BLOCKS = 16
_LARGEST = 200
_RIDGE = 0.1


def threshold(strictness: float) -> float:
    """The tail of the scores falls off like a power."""
    return T("bthr", 2.8) * math.exp(strictness / 6)


class Bursts:
    """For metrics without a direction, such as a server's counters, which wander and spike all day.

    Each is surprising in three ways: against its normal, against the last quarter of an hour, and against what the
    device's other metrics predict. Each way is scaled by its usual hourly peak. The score is the geometric mean of
    the three most surprising metrics, so that one counter alone cannot page.

    Inputs are rounded to binary fractions, which makes every sum exact and so the same in any batch.
    """

    def __init__(self, clock: Clock, watchlist: Watchlist) -> None:
        undirected = np.flatnonzero(watchlist.pages & (watchlist.sign == 0))
        self.metrics: Ints = undirected if len(undirected) in _METRICS else undirected[:0]
        count = len(self.metrics)
        self._block = max(clock.windows(HOUR), 12)
        self._before = np.zeros((max(clock.windows(HOUR / 4), 3), 0, count))
        self._peaks = gaps(max(_DAYS * clock.lesson // self._block, _FEWEST_BLOCKS), 4, 0, count)
        """A ring by block: the three ways, then their scaled mean."""
        self._usual = gaps(3, 0, count)
        self._products = np.zeros((0, count, count), np.float32)
        self._residual = np.zeros((0, count, count))
        self._latest = -1

    def grow(self, devices: int) -> None:
        self._before = widen(self._before, devices, 1, 0)
        self._peaks, self._usual = widen(self._peaks, devices, 2), widen(self._usual, devices, 1)
        self._products, self._residual = widen(self._products, devices, 0, 0), widen(self._residual, devices, 0, 0)

    def scores(self, start: int, shifts: Floats) -> Floats:
        """By window and device, from uncut shifts."""
        scores = np.zeros(shifts.shape[:2], np.float32)
        if not len(self.metrics):
            return scores
        ways = self._ways(shifts[..., self.metrics])
        surprise = (ways / self._usual[:, None]).sum(0) / 3
        for block in range(start // self._block, (start + len(shifts) - 1) // self._block + 1):
            rows = slice(max(block * self._block - start, 0), (block + 1) * self._block - start)
            lately = self._peaks[np.arange(block - _LATELY, block) % len(self._peaks), 3]
            fresh = filled(surprise[rows] / np.fmax(np.fmax.reduce(lately), 1) ** T("bp", 0.75))
            top = np.sort(fresh, axis=2)[..., -_TOGETHER:].clip(0, T("cap", 8))
            scores[rows] = np.cbrt(top[..., 0] * top[..., 1] * top[..., 2])
            self._note(block, np.fmax.reduce(np.concatenate([ways[:, rows], surprise[None, rows]]), axis=1))
        return scores

    def learn(self, shifts: Floats) -> None:
        if not len(self.metrics):
            return
        enough = (~np.isnan(self._peaks[:, :3])).sum(0) >= _FEWEST_BLOCKS
        self._usual = np.where(enough, np.maximum(quantile(self._peaks[:, :3], _USUAL), 1), np.nan)
        tame = filled(shifts[..., self.metrics]).clip(-6, 6).swapaxes(0, 1)
        self._products += (tame.swapaxes(1, 2) @ tame / len(shifts) - self._products) / 8
        power = np.einsum("dii->d", self._products)[:, None, None] / len(self.metrics)
        precision = np.linalg.inv(self._products + (_RIDGE * power + 1e-3) * np.eye(len(self.metrics)))
        self._residual = np.round(precision / np.einsum("dii->di", precision)[:, None] * 1024) / 1024

    def _ways(self, shifts: Floats) -> Floats:
        level = np.round(filled(shifts).clip(-_LARGEST, _LARGEST) * 64).astype(np.float64) / 64
        reach = len(self._before)
        known = np.concatenate([self._before, level])
        self._before = known[-reach:]
        sums = known.cumsum(0) - known
        jump = level - (sums[reach:] - sums[:-reach]) / reach
        # Only tame values predict the others, or one wild counter would make them all look wrong.
        tame = level.clip(-T("tame", 5), T("tame", 5))
        cross = level - tame + (tame.swapaxes(0, 1) @ self._residual).swapaxes(0, 1)
        return np.where(np.isnan(shifts), np.float32(np.nan), np.abs(np.stack([level, jump, cross], dtype=np.float32)))

    def _note(self, block: int, peaks: Floats) -> None:
        size = len(self._peaks)
        self._peaks[np.arange(max(self._latest + 1, block + 1 - size), block + 1) % size] = np.nan
        self._peaks[block % size] = np.fmax(self._peaks[block % size], peaks)
        self._latest = block
