"""The metrics as arrays: which of them page, in which direction, and past which bound."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, in_parts
from fleetwhy_schemas.batch import Metric

_SIGNS = {"higher": 1.0, "lower": -1.0}


class Band(NamedTuple):
    """Some neighbouring metrics."""

    metrics: slice
    sampled: slice
    """The same, among the sampled metrics."""
    within: Ints
    """Where those are in the band."""


class Watchlist:
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = tuple(metrics)
        self.names = [metric.name for metric in metrics]
        self.pages: Mask = np.array([metric.pages_when is not None for metric in metrics], bool)
        self.watched = np.flatnonzero(self.pages)
        self.sign = np.array([_SIGNS.get(metric.pages_when or "", 0.0) for metric in metrics], np.float32)
        """The direction that is worse; 0 where both or neither are."""
        self._either = (self.pages & (self.sign == 0)).astype(np.float32)
        self.undirected = np.flatnonzero(self._either)
        self.bound = np.array([metric.bound for metric in metrics], np.float32)
        self.bound[self.sign == 0] = np.nan
        self.bounded: list[int] = np.flatnonzero(~np.isnan(self.bound)).tolist()
        self.sampled = np.flatnonzero([metric.samples is not None for metric in metrics])
        counted = [metric.samples for metric in metrics if metric.samples is not None]
        self.sample_columns = sorted(set(counted))
        self.column_of = np.array([self.sample_columns.index(column) for column in counted], np.int64)
        """By sampled metric: which of `sample_columns` counts it."""
        self.whole = self._band(slice(0, len(metrics)))

    def __len__(self) -> int:
        return len(self.metrics)

    def bands(self, cells: int) -> list[Band]:
        """For work on this many cells of each metric."""
        return [self._band(metrics) for metrics in in_parts(len(self), cells)] or [self.whole]

    def _band(self, metrics: slice) -> Band:
        sampled = slice(*np.searchsorted(self.sampled, [metrics.start, metrics.stop]).tolist())
        return Band(metrics, sampled, self.sampled[sampled] - metrics.start)

    def harm(self, shifts: Floats, metrics: Ints | slice = ALL) -> Floats:
        """Shifts by metric, as how much worse each is. Negative is better, and evidence is 0."""
        harm: Floats = shifts * self.sign[metrics] + np.abs(shifts) * self._either[metrics]
        return harm

    def beyond(self, values: Floats) -> Mask:
        """Whether each value is on the wrong side of its objective."""
        return (values - self.bound) * self.sign > 0

    def held(self, expected: Floats) -> Floats:
        """A normal on the wrong side of its objective is no excuse. It is changed in place."""
        for metric in self.bounded:
            better = np.minimum if self.sign[metric] > 0 else np.maximum
            better(expected[..., metric], self.bound[metric], out=expected[..., metric])
        return expected
