"""Noise has heavy tails, so a large shift counts only as far as the value before it agrees."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, widen

_SPIKE = 3.0
LARGEST = 12.0
FAR, _FLICKER_SPAN = 8.0, 16
"""The third spike this far off within this many windows is a flicker, and counts in full."""
_WINDOW_BITS = 32


class Spikes:
    def __init__(self, metrics: int) -> None:
        self._previous: Floats = np.zeros((1, 0, metrics), np.float32)
        self._gaps: Mask = np.zeros((2, 0, metrics), bool)
        self._far: Ints = np.zeros(0, np.int64)
        """The latest far shifts, each as one number: its series, its sign, and then its window."""

    def grow(self, devices: int) -> None:
        self._previous, self._gaps = (widen(each, devices, 1, 0) for each in (self._previous, self._gaps))

    def cut(self, start: int, shifts: Floats, is_sparse: Mask) -> Floats:
        """A sparse series cannot wait for its next value, and is taken at its word."""
        shifts = shifts.clip(-LARGEST, LARGEST)
        before = self._before(shifts)
        spike = is_sparse * np.float32(LARGEST - _SPIKE) + _SPIKE
        cut: Floats = np.minimum(np.maximum(shifts, np.fmin(before, -spike)), np.fmax(before, spike))
        if len(far := np.flatnonzero(np.abs(shifts) >= FAR)):
            flickers = far[self._is_third(start, far, shifts)]
            cut.put(flickers, shifts.take(flickers))
        return cut

    def _before(self, shifts: Floats) -> Floats:
        """The shift of the window before. Where values come singly, that of the value before; not so after a pause."""
        known, is_gap = np.concatenate([self._previous, shifts]), np.concatenate([self._gaps, np.isnan(shifts)])
        carries = is_gap[2:] & (is_gap[1:-1] | is_gap[:-2])
        for row in np.flatnonzero(carries.any((1, 2))).tolist():
            np.copyto(known[row + 1], known[row], where=carries[row])
        self._previous, self._gaps = known[-1:].copy(), is_gap[-2:].copy()
        return known[:-1]

    def _is_third(self, start: int, cells: Ints, shifts: Floats) -> Mask:
        rows, series = np.divmod(cells, shifts[0].size)
        keys = ((2 * series + (shifts.take(cells) > 0)) << _WINDOW_BITS) + start + rows
        lately = self._far[self._far % (1 << _WINDOW_BITS) >= start - _FLICKER_SPAN]
        self._far = np.sort(np.concatenate([lately, keys]))
        is_third: Mask = self._far.searchsorted(keys) - self._far.searchsorted(keys - _FLICKER_SPAN) >= 2
        return is_third


def uncut(shifts: Floats) -> Floats:
    """With hindsight: the first window of a large step was cut like a spike, but the next one bears it out.

    They are changed in place.
    """
    earlier, following = shifts[:-1], shifts[1:]
    np.copyto(earlier, following, where=(np.abs(earlier) == _SPIKE) & (following * earlier > _SPIKE**2))
    return shifts
