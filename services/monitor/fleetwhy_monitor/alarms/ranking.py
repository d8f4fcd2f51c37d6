"""Each device's own score in the scan, whether or not it raises an alarm."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, gaps, widen


class Ranking:
    def __init__(self) -> None:
        self._peaks = self._latest = gaps(0)
        self._order: Ints | None = None

    def __len__(self) -> int:
        return len(self._peaks)

    def grow(self, devices: int) -> None:
        self._peaks = widen(self._peaks, devices, 0)

    def note(self, scores: Floats) -> None:
        """By window and device. NaN where there is no value."""
        if len(scores):
            self._peaks = np.fmax(self._peaks, np.fmax.reduce(scores))
            self._latest, self._order = scores[-1], None

    def first(self, count: int) -> Ints:
        """The devices with the highest scores in the latest window."""
        if self._order is None:
            scored = (self._latest > 0).nonzero()[0]
            self._order = scored[np.argsort(-self._latest[scored], kind="stable")]
        return self._order[:count]

    def end_day(self) -> Floats:
        """Each device's highest score since the last call."""
        peaks, self._peaks = self._peaks, gaps(len(self))
        return peaks
