"""A metric by weekday and hour of the plant's clock."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.operator.heat import Shades
from fleetwhy_explainer.operator.pooling import Floats, Ints, Mask, totals_of
from fleetwhy_explainer.operator.scope import IN_INCIDENTS, Scope
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.incident import WEEKDAYS, Recurrence
from fleetwhy_schemas.report import IncidentSummary

_FEWEST_WEEKS = 3


@dataclass(frozen=True)
class Week:
    values: Floats
    """By weekday from Monday, and hour."""
    shades: Shades
    weeks_off: Ints
    """In how many weeks that hour was far off."""

    def labels(self, weekday: int) -> list[str]:
        return [f"{WEEKDAYS[weekday].title()} {hour:02}:00" for hour in range(24)]

    def worst(self) -> tuple[int, int] | None:
        """The weekday and hour that is furthest off, of those that are off week after week."""
        if not (steady := (self.shades.levels(self.values) >= 2) & (self.weeks_off >= _FEWEST_WEEKS)).any():
            return None
        return divmod(int(np.argmax(np.where(steady, self.shades.badness(self.values), -np.inf))), 24)


def week(scope: Scope, metric: Metric) -> Week:
    """The median over the weeks, so that what happened only once leaves no trace."""
    values, weights = scope.read(metric)
    hourly = ratio(totals_of(values, weights).sum(axis=0), weights.sum(axis=0, dtype=np.float64))
    slots = np.array([hour.weekday() * 24 + hour.hour for hour in scope.local])
    known = [hourly[(slots == slot) & ~np.isnan(hourly)] for slot in range(7 * 24)]

    def middle(values: Floats) -> float:
        """Incidents are rare, so their median would be nothing."""
        return float(values.mean() if metric is IN_INCIDENTS else np.median(values))

    grid = np.array([middle(each) if each.size else np.nan for each in known]).reshape(7, 24)
    shades = Shades.of(metric, grid)
    off = np.bincount(slots[shades.levels(hourly) >= 2], minlength=7 * 24)
    return Week(grid, shades, off.reshape(7, 24))


def patterns_in(scope: Scope) -> list[IncidentSummary]:
    """Those that the monitor has recognised on any of the chosen devices."""
    chosen = {name for name, is_in in zip(scope.devices, np.ravel(scope.chosen.any(axis=1)), strict=True) if is_in}
    start, end = scope.start, scope.end
    within = (each for each in scope.incidents if each.started_at < end and (each.ended_at or end) > start)
    return [each for each in within if each.recurrence and not chosen.isdisjoint(each.devices)]


def slots_of(recurrences: list[Recurrence]) -> Mask:
    """By weekday and hour: whether a pattern touches it."""
    slots = np.zeros(7 * 24, bool)
    for each in recurrences:
        start, end = (int(clock[:2]) + int(clock[3:]) / 60 for clock in (each.start, each.end))
        hours = np.arange(int(start), int(np.ceil(start + ((end - start) % 24 or 24))))
        for day in each.weekdays:
            slots[(WEEKDAYS.index(day) * 24 + hours) % len(slots)] = True
    return slots.reshape(7, 24)
