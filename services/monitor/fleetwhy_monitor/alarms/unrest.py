"""Noise comes in spells. A series that has been jumping about for hours needs more to page."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Recent, accumulate, filled, gaps, ratio, widen

_SPAN, _LAG = 24, 2
"""How many windows are looked at, and how many of the latest are left out, as a fault may have begun in them."""
_MOST = 4
"""The most that a variance is multiplied by."""


class Unrest:
    """Goes by the steps from one window to the next, which a fault's change of level hardly adds to.

    Arrays are by window, watched metric and device. Steps are rounded, so that their sums are the same in any batch.
    """

    def __init__(self, metrics: int) -> None:
        self._latest = gaps(_SPAN + _LAG, metrics, 0)
        self._today = np.zeros((2, metrics, 0), np.float32)
        self._days = Recent(14, 0, metrics)
        self._usual = self._days.median().T

    def grow(self, devices: int) -> None:
        self._latest, self._today = widen(self._latest, devices, 2), widen(self._today, devices, 2, 0)
        self._days.grow(devices)
        self._usual = self._days.median().T.copy()

    def inflation(self, shifts: Floats) -> Floats:
        """What to multiply each window's variance by."""
        known = np.concatenate([self._latest, np.round(shifts.clip(-5, 5) * 16) / 16])
        self._latest = known[-_SPAN - _LAG :].copy()
        steps = np.abs(np.diff(known, axis=0, prepend=np.float32(np.nan)))
        accumulate(running := np.stack([filled(steps), ~np.isnan(steps)], axis=1))
        self._today += running[-1] - running[_SPAN + _LAG - 1]
        sums, counts = (running[_SPAN:-_LAG] - running[1 : -_SPAN - _LAG + 1]).swapaxes(0, 1)
        usual = self._usual
        lately = ratio(sums + 4 * usual, (counts + 4) * usual, 1)
        inflation: Floats = (lately * lately).clip(1, _MOST)
        return inflation

    def end_day(self) -> None:
        self._days.push(ratio(self._today[0], self._today[1]).T)
        self._today[:] = 0
        self._usual = np.maximum(self._days.median(), 0.5).T.copy()
