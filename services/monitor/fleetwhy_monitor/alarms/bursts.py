"""Sudden moves in several metrics at once, on devices whose noise no formula describes."""

import math

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled, gaps, in_parts, median, quantile, widen
from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.watchlist import Watchlist

_THRESHOLD = 2.3
_METRICS = range(6, 201)
_TOGETHER = 4
"""How many of the most surprising metrics make the score."""
_LEAD = 3
"""No metric counts as more than this many times the third most surprising: two may spike together by chance."""
_MOST_SURPRISE = 12
_DAYS = 14
_USUAL = 0.8
"""The quantile of the blocks' peaks that counts as usual."""
_LEAST_PEAK = 0.7
"""Added in quadrature to a usual peak, so that a nearly flat series does not make much of nothing."""
_LATELY, _DISCOUNT = 6, 0.75
"""For this many blocks after a metric has spiked, its surprise is divided by that spike to this power."""
_FEWEST_BLOCKS = 16
_LARGEST, _TAME = 200, 8
"""The most that a shift counts as, and the most where it predicts another."""
_RIDGE = 0.1


def covered(watchlist: Watchlist) -> Ints:
    """The metrics that are watched for bursts."""
    return watchlist.undirected if len(watchlist.undirected) in _METRICS else watchlist.undirected[:0]


class Bursts:
    """For metrics without a direction, such as a server's counters, which wander and spike all day.

    Each is surprising in three ways: against its normal, against the last quarter of an hour, and against what the
    device's other metrics predict. Each way is scaled by its usual peak in a block of about an hour. The score is the
    geometric mean of the most surprising metrics, so that it takes three to page, however wild one or two are.

    Inputs are rounded to binary fractions, which makes every sum exact and so the same in any batch.
    """

    def __init__(self, clock: Clock, watchlist: Watchlist, strictness: float) -> None:
        self._threshold = _THRESHOLD * math.exp(strictness / 6)  # The tail of the scores falls off like a power.
        self._metrics = covered(watchlist)
        count = len(self._metrics)
        self._block = max(clock.windows(HOUR), 12)
        self._before = np.zeros((max(clock.windows(HOUR / 4), 3), 0, count))
        blocks = max(_DAYS * clock.lesson // self._block, _FEWEST_BLOCKS)
        self._peaks = np.full((blocks, 4, 0, count), np.nan, np.float16)
        """A ring by block: the three ways, then their scaled mean."""
        self._top_scores = gaps(len(self._peaks), 0)
        self._usual = gaps(3, 0, count)
        self._scale = 1.0
        self._products = np.zeros((0, count, count), np.float32)
        self._today, self._windows = np.zeros_like(self._products), 0
        self._residual = np.zeros((0, count, count))
        self._latest = -1

    def grow(self, devices: int) -> None:
        self._before, self._top_scores = widen(self._before, devices, 1, 0), widen(self._top_scores, devices, 1)
        self._peaks, self._usual = widen(self._peaks, devices, 2), widen(self._usual, devices, 1)
        self._products, self._residual = widen(self._products, devices, 0, 0), widen(self._residual, devices, 0, 0)
        self._today = widen(self._today, devices, 0, 0)

    def found(self, start: int, shifts: Floats) -> Mask:
        """By window and device, from uncut shifts."""
        scores = np.zeros(shifts.shape[:2], np.float32)
        if not len(self._metrics):
            return scores > 0
        ways = self._ways(shifts[..., self._metrics])
        surprise = (ways / self._usual[:, None]).sum(0) / 3
        for block in range(start // self._block, (start + len(shifts) - 1) // self._block + 1):
            rows = slice(max(block * self._block - start, 0), (block + 1) * self._block - start)
            lately = self._peaks[np.arange(block - _LATELY, block) % len(self._peaks), 3].astype(np.float32)
            fresh = filled(surprise[rows] / np.fmax(np.fmax.reduce(lately), 1) ** _DISCOUNT)
            top = np.sort(fresh, axis=2)[..., -_TOGETHER:].clip(0, _MOST_SURPRISE)
            top = np.minimum(top, _LEAD * top[..., -3, None])
            scores[rows] = top.prod(2) ** (1 / _TOGETHER)
            peaks = np.fmax.reduce(np.concatenate([ways[:, rows], surprise[None, rows]]), axis=1)
            self._keep(block, peaks, scores[rows].max(0))
        return scores / self._scale > self._threshold

    def note(self, shifts: Floats) -> None:
        if not len(self._metrics):
            return
        tame = shifts[..., self._metrics].clip(-6, 6).swapaxes(0, 1)
        self._today += tame.swapaxes(1, 2) @ tame
        self._windows += len(shifts)

    def end_day(self) -> None:
        if not len(self._metrics):
            return
        for devices in in_parts(len(self._today), self._peaks[:, :3, 0].size):
            self._usual[:, devices] = np.hypot(_usual(self._peaks[:, :3, devices].astype(np.float32)), _LEAST_PEAK)
        # More metrics and shorter windows give more chances of a high score. But a wilder fleet also has more that
        # is worth a page, so the scores are brought only halfway to one scale.
        self._scale = math.sqrt(max(float(filled(median(_usual(self._top_scores)), 1)), 0.5))
        self._products += (self._today / self._windows - self._products) / 8
        self._today[:], self._windows = 0, 0
        power = np.einsum("dii->d", self._products)[:, None, None] / len(self._metrics)
        precision = np.linalg.inv(self._products + (_RIDGE * power + 1e-3) * np.eye(len(self._metrics)))
        self._residual = np.round(precision / np.einsum("dii->di", precision)[:, None] * 1024) / 1024

    def _ways(self, shifts: Floats) -> Floats:
        level = np.round(filled(shifts).clip(-_LARGEST, _LARGEST) * 64).astype(np.float64) / 64
        reach = len(self._before)
        known = np.concatenate([self._before, level])
        self._before = known[-reach:]
        sums = known.cumsum(0) - known
        jump = level - (sums[reach:] - sums[:-reach]) / reach
        ways = np.abs(np.stack([level, jump, self._unexplained(level)], dtype=np.float32))
        return np.where(np.isnan(shifts), np.float32(np.nan), ways)

    def _unexplained(self, level: Floats) -> Floats:
        """One or two wild counters would make all the others look wrong, so what those predict stands in for them."""
        size = np.abs(level)
        is_wild = size > 2 * np.sort(size)[..., -3, None]
        tame = level.clip(-_TAME, _TAME) * ~is_wild
        tame -= self._residuals(tame) * is_wild
        unexplained: Floats = level - tame + self._residuals(tame)
        return unexplained

    def _residuals(self, level: Floats) -> Floats:
        residuals: Floats = (level.swapaxes(0, 1) @ self._residual).swapaxes(0, 1)
        return residuals

    def _keep(self, block: int, peaks: Floats, scores: Floats) -> None:
        size = len(self._peaks)
        stale = np.arange(max(self._latest + 1, block + 1 - size), block + 1) % size
        self._peaks[stale] = self._top_scores[stale] = np.nan
        self._peaks[block % size] = np.fmax(self._peaks[block % size], peaks)
        self._top_scores[block % size] = np.fmax(self._top_scores[block % size], np.where(scores > 0, scores, np.nan))
        self._latest = block


def _usual(peaks: Floats) -> Floats:
    return np.where((~np.isnan(peaks)).sum(0) >= _FEWEST_BLOCKS, quantile(peaks, _USUAL), np.nan)
