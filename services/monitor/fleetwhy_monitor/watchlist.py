"""The metrics as arrays: which of them page, in which direction, and past which bound."""

from collections.abc import Sequence

import numpy as np

from fleetwhy_monitor.arrays import Floats, Mask
from fleetwhy_schemas.batch import Metric

_SIGNS = {"higher": 1.0, "lower": -1.0}


class Watchlist:
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = tuple(metrics)
        self.pages: Mask = np.array([metric.pages_when is not None for metric in metrics], bool)
        self.watched = np.flatnonzero(self.pages)
        self.sign = np.array([_SIGNS.get(metric.pages_when or "", 0.0) for metric in metrics], np.float32)
        """The direction that is worse; 0 where both or neither are."""
        self.undirected = np.flatnonzero(self.pages & (self.sign == 0))
        self.bound = np.array([metric.bound for metric in metrics], np.float32)
        self.bound[self.sign == 0] = np.nan
        self.sampled = np.flatnonzero([metric.samples is not None for metric in metrics])

    def __len__(self) -> int:
        return len(self.metrics)

    def harm(self, shifts: Floats) -> Floats:
        """Shifts of all metrics, as how much worse each is. Negative is better, and evidence is 0."""
        return np.where(self.sign == 0, np.abs(shifts) * self.pages, shifts * self.sign)

    def beyond(self, values: Floats) -> Mask:
        """Whether each value is on the wrong side of its objective."""
        return (values - self.bound) * self.sign > 0
