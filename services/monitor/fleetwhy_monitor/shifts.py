"""From values to shifts: how far each is from what was expected, in spreads."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, widen
from fleetwhy_monitor.normal import Normal
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_monitor.tune import T

_SPIKE = T("spike", 3.0)
_LARGEST = T("largest", 12.0)


class Shifts:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        self._previous = np.zeros((1, 0, len(watchlist)), np.float32)

    def grow(self, devices: int) -> None:
        self._previous = widen(self._previous, devices, 1, 0)

    def judge(
        self, normal: Normal, settled: bool, slots: Ints, values: Floats, samples: Floats
    ) -> tuple[Floats, Floats]:
        """What was expected, and the shifts. Until the normal is `settled`, only a missed objective counts."""
        watchlist = self._watchlist
        expected = normal.expected(slots)
        # A normal on the wrong side of its objective is no excuse.
        expected = np.where(watchlist.beyond(expected), watchlist.bound, expected)
        caution = np.sqrt(1 + 3 / np.maximum(normal.days, 1) ** 2)
        spread = np.where(settled | watchlist.beyond(normal.level), normal.spread * caution, np.nan)
        shifts = (values - expected) / spread
        shifts[..., watchlist.sampled] *= normal.weights(samples)
        return expected, self._cut_spikes(shifts.clip(-_LARGEST, _LARGEST))

    def _cut_spikes(self, shifts: Floats) -> Floats:
        """Noise has heavy tails, so a large shift counts only as far as the window before it agrees."""
        known = np.concatenate([self._previous, filled(shifts)])
        self._previous = known[-1:]
        return shifts.clip(np.minimum(known[:-1], -_SPIKE), np.maximum(known[:-1], _SPIKE))
