"""How often each category occurs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.blocks import Narrow, blocks
from fleetwhy_edge.summaries.groups import Floats, Groups, Ints, distinct

_STEPS = 1 << 26
"""Shares are rounded to this many steps from 0 to 1, so that up to 2^27 of them add up exactly."""


@dataclass(frozen=True)
class Tally:
    """One entry for each code that occurs in a group, sorted by group and code."""

    size: int
    """The number of groups."""
    group: Ints
    code: Ints
    count: Floats

    @classmethod
    def of(cls, groups: Groups, codes: NDArray[np.integer[Any]], shares: NDArray[Any] | None = None) -> Tally:
        """The code -1 is a missing value. With `shares`, a row counts for that much, and 0 leaves no entry."""
        width = int(codes.max(initial=0)) + 2
        counts: NDArray[Any]

        def keys_of(rows: slice) -> Ints:
            keys = np.multiply(groups.index[rows], width, dtype=np.int64)
            keys += codes[rows]
            keys += 1
            return keys

        def amounts_of(rows: slice) -> Floats | float:
            return 1.0 if shares is None else (np.rint(shares[rows] * _STEPS) / _STEPS).astype(np.float64)

        if groups.size * width <= 2 * len(codes):  # counting is faster than sorting, while the table is small
            keys, counts = np.arange(groups.size * width), np.zeros(groups.size * width)
            for some in blocks(len(codes)):
                np.add.at(counts, keys_of(some), amounts_of(some))
        elif shares is None:
            keys, counts = np.unique(keys_of(slice(None)), return_counts=True)
        else:
            keys, place = distinct(keys_of(slice(None)))
            counts = np.bincount(place, amounts_of(slice(None)))
        group, code = np.divmod(keys[counts > 0], width)
        return cls(groups.size, group[code > 0], code[code > 0] - 1, counts[counts > 0][code > 0].astype(np.float64))

    @classmethod
    def of_entries(
        cls, size: int, group: Ints, code: NDArray[np.integer[Any]], count: Floats | None = None
    ) -> tuple[Tally, Narrow]:
        """Add up the entries that share group and code. Also gives the place where each of them went."""
        width = int(code.max(initial=0)) + 1
        keys, place = distinct(group * width + code)
        return cls(size, keys // width, keys % width, np.bincount(place, count, len(keys)).astype(np.float64)), place

    def merge(self, other: Tally) -> Tally:
        group, code = np.concatenate([self.group, other.group]), np.concatenate([self.code, other.code])
        return self.of_entries(self.size, group, code, np.concatenate([self.count, other.count]))[0]

    def per_group(self, values: NDArray[Any] | None = None) -> Floats:
        """The sum of one value for each entry; by default, of the counts."""
        return np.bincount(self.group, self.count if values is None else values, self.size).astype(np.float64)

    def top(self, most: int) -> Tally:
        """The most frequent codes of each group, which bounds the size of a summary."""
        if np.bincount(self.group).max(initial=0) <= most:
            return self
        order = np.lexsort((-self.count, self.group))
        keep = np.sort(order[np.arange(len(order)) - np.searchsorted(self.group, self.group) < most])
        return Tally(self.size, self.group[keep], self.code[keep], self.count[keep])

    def at(self, group: Ints, code: Ints | int) -> Floats:
        """The count of each pair of group and code, and 0 for a pair that never occurred."""
        if not len(self.code):
            return np.zeros(len(group))
        width = max(int(self.code.max()), int(np.max(code, initial=0))) + 1
        keys, wanted = self.group * width + self.code, group * width + code
        place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[place] == wanted, self.count[place], 0.0)
