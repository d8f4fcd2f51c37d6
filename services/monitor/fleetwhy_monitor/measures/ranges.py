"""The share of a window's rows in which an input left its operating range."""

import numpy as np

from fleetwhy_edge.summaries import Moments
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.parts import Entries, Grouping
from fleetwhy_monitor.measures.seen import Seen
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import fold


class Ranges:
    """A device that was given the ranges counts the rows. For the others, the project's ranges give an estimate."""

    def __init__(self, project: Project, seen: Seen, grouping: Grouping, inputs: InputMeasures) -> None:
        self._ranges = {fold(name): bounds for name, bounds in project.ranges.items()}
        self._inputs = inputs
        self._told = Entries(grouping.size, seen.outside_by_input.lists(grouping))
        (self._counts,) = seen.outside_by_input.columns()
        outside, self._rows = seen.outside.totals(grouping)
        self._share = ratio(outside, self._rows)

    def add(self, name: str, window: Moments, rows: Floats) -> None:
        if name in self._told.names:
            own = self._told.code == self._told.names.index(name)
            counted = np.bincount(self._told.group[own], self._counts[own], self._told.size)
            self._inputs.add_outside(name, np.nan_to_num(ratio(counted, self._rows)))
        if bounds := self._ranges.get(fold(name)):
            share = np.where(self._rows > 0, np.nan, ratio(_rows_outside(window, *bounds), rows))
            self._inputs.add_outside(name, np.nan_to_num(share))
            self._share = np.fmax(self._share, share)

    def metrics(self) -> dict[str, Floats]:
        return {} if np.isnan(self._share).all() else {"out_of_range_rate": self._share}


def _rows_outside(window: Moments, lowest: float, highest: float) -> Floats:
    """Exact where the extremes show that none or all are. Between, the tails of a bell curve."""
    lowest, highest = (float(np.float32(np.clip(bound, -3e38, 3e38))) for bound in (lowest, highest))
    rows = np.zeros(len(window.count))
    for crossed, wholly, gap in (
        (window.lowest < lowest, window.highest < lowest, lowest - window.mean),
        (window.highest > highest, window.lowest > highest, window.mean - highest),
    ):
        tail = (1 + np.tanh(0.851 * np.nan_to_num(ratio(gap, window.deviation)))) / 2  # within 0.01 of the normal
        rows += np.where(wholly, window.count, crossed * np.clip(tail * window.count, 1, window.count - 1))
    return np.minimum(rows, window.count)
