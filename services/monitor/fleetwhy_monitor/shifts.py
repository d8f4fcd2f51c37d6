"""From values to shifts: how far each is from what was expected, in spreads."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled, widen
from fleetwhy_monitor.normal import Normal
from fleetwhy_monitor.tune import T
from fleetwhy_monitor.watchlist import Watchlist

_SPIKE = T("spike", 3.0)
_LARGEST = T("largest", 12.0)


class Shifts:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        self._previous = np.zeros((1, 0, len(watchlist)), np.float32)

    def grow(self, devices: int) -> None:
        self._previous = widen(self._previous, devices, 1, 0)

    def judge(
        self, normal: Normal, settled: bool, slots: Ints, offsets: Floats, values: Floats, samples: Floats
    ) -> tuple[Floats, Floats]:
        """What was expected, and the shifts. Until the normal is `settled`, only a missed objective counts."""
        watchlist = self._watchlist
        expected = normal.expected(slots) + offsets
        # A normal on the wrong side of its objective is no excuse.
        expected = np.where(watchlist.beyond(expected), watchlist.bound, expected)
        spread = np.where(settled | watchlist.beyond(normal.level), normal.spread * normal.doubt(slots), np.nan)
        shifts = (values - expected) / spread
        shifts[..., watchlist.sampled] *= normal.weights(samples)
        return expected, shifts

    def cut_spikes(self, shifts: Floats, is_sparse: Mask) -> Floats:
        """Noise has heavy tails, so a large shift counts only as far as the window before it agrees."""
        shifts = shifts.clip(-_LARGEST, _LARGEST)
        known = np.concatenate([self._previous, filled(shifts)])
        self._previous = known[-1:]
        spike = np.where(is_sparse, _LARGEST, _SPIKE).astype(np.float32)
        return shifts.clip(np.minimum(known[:-1], -spike), np.maximum(known[:-1], spike))


def uncut(shifts: Floats) -> Floats:
    """With hindsight: the first window of a large step was cut like a spike, but the next one bears it out."""
    following = np.concatenate([shifts[1:], shifts[-1:]])
    return np.where((np.abs(shifts) == _SPIKE) & (following * shifts > _SPIKE**2), following, shifts)
