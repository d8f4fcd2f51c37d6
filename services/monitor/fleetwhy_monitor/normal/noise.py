"""How far sums of healthy shifts really wander, over windows and over devices."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from fleetwhy_monitor.alarms.scopes import Scopes
from fleetwhy_monitor.arrays import Floats, Ints, Mask, Recent, filled, median, ratio, widen
from fleetwhy_monitor.normal.lockstep import LEVELS, Lockstep
from fleetwhy_monitor.watchlist import Watchlist

HORIZONS = (1, 2, 4, 8, 16, 32)
_MEMORY = 0.95
_PRIOR_BLOCKS = 12
_OWN_BLOCKS = 40
_DOUBT = 30
"""A variance above 1 is raised until the fleet has seen many more blocks than this."""
_PRIOR_CORRELATION = 0.15
_NEW_LEVEL = 5.0
"""In standard errors of the longest horizon."""


class Noise:
    """Theory says that a sum of n shifts on k devices has variance nk. Real series are autocorrelated, and
    neighbours move together, so trusting it pages all day. This measures both, for each horizon.
    """

    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist, self._watched = watchlist, watchlist.watched
        # Each has two sums: that of the days before, and today's.
        self._power = np.zeros((2, 2, len(HORIZONS), 0, len(watchlist)), np.float32)
        self._together = np.zeros((2, 2, len(HORIZONS), len(self._watched), 0), np.float32)
        self._products = np.zeros((2, len(self._watched), len(self._watched)))
        self._peaks, self._lockstep = Recent(14, 0), Lockstep(len(self._watched))
        self._asked: dict[tuple[int, bytes], Floats] = {}
        """The correlations of groups, by kind and members, until more is learnt."""
        self._settle()

    def grow(self, devices: int) -> None:
        self._power = widen(self._power, devices, 3, 0)
        self._peaks.grow(devices)
        self._lockstep.grow(devices)
        self._settle()

    def over(self, windows: int) -> Floats:
        """By device and metric: the variance of a sum of this many shifts, divided by their number."""
        variance: Floats = self.variance[bisect_left(HORIZONS, min(windows, HORIZONS[-1]))]
        return variance

    def independence(self) -> Floats:
        """By watched metric: 1 less its highest correlation with another. Accuracy and F1 are nearly one witness."""
        sizes = np.sqrt(self._products[0].diagonal())
        alike = np.abs(ratio(self._products[0], np.outer(sizes, sizes), 0))
        np.fill_diagonal(alike, 0)
        independence: Floats = 1 - alike.max(1, initial=0)
        return independence

    def usual_correlation(self, kinds: Ints | int) -> Floats:
        """By horizon, watched metric and group: between two devices of a group of that kind."""
        return self._correlation.take(kinds, 2, mode="clip")

    def correlation(self, scopes: Scopes, groups: Ints) -> Floats:
        """By group, horizon and watched metric: between two of its devices. That of its kind, or more."""
        found = []
        for group, kind in zip(groups.tolist(), scopes.kinds[groups].tolist(), strict=True):
            if (key := (kind, (members := scopes.members(group)).tobytes())) not in self._asked:
                self._asked[key] = self._lockstep.raised(self.usual_correlation(kind), members)
            found.append(self._asked[key])
        return np.array(found)

    def note(self, shifts: Floats, is_healthy: Mask, scopes: Scopes) -> None:
        """Take in some of the day's shifts, which are used up."""
        sums, counts, watched = np.multiply(shifts, is_healthy, out=shifts), is_healthy.view(np.uint8), self._watched
        self._asked.clear()
        self._leave_out_new_levels(sums, counts)
        for level, horizon in enumerate(HORIZONS):
            if level:
                even = len(sums) // 2 * 2
                sums, counts = sums[0:even:2] + sums[1:even:2], counts[0:even:2] + counts[1:even:2]
            if not len(sums):
                break
            full, variance = (counts > horizon // 2).astype(np.float32), self.variance[level]
            scores = sums / np.sqrt(counts.clip(1, horizon) * variance if level else variance)
            scores.clip(-4, 4, out=scores)
            scores *= full
            self._power[1, 0, level] += np.einsum("tdm,tdm->dm", scores, scores) * variance
            self._power[1, 1, level] += full.sum(0)
            scores, full = scores.swapaxes(0, 1)[..., watched], full.swapaxes(0, 1)[..., watched]
            if level == 1:
                flat = scores.reshape(scores.shape[0] * scores.shape[1], -1)
                self._products[1] += flat.T @ flat
            self._learn_together(level, scores, full, scopes)
            if level < LEVELS:
                self._lockstep.note(level, scores)

    def end_day(self, peaks: Floats) -> None:
        """`peaks` are each device's highest score that day, healthy or not."""
        pairs: list[Floats] = [self._power, self._products, self._together]
        for sums in pairs:
            sums[0], sums[1] = sums[0] * _MEMORY + sums[1], 0
        self._peaks.push(peaks)
        self._settle()

    def _leave_out_new_levels(self, shifts: Floats, counts: Ints) -> None:
        """A step that cannot page stands until the level follows. Taken for noise, it would hide faults for weeks."""
        sums, n = shifts.sum(0), counts.sum(0, np.float32)
        is_far = sums**2 * np.minimum(n, HORIZONS[-1]) > (_NEW_LEVEL * n) ** 2 * self.variance[-1]
        devices, metrics = (is_far & (self._watchlist.harm(sums) <= 0)).nonzero()
        shifts[:, devices, metrics] = counts[:, devices, metrics] = 0

    def _learn_together(self, level: int, scores: Floats, full: Floats, scopes: Scopes) -> None:
        """The arrays are by device, block and watched metric."""
        sums, squares, sizes = (scopes.by_group(part.T) for part in (scores, scores**2, full))
        # One fault that nobody noticed must not pass for a fleet that always moves as one.
        products = np.minimum(sums**2 - squares, sizes * (sizes - 1) * 2).sum(1)
        pairs = (sizes * (sizes - 1)).sum(1)
        kinds = max(self._together.shape[-1], scopes.kinds.max() + 1)
        self._together = widen(self._together, kinds, 4, 0)
        self._together[1, :, level] += np.stack([products, pairs]) @ np.eye(kinds, dtype=np.float32)[scopes.kinds]

    def _settle(self) -> None:
        self._asked.clear()
        squares, blocks = self._power[0]
        # Long horizons have few blocks to go by. They lean on the fleet, and on what short horizons imply.
        pooled = squares.sum(1, keepdims=True), blocks.sum(1, keepdims=True)
        fleet = (pooled[0] + _PRIOR_BLOCKS * _implied(*pooled)) / (pooled[1] + _PRIOR_BLOCKS)
        own = (squares + _OWN_BLOCKS * fleet) / (blocks + _OWN_BLOCKS)
        own *= 1 + _DOUBT / (pooled[1] + _PRIOR_BLOCKS) * (1 - 1 / np.maximum(own, 1))
        for shorter, longer in pairwise(own := np.maximum(own, 1)):
            np.maximum(shorter, longer, out=longer)
        self.variance: Floats = own
        """By horizon, device and metric."""
        # The last is for any kind that has not been seen.
        products, pairs = widen(self._together[0], self._together.shape[-1] + 1, 3, 0)
        self._correlation: Floats = ((products + 20 * _PRIOR_CORRELATION) / (pairs + 20)).clip(0, 1)
        own_peak = self._peaks.median()
        self.usual_peak: Floats = filled(own_peak, filled(median(own_peak))) if len(own_peak) else own_peak


def _implied(squares: Floats, blocks: Floats) -> Floats:
    """The variance at each horizon of a first-order autoregression that fits the two shortest."""
    one, two = ratio(squares[:2], blocks[:2], 1)
    memory = (ratio(two, one, 1) - 1).clip(0, 0.98)
    lags = np.arange(1, HORIZONS[-1])[:, None, None]
    growth = np.array([1 + 2 * ((1 - lags / horizon).clip(0) * memory**lags).sum(0) for horizon in HORIZONS])
    implied: Floats = (one * growth).astype(np.float32)
    return implied
