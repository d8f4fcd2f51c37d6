"""Noise comes in spells. A series that has been jumping about for hours needs more to page."""

import numpy as np

from fleetwhy_monitor import tally
from fleetwhy_monitor.arrays import Floats, Ints, Recent, accumulate, filled, gaps, ratio, widen

_SPAN, _LAG = 24, 2
"""How many windows are looked at, and how many of the latest are left out, as a fault may have begun in them."""
_MOST = 4
"""The most that a variance is multiplied by."""


class Unrest:
    """Goes by the steps from one window to the next, which a fault's change of level hardly adds to.

    Arrays are by window, watched metric and device.
    """

    def __init__(self, metrics: int) -> None:
        self._latest = gaps(1, metrics, 0)
        self._running: Ints = np.zeros((_SPAN + _LAG - 1, metrics, 0), np.int32)
        """The tally of the steps."""
        self._today = np.zeros((2, metrics, 0))
        self._days = Recent(14, 0, metrics)
        self._settle()

    def grow(self, devices: int) -> None:
        self._latest, self._today = widen(self._latest, devices, 2), widen(self._today, devices, 2, 0)
        self._running = widen(self._running, devices, 2, 0)
        self._days.grow(devices)
        self._settle()

    def inflation(self, shifts: Floats) -> Floats:
        """What to multiply each window's variance by."""
        known = np.concatenate([self._latest, shifts.clip(-5, 5)])
        self._latest, steps = known[-1:].copy(), tally.packed(np.abs(known[1:] - known[:-1]))
        self._today += np.sum(tally.unpacked(steps), 1, np.float64)
        running = np.concatenate([self._running, steps])
        accumulate(running[len(self._running) - 1 :])
        self._running = running[len(shifts) :]
        sums, counts = tally.unpacked(running[_SPAN - 1 : -_LAG] - running[: len(shifts)])
        lately = (sums / self._usual + 4) / (counts + 4)
        inflation: Floats = (lately * lately).clip(1, _MOST)
        return inflation

    def end_day(self) -> None:
        self._days.push(ratio(self._today[0], self._today[1]).T)
        self._today[:] = 0
        self._settle()

    def _settle(self) -> None:
        """Until a series has a usual step, none is large."""
        self._usual = filled(np.maximum(self._days.median(), 0.5), np.inf).T.copy()
