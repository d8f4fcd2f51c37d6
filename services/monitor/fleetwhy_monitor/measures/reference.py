"""What each window is compared with: its device's reference, and inside the reference, the part before it."""

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries import Moments, Tally
from fleetwhy_edge.summaries.groups import Floats, Ints

FIRST_DAYS = 2 * 86400
FEWEST_ROWS = 30
"""A device's first days are stretched until they hold this many inferences."""
_WILD = 50
"""In deviations of the other values in the window."""


class References:
    """The reference of each group. The groups are sorted by device, and then by time.

    Where a device's windows come in several batches, a `carried` group stands before them for its reference so far.
    Windows that are `repeated` are in that already.
    """

    def __init__(
        self,
        device: Ints,
        start: Ints,
        rows: Ints,
        seconds: int,
        until: float | None,
        carried: NDArray[np.bool_] | bool = False,
        repeated: NDArray[np.bool_] | bool = False,
    ) -> None:
        self.device = device
        self._carried = carried
        self._first = np.searchsorted(device, device)
        before = np.cumsum(rows) - rows
        self.member = (start < start[self._first] + FIRST_DAYS) | (before - before[self._first] < FEWEST_ROWS)
        if until is not None:
            # A device that came later has no part in the stated reference, and so keeps its first days.
            healthy = start + seconds <= until
            self.member = np.where(healthy[self._first], healthy, self.member)
        self.member &= np.logical_not(repeated)
        self._members = np.flatnonzero(self.member)
        latest = np.searchsorted(self._members, np.arange(len(device))) - 1
        self._latest = np.where(np.arange(len(device)) > self._first, latest, -1)

    def moments(self, windows: Moments) -> Moments:
        """All earlier windows of the reference, merged. Each round doubles the span that a window has taken in."""
        merged = windows.take(np.where(self.sound(windows)[self._members], self._members, -1))
        rank = self._members - self._first[self._members]
        for reach in (1 << power for power in range(int(rank.max(initial=0)).bit_length())):
            merged = merged.take(np.where(rank >= reach, np.arange(len(rank)) - reach, -1)).merge(merged)
        return merged.take(self._latest)

    def sound(self, windows: Moments) -> NDArray[np.bool_]:
        """The groups whose moments make up the reference."""
        return self.member & (~_has_wild_value(windows) | self._carried)

    def total(self, counts: Floats) -> Floats:
        """The sum of whole numbers over the earlier windows of the reference."""
        counted = np.where(self.member, counts, 0)
        before = np.cumsum(counted) - counted
        result: Floats = before - before[self._first]
        return result

    def occurrences(self, tally: Tally) -> Floats:
        """For each entry, how often its code occurred in the earlier windows of the reference."""
        key = self.device[tally.group] * (int(tally.code.max(initial=0)) + 1) + tally.code
        order = np.argsort(key, kind="stable")
        counted = np.where(self.member[tally.group], tally.count, 0)[order]
        before = np.cumsum(counted) - counted
        result = np.empty(len(key))
        result[order] = before - before[np.searchsorted(key[order], key[order])]
        return result


def _has_wild_value(windows: Moments) -> NDArray[np.bool_]:
    """One placeholder such as -9999 would widen the reference for good, and so hide all later drift."""
    reach = np.fmax(windows.highest - windows.mean, windows.mean - windows.lowest)
    rest = windows.squares - reach**2 * windows.count / np.maximum(windows.count - 1, 1)
    varied = rest > 1e-13 * windows.squares  # among constants, as in a flag that is rarely set, nothing is wild
    wild: NDArray[np.bool_] = (windows.count >= 10) & varied & (reach**2 * windows.count > _WILD**2 * rest)
    return wild
