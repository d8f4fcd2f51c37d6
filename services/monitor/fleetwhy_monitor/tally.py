"""Running totals of values with gaps, so that the sum and the count of any span cost one subtraction."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints

_COUNT_BITS = 8
LONGEST = 2**_COUNT_BITS - 1
"""The most values that a difference of two totals may span."""
_FINE = 2048
"""Values are whole numbers of this fraction, so that sums are exact and the same in any batch. They stay under 16."""


def packed(values: Floats) -> Ints:
    """Each value, with 1 in the lowest bits to count it; 0 for a gap. Totals of these may wrap round."""
    steps = np.rint(values * _FINE)
    is_gap = np.isnan(steps)
    np.copyto(steps, 0, where=is_gap)
    packed: Ints = steps.astype(np.int32) << _COUNT_BITS | ~is_gap
    return packed


def unpacked(totals: Ints) -> tuple[Floats, Floats]:
    """The sums and the counts."""
    sums = (totals >> _COUNT_BITS).astype(np.float32)
    sums *= 1 / _FINE
    return sums, (totals & LONGEST).astype(np.float32)
