"""What a repair will cost, or how long it will take."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

from fleetwhy_schemas.plan import Range, tidy

_ASSUMED_VARIANCE, _ASSUMED_TRIES = 0.5**2, 2
"""The variance of logarithms until the plant's cases show their own, and how many tries that assumption weighs."""
_BORROWED_TRIES = 8
"""How many tries the variance of all actions weighs in that of one."""
_WIDEST = 10.0
"""In logarithms. Figures further apart than this are typing errors, and must not overflow."""
_LARGEST = 1e15
_NORMAL = NormalDist()


def whole(value: float) -> int:
    """In a unit so small that nothing is lost. Sums of these are exact, so one can be taken back exactly."""
    return round(value * 2**60)


@dataclass
class _Sums:
    zeros: int = 0
    count: int = 0
    total: int = 0
    logs: float = 0
    squares: float = 0

    @property
    def freedom(self) -> int:
        return max(self.count - 1, 0)

    @property
    def scatter(self) -> float:
        return max(self.squares - self.logs**2 / self.count, 0) if self.count else 0


class Figures:
    """One figure of every action, as log-normal with a share of zeros.

    Two tries say little about spread, so an action borrows the relative spread of all the others.
    """

    def __init__(self) -> None:
        self._sums: defaultdict[str, _Sums] = defaultdict(_Sums)
        self._scatter, self._freedom = _ASSUMED_VARIANCE * _ASSUMED_TRIES, _ASSUMED_TRIES

    def count(self, action: str, value: float | None, sign: int) -> None:
        """A `sign` of -1 takes a value back."""
        if value is None:
            return
        sums, value = self._sums[action], min(value, _LARGEST)
        if value == 0:
            sums.zeros += sign
            return
        self._scatter, self._freedom = self._scatter - sums.scatter, self._freedom - sums.freedom
        sums.count += sign
        sums.total += sign * whole(value)
        sums.logs += sign * math.log(value)
        sums.squares += sign * math.log(value) ** 2
        self._scatter, self._freedom = self._scatter + sums.scatter, self._freedom + sums.freedom

    def predict(self, action: str, times: int = 1) -> Range | None:
        """For the next try, not for the mean. None if no case has the figure."""
        sums = self._sums.get(action)
        if not sums or not sums.count + sums.zeros:
            return None
        expected = sums.total / whole(sums.count + sums.zeros)
        # Where tries are mostly free or wildly apart, the mean lies outside the middle 80%.
        low, high = min(self._quantile(sums, 0.1), expected), max(self._quantile(sums, 0.9), expected)
        return Range(low=tidy(low * times), expected=tidy(expected * times), high=tidy(high * times))

    def _quantile(self, sums: _Sums, level: float) -> float:
        zeros = sums.zeros / (sums.count + sums.zeros)
        if level <= zeros:
            return 0
        borrowed = min(_BORROWED_TRIES, self._freedom)
        freedom = borrowed + sums.freedom
        variance = (borrowed * self._scatter / self._freedom + sums.scatter) / freedom
        z = _NORMAL.inv_cdf((level - zeros) / (1 - zeros))
        t = z * (1 + (z * z + 1) / (4 * freedom))  # Student's t to first order; scipy is slow to import.
        return math.exp(sums.logs / sums.count + min(t * math.sqrt(variance * (1 + 1 / sums.count)), _WIDEST))


@lru_cache(1024)
def assumed_range(expected: float) -> Range:
    """Around a figure of the catalogue, with the spread that is assumed until cases show their own."""
    median, reach = expected * math.exp(-_ASSUMED_VARIANCE / 2), _NORMAL.inv_cdf(0.9) * _ASSUMED_VARIANCE**0.5
    return Range(low=tidy(median * math.exp(-reach)), expected=tidy(expected), high=tidy(median * math.exp(reach)))
