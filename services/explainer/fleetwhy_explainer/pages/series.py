"""The lines of a plot: an incident's devices and their healthy peers, thinned to a bounded number of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.overview import extent
from fleetwhy_explainer.spans import Span, spans
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.report import IncidentSummary

MAX_POINTS = 200
Line = NDArray[np.float64]


@dataclass(frozen=True)
class Lines:
    """NaN where there is no value."""

    affected: Line
    """The mean over the incident's devices."""
    peers: Line
    """The median over the other devices, leaving out those that were in any incident at the time."""


class Fleet:
    """The windows, and which of them belong to an incident."""

    def __init__(
        self,
        windows: Windows,
        incidents: Sequence[Incident | IncidentSummary],
        zone: ZoneInfo,
        watched: Span | None = None,
    ) -> None:
        """`watched` is all the time on record, where `windows` are only a part of it."""
        self.windows = windows
        self.zone = zone
        self.start, self.end = watched or extent(windows)
        self._places = {device: place for place, device in enumerate(windows.devices)}
        self._troubled = np.zeros_like(windows.present)
        for incident in incidents:
            devices = self._devices(incident)
            for span in spans(incident, zone, self.end) if devices else ():
                self._troubled[slice(*np.searchsorted(windows.times, span)), devices] = True

    def grid(self, start: int, end: int) -> range:
        """The start of each point. A point is a whole number of windows."""
        window = self.windows.seconds
        start -= (start - self.start) % window
        return range(start, end, window * max(1, -((start - end) // (window * MAX_POINTS))))

    def lines(self, incident: Incident, metric: str | None, grid: range) -> Lines:
        """Of a metric, or, given None, of the percentage of windows in which a device reported."""
        rows = slice(*np.searchsorted(self.windows.times, [grid.start, grid.stop]))
        points = (self.windows.times[rows] - grid.start) // grid.step
        own = self._devices(incident)
        healthy = ~self._troubled[rows]
        healthy[:, own] = False
        if metric is None:
            values = self.windows.present[rows] * np.float32(100)
        else:
            values = self.windows.values[rows, :, self.windows.columns.index(metric)]
        affected = _mean(_pool(values[:, own], points, len(grid)))
        peers = _pool(np.where(healthy, values, np.nan), points, len(grid))
        if metric is None:
            # A window in which nobody reported may be left out, and is no gap here.
            return Lines(np.nan_to_num(affected), _mean(peers))
        return Lines(affected, _median(peers))

    def _devices(self, incident: Incident | IncidentSummary) -> list[int]:
        return [self._places[device] for device in incident.devices if device in self._places]


def _pool(values: NDArray[np.float32], points: NDArray[np.int64], size: int) -> Line:
    """By point and device, the mean of the windows that have a value."""
    pooled = np.full((size, values.shape[1]), np.nan)
    filled, firsts = np.unique(points, return_index=True)
    sums = np.add.reduceat(np.nan_to_num(values), firsts, dtype=np.float64)
    pooled[filled] = ratio(sums, np.add.reduceat(~np.isnan(values), firsts, dtype=np.int64))
    return pooled


def _mean(values: Line) -> Line:
    return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))


def _median(values: Line) -> Line:
    median = np.full(len(values), np.nan)
    known = ~np.isnan(values).all(axis=1)
    median[known] = np.nanmedian(values[known], axis=1)
    return median
