"""Devices whose noise is one: the PCs of a line may all report that line's throughput."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, ratio, widen

LEVELS = 4
"""Steps are taken between blocks of 1, 2, 4 and 8 windows."""
_KEPT = 64
_TIE = 0.1
"""A smaller step goes no way. Where a count stays the same, only its normal has moved, and all devices share that."""
_CLEAR, _CAUTION = 3, 1
"""In standard errors: by how much a group must differ from its kind, and how much is then added."""


class Lockstep:
    """Keeps which way each series went in its latest steps, so that any set of devices can be asked about at once.

    A rollout makes a new group at any time. A fault, or a change for the better, is only one step.
    """

    def __init__(self, metrics: int) -> None:
        self._ways: Ints = np.zeros((0, LEVELS, metrics, _KEPT), np.int8)
        self._steps = [0] * LEVELS

    def grow(self, devices: int) -> None:
        self._ways = widen(self._ways, devices, 0, 0)

    def note(self, level: int, scores: Floats) -> None:
        """By device, block and metric, with 0 for a gap. Idle hours leave the older steps in place."""
        first, second = scores[:, :-1:2].swapaxes(1, 2), scores[:, 1::2].swapaxes(1, 2)
        steps, ring = second - first, self._ways[:, level]
        places = (self._steps[level] + np.arange(steps.shape[2])) % _KEPT
        ring[..., places] = np.where(first * second, np.sign(steps) * (np.abs(steps) > _TIE), ring[..., places])
        self._steps[level] += len(places)

    def raised(self, usual: Floats, members: Ints) -> Floats:
        """A correlation by horizon and metric, raised to that of these devices where theirs is clearly higher."""
        ways = self._ways.take(members, 0)
        sums, counts = ways.sum(0, np.float32), np.abs(ways).sum(0, np.float32)
        power, alone, pairs = (sums * sums).sum(2), counts.sum(2), (counts * (counts - 1)).sum(2)
        error = np.sqrt(2 / np.maximum(np.count_nonzero(counts > 1, axis=2), 1))
        # Values that correlate by sin(r π/2) have signs that correlate by r.
        is_clear = power > (alone + pairs * np.arcsin(usual[:LEVELS]) / (np.pi / 2)) * (1 + _CLEAR * error)
        alike = np.minimum(ratio(power * (1 + _CAUTION * error) - alone, pairs, 0), 1)
        own = np.zeros_like(usual)
        own[:LEVELS] = np.sin(alike * (np.pi / 2)) * is_clear
        np.maximum.accumulate(own, out=own)
        raised: Floats = np.maximum(usual, own)
        return raised
