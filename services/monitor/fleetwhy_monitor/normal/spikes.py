"""Noise has heavy tails, so a large shift counts only as far as the window before it agrees."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Mask, filled, widen

_SPIKE = 3.0
LARGEST = 12.0
FAR, _FLICKER_SPAN = 8.0, 16
"""The third spike this far off within this many windows is a flicker, and counts in full."""


class Spikes:
    def __init__(self, metrics: int) -> None:
        self._previous: Floats = np.zeros((_FLICKER_SPAN, 0, metrics), np.float32)

    def grow(self, devices: int) -> None:
        self._previous = widen(self._previous, devices, 1, 0)

    def cut(self, shifts: Floats, is_sparse: Mask) -> Floats:
        """A sparse series has no window before to ask, and is taken at its word."""
        shifts = shifts.clip(-LARGEST, LARGEST)
        known = np.concatenate([self._previous, filled(shifts)])
        self._previous, before = known[-_FLICKER_SPAN:].copy(), known[_FLICKER_SPAN - 1 : -1]
        spike = np.where(is_sparse, LARGEST, _SPIKE).astype(np.float32)
        cut: Floats = np.minimum(np.maximum(shifts, np.minimum(before, -spike)), np.maximum(before, spike))
        rows, devices, metrics = cells = np.nonzero(np.abs(shifts) >= FAR)
        lately = known[rows + np.arange(_FLICKER_SPAN)[:, None], devices, metrics] * np.sign(shifts[cells])
        cut[cells] = np.where((lately >= FAR).sum(0) >= 2, shifts[cells], cut[cells])
        return cut


def uncut(shifts: Floats) -> Floats:
    """With hindsight: the first window of a large step was cut like a spike, but the next one bears it out."""
    following = np.concatenate([shifts[1:], shifts[-1:]])
    return np.where((np.abs(shifts) == _SPIKE) & (following * shifts > _SPIKE**2), following, shifts)
