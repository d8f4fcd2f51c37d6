"""Finds the scope and the horizon in which the watched metrics are most clearly worse."""

from typing import Literal, NamedTuple

import numpy as np

from fleetwhy_monitor.alarms.scopes import Scopes
from fleetwhy_monitor.arrays import Floats, Ints, filled, gaps, widen
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.noise import HORIZONS, Noise
from fleetwhy_monitor.tune import T
from fleetwhy_monitor.watchlist import Watchlist

_REACH = int(HORIZONS[-1])
_THRESHOLD = T("thr", 14.0)
"""A log-likelihood ratio; one metric reaches it at 5.7 standard errors."""
_FAINT = T("faint", 0.5)
_PER_METRIC = T("per", 2.0)
"""Each metric pays this much to count, so that many quiet ones do not add up to a page."""
_RESTLESS = T("rest", 4.0)
"""A device pages only at this multiple of the score that it reaches on an ordinary day."""
_SMALLEST_SHIFT = T("small", 0.75)


AlarmKind = Literal["clear", "faint", "burst", "objective"]
"""A faint alarm pages only if other metrics bear it out."""


class Alarm(NamedTuple):
    kind: AlarmKind
    now: int
    """The window after the one that raised it."""
    devices: Ints
    horizon: int
    shifts: Floats
    """By watched metric: the mean shift, where it counted towards the alarm."""


class Scan:
    """Keeps running totals of the shifts, so that every horizon of every window costs one subtraction.

    Arrays are by device, then window, then watched metric.
    """

    def __init__(self, watchlist: Watchlist, fleet: Fleet, noise: Noise, strictness: float) -> None:
        self._threshold = _THRESHOLD + T("per_e", 1.5) * strictness
        self._watched, self._fleet, self._noise = watchlist.watched, fleet, noise
        self._sign = watchlist.sign[watchlist.watched]
        self._totals = np.zeros((2, 0, _REACH + 1, len(self._watched)), np.float32)
        self._end = 0
        self._scopes: Scopes | None = None
        self._peaks = gaps(0)

    def grow(self, devices: int) -> None:
        self._totals = widen(self._totals, devices, 1, 0)
        self._peaks = widen(self._peaks, devices, 0)

    @property
    def scopes(self) -> Scopes:
        if self._scopes is None or self._scopes.version != self._fleet.version:
            self._scopes = Scopes(self._fleet)
            self._correlation = np.zeros((len(self._scopes), 1, len(HORIZONS), len(self._watched)), np.float32)
            for kind, rows in self._scopes.kinds.items():
                self._correlation[rows] = self._noise.correlation(kind)
        return self._scopes

    def add(self, start: int, shifts: Floats) -> None:
        """Take in the shifts of all metrics, by window, from window `start` on."""
        shifts = shifts[..., self._watched].swapaxes(0, 1)
        kept = self._totals[:, :, -_REACH - 1 :] * (start == self._end)
        new = np.concatenate([kept[:, :, -1:], np.stack([filled(shifts), ~np.isnan(shifts)])], axis=2)
        self._totals = np.concatenate([kept[:, :, :-1], new.cumsum(axis=2)], axis=2)
        self._end = start + shifts.shape[1]

    def forget(self, devices: Ints, before: int) -> None:
        """What an incident has explained must not raise a second alarm."""
        row = self._row(before)
        self._totals[:, devices, :row] = self._totals[:, devices, row : row + 1]

    def end_day(self) -> Floats:
        """Each device's highest score since the last call."""
        self._totals = self._totals - self._totals[:, :, -1:]
        self._scopes = None
        peaks, self._peaks = self._peaks, gaps(len(self._peaks))
        return peaks

    def first_alarm(self, start: int, end: int, explained: Floats) -> Alarm | None:
        """`explained` is, by device and watched metric, the size of shift that open incidents account for."""
        rows = np.arange(self._row(start), self._row(end)) + 1
        sums, counts = self._totals[:, :, rows, None] - self._totals[:, :, rows[:, None] - HORIZONS]
        free = np.isfinite(explained)[:, None, None]
        allowed = np.where(free, explained[:, None, None], 0) * counts
        sums, counts = (sums - sums.clip(-allowed, allowed)) * free, counts * free
        # A metric that has moved far is usually noisier there, as a share is when it leaves 0 or 1.
        variance = (counts + allowed / 2) * self._noise.variance[..., self._watched].swapaxes(0, 1)[:, None]
        peak = self._noise.usual_peak
        restless = np.maximum(
            peak * np.maximum(peak * T("sq", 2.0) * (self._sign == 0).any(), _RESTLESS) / _THRESHOLD, 1
        )

        scopes = self.scopes
        parts = np.stack([sums, counts, variance, np.sqrt(variance)], axis=1)
        sums, counts, apart, as_one = scopes.add_up(parts).swapaxes(0, 1)
        harm = np.where(self._sign == 0, np.abs(sums), sums * self._sign)
        variance = apart + self._correlation * (as_one * as_one - apart)
        ratios = harm * harm / (2 * variance + 1e-6) - _PER_METRIC
        counted = (ratios > 0) & (harm > _SMALLEST_SHIFT * counts)
        scores = (ratios * counted).sum(-1)

        devices = len(restless)
        seen = counts[:devices, :, 0].any(-1)
        own = np.where(seen, scores[:devices].max(-1), np.nan)
        scores /= (scopes.add_up(restless) / scopes.add_up(np.ones_like(restless)))[:, None, None]
        loud = np.flatnonzero(scores.max((0, 2)) > self._threshold * _FAINT)
        upto = loud[0] + 1 if len(loud) else len(rows)
        self._peaks = np.fmax(self._peaks, np.fmax.reduce(own[:, :upto], axis=1))
        if not len(loud):
            return None
        scope, horizon = divmod(int(scores[:, loud[0]].argmax()), len(HORIZONS))
        members = scopes.devices(scope)
        at = scope, loud[0], horizon
        shifts = sums[at] / np.maximum(counts[at], 1) * counted[at]
        kind: AlarmKind = "clear" if scores[at] > self._threshold else "faint"
        return Alarm(kind, start + int(upto), members[free[members].all((1, 2, 3))], int(HORIZONS[horizon]), shifts)

    def _row(self, window: int) -> int:
        """The row that holds the total of all windows before this one."""
        return int(self._totals.shape[2]) - 1 - (self._end - window)
