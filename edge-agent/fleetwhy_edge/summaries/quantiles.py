"""Quantiles of a duration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import Floats, Groups
from fleetwhy_edge.summaries.tally import Tally

_DROPPED_BITS = 17
_SMALLEST, _LARGEST = 2.0**-14, 2.0**30


@dataclass(frozen=True)
class Quantiles:
    """A histogram whose buckets are float32 values rounded to 6 bits of mantissa.

    As in DDSketch (Masson, Rim and Lee, 2019) the error is relative, here under 0.8%. Whole numbers up to 128 are
    exact. A group has at most 2,818 buckets, and usually a few dozen.
    """

    buckets: Tally

    @classmethod
    def of(cls, groups: Groups, values: NDArray[np.floating[Any]]) -> Quantiles:
        """NaN is a missing value, and anything below 2^-14 is zero."""
        bits = np.minimum(values, _LARGEST).astype(np.float32).view(np.int32)
        codes = (bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        codes[values < _SMALLEST] = 0
        codes[np.isnan(values)] = -1
        return cls(Tally.of(groups, codes))

    def merge(self, other: Quantiles) -> Quantiles:
        return Quantiles(self.buckets.merge(other.buckets))

    def at(self, share: float) -> Floats:
        """The smallest value of each group that is not exceeded by this share of the group."""
        counts = self.buckets.per_group()
        rank = np.cumsum(counts) - counts + np.maximum(np.ceil(share * counts - 1e-9), 1)
        entry = np.searchsorted(np.cumsum(self.buckets.count), rank[counts > 0])
        result = np.full(len(counts), np.nan)
        result[counts > 0] = (self.buckets.code[entry] << _DROPPED_BITS).astype(np.int32).view(np.float32)
        return result
