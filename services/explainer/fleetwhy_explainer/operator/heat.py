"""The heat map: devices or groups by time, worst first."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from markupsafe import Markup

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.operator.attributes import DEVICE
from fleetwhy_explainer.operator.pooling import Floats, Ints, Mask, totals_of
from fleetwhy_explainer.operator.scope import IN_INCIDENTS, Periods, Scope
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.wording import number

COLUMNS = 56
_SPREADS = (2, 4, 8, 16)


@dataclass(frozen=True)
class Shades:
    """Five steps from typical to worst. They differ in lightness, so nobody needs to tell hues apart."""

    metric: Metric
    typical: float
    steps: tuple[float, ...]
    """How far from `typical` each darker shade begins."""

    @classmethod
    def of(cls, metric: Metric, values: Floats) -> "Shades":
        """In steps of the usual scatter, which a few bad devices do not move."""
        known = values[~np.isnan(values)]
        if metric is IN_INCIDENTS:
            return cls(metric, 0, (1e-9, 25, 50, 75))
        typical = float(np.median(known)) if known.size else 0
        apart = np.abs(known - typical) if known.size else np.zeros(1)
        spread = float(1.48 * np.median(apart) or apart.max() / 20 or 1)
        return cls(metric, typical, tuple(spread * n for n in _SPREADS))

    def badness(self, values: Floats) -> Floats:
        above = values - self.typical
        return {"higher": above, "lower": -above}.get(self.metric.pages_when or "", np.abs(above))

    def levels(self, values: Floats) -> Ints:
        """-1 where there is no value."""
        return np.where(np.isnan(values), -1, np.searchsorted(self.steps, self.badness(values)))

    def misses(self, values: Floats) -> Mask:
        """Whether they are beyond the objective. In float32, as they were stored."""
        if self.metric.objective is None:
            return np.zeros(values.shape, bool)
        above = values.astype(np.float32) - np.float32(self.metric.objective)
        return np.asarray((-above if self.metric.pages_when == "lower" else above) > 0)

    def text(self, value: float) -> str:
        """With enough digits to tell the shades apart."""
        return number(value, self._digits)

    @cached_property
    def _digits(self) -> int:
        return int(np.clip(np.log10(abs(self.typical) / self.steps[-1] * 8 + 1e-9) + 2, 3, 7))

    def cells(self, values: Floats, marked: Mask, times: list[str]) -> Markup:
        """One row of a map. It holds only figures and times, and a template would take long to escape thousands."""
        parts = (each.tolist() for each in (values, self.levels(values), self.misses(values), marked))
        return Markup(
            "".join(
                f'<td class="l{level}{" miss" * misses}{" mark" * mark}" '
                f'title="{time}: {self.text(value) if value == value else "no data"}"></td>'
                for time, value, level, misses, mark in zip(times, *parts, strict=True)
            )
        )

    def legend(self) -> list[str]:
        sign = {"higher": 1, "lower": -1}.get(self.metric.pages_when or "")
        if self.metric is IN_INCIDENTS:
            return ["none", "some", *(f"over {step:g}%" for step in self.steps[1:])]
        if sign is None:
            return [f"near {self.text(self.typical)}", *(f"over {number(step, 2)} off" for step in self.steps)]
        word = "over" if sign > 0 else "under"
        darker = (f"{word} {self.text(self.typical + sign * step)}" for step in self.steps)
        return [f"near {self.text(self.typical)} or better", *darker]


@dataclass(frozen=True)
class HeatMap:
    """Arrays are by row, worst first, and then by period."""

    periods: Periods
    names: list[str]
    sizes: list[int]
    """How many devices were ever in each row."""
    values: Floats
    means: Floats
    troubled: Mask
    shades: Shades

    def labels(self) -> list[str]:
        return [f"{start:%a %b %d %H:%M}" for start in self.periods.starts]

    def ticks(self, most: int = 7) -> list[tuple[int, str]]:
        """Labels with the number of periods that each spans."""
        starts = self.periods.starts
        midnights = [at for at, start in enumerate(starts) if not start.hour]
        places = midnights if len(midnights) > 2 else list(range(len(starts)))
        places = places[:: -(-len(places) // most)]
        labels = {at: f"{starts[at]:%H:%M}" if starts[at].hour else f"{starts[at]:%b %d}" for at in places}
        return [(end - at, labels.get(at, "")) for at, end in pairwise(sorted({0, *places, len(starts)}))]


def heat_map(scope: Scope, metric: Metric, by: str) -> HeatMap:
    """A device counts in the group that it was in at each hour."""
    periods, (values, weights) = scope.periods(COLUMNS), scope.read(metric)
    codes, names = scope.codes(by), scope.attributes[by].values
    # Runs of hours with one device, period and group are summed first, which is far quicker than hour by hour.
    begins = np.zeros(codes.shape, bool)
    begins[:, 1:] = codes[:, 1:] != codes[:, :-1]
    begins[:, periods.firsts] = True
    runs = np.flatnonzero(begins)
    devices, hours = np.divmod(runs, codes.shape[1])
    groups, columns = codes[devices, hours].astype(np.int64), len(periods.firsts)
    cells = groups * columns + np.searchsorted(periods.firsts, hours, "right") - 1
    sums: list[Floats | Mask] = [np.add.reduceat(part.ravel(), runs) for part in (totals_of(values, weights), weights)]
    sums += [np.logical_or.reduceat(part.ravel(), runs) for part in (scope.troubled & scope.chosen, scope.chosen)]
    totals, weight, troubled, chosen = (np.bincount(cells, x, len(names) * columns).reshape(-1, columns) for x in sums)
    members = np.unique((groups * len(codes) + devices)[sums[-1] > 0]) // len(codes)
    pooled, means = ratio(totals, weight), ratio(totals.sum(axis=1), weight.sum(axis=1))
    shades = Shades.of(metric, pooled)
    rows = np.flatnonzero(chosen.any(axis=1))
    rows = rows[np.argsort(-shades.badness(means[rows]), kind="stable")]
    sizes = [1] * len(rows) if by == DEVICE else np.bincount(members, minlength=len(names))[rows].tolist()
    return HeatMap(periods, [names[row] for row in rows], sizes, pooled[rows], means[rows], troubled[rows] > 0, shades)
