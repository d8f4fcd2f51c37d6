"""How far two sets of device-hours are apart in one metric, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.operator.pooling import Floats, Ints, Mask, totals_of
from fleetwhy_runtime.store.rollups import Means

_SIZES = ((0.2, "negligible"), (0.5, "small"), (0.8, "medium"))
"""Cohen's conventional steps."""
_FEWEST_UNITS = 3


@dataclass(frozen=True)
class Sums:
    """Of one side. The arrays are by device and period."""

    totals: Floats
    weights: Floats
    squares: float

    @classmethod
    def of(cls, values: Means, weights: Means, side: Mask, firsts: Ints) -> "Sums":
        rows = np.flatnonzero(side.any(axis=1))
        weights, values = weights[rows] * side[rows], values[rows]
        totals, pooled = totals_of(values, weights), np.zeros((2, len(side), len(firsts)))
        pooled[:, rows] = np.add.reduceat(totals, firsts, 1), np.add.reduceat(weights, firsts, 1)
        return cls(pooled[0], pooled[1], float(np.einsum("ij,ij->", totals, np.where(weights > 0, values, 0))))

    @property
    def mean(self) -> float:
        return float(ratio(self.totals.sum(), self.weights.sum()))

    @property
    def devices(self) -> int:
        return int(self.weights.any(axis=1).sum())

    def line(self) -> Floats:
        return ratio(self.totals.sum(axis=0), self.weights.sum(axis=0))


@dataclass(frozen=True)
class Difference:
    """Side `a` less side `b`."""

    a: Sums
    b: Sums

    @property
    def value(self) -> float:
        """NaN where a side has no data."""
        return self.a.mean - self.b.mean

    @property
    def spreads(self) -> float:
        """Its size, in standard deviations of one device-hour within the sides."""
        variance = sum(side.squares / side.weights.sum() - side.mean**2 for side in (self.a, self.b)) / 2
        resolution = 1e-6 * max(abs(self.a.mean), abs(self.b.mean))  # of float32
        return abs(self.value) / (max(float(np.sqrt(max(variance, 0))), resolution) or 1)

    @property
    def size(self) -> str:
        return next((word for limit, word in _SIZES if self.spreads < limit), "large")

    def margin(self, days: Ints) -> float | None:
        """Half the 95% interval. None with too few devices and days.

        Hours of one device are not independent, nor are those of one day, so each in turn is taken as the unit and the
        wider interval counts. `days` numbers the day of each period.
        """
        devices, days = np.broadcast_arrays(np.arange(len(self.a.totals))[:, None], days)
        margins = [margin for units in (devices, days) if (margin := self._margin(units)) is not None]
        return max(margins, default=None)

    def within(self, strata: Ints, strata_of_b: Ints) -> float | None:
        """The difference between like and like, by the strata that hold both sides. None if none does."""
        size = int(max(strata.max(), strata_of_b.max())) + 1
        (totals_a, a), (totals_b, b) = _by(self.a, strata, size), _by(self.b, strata_of_b, size)
        if not (both := (a > 0) & (b > 0)).any():
            return None
        a, b = a[both], b[both]
        return float(np.average(totals_a[both] / a - totals_b[both] / b, weights=a * b / (a + b)))

    def _margin(self, units: Ints) -> float | None:
        from scipy.special import stdtrit

        pulls, counts = [], []
        for side in (self.a, self.b):
            totals, weights = _by(side, units)
            if (count := int(np.count_nonzero(weights))) < _FEWEST_UNITS:
                return None
            pulls.append((totals - side.mean * weights) / weights.sum() * np.sqrt(count / (count - 1)))
            counts.append(count)
        return float(stdtrit(min(counts) - 1, 0.975) * np.linalg.norm(pulls[0] - pulls[1]))


def _by(side: Sums, groups: Ints, size: int = 0) -> list[Floats]:
    groups = np.broadcast_to(groups, side.totals.shape).ravel()
    return [np.bincount(groups, part.ravel(), size).astype(np.float64) for part in (side.totals, side.weights)]
