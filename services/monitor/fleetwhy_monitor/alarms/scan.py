"""Finds the scope and the horizon in which the watched metrics are most clearly worse."""

from typing import Literal, NamedTuple

import numpy as np

from fleetwhy_monitor.alarms import bursts
from fleetwhy_monitor.alarms.scopes import Scopes
from fleetwhy_monitor.alarms.unrest import Unrest
from fleetwhy_monitor.arrays import ALL, Floats, Ints, accumulate, filled, gaps, widen
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.noise import HORIZONS, Noise
from fleetwhy_monitor.watchlist import Watchlist

_REACH = int(HORIZONS[-1])
_THRESHOLD = 12.0
"""A log-likelihood ratio; one metric reaches it at 5.3 standard errors."""
_PER_STRICTNESS = 1.5
"""What the threshold rises by for e times fewer false pages."""
_FAINT = 0.5
"""The share of the threshold that raises a faint alarm: 4 standard errors of one metric."""
_PER_METRIC = 2.0
"""Each metric pays this much to count, so that many quiet ones do not add up to a page."""
_RESTLESS = 4.0
"""A device pages only at this multiple of the score that it reaches on an ordinary day."""
_YIELDS = 3
"""Where bursts are watched, that multiple is at least the square of that score over this."""
_SMALLEST_SHIFT = 0.75
_MOST_MEMORY = 0.4
"""The largest share of the span before that is taken off a sum as no news."""


AlarmKind = Literal["clear", "faint", "burst", "record", "objective"]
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
    """Keeps running totals of the shifts, so that every horizon of every window costs one subtraction."""

    def __init__(self, watchlist: Watchlist, fleet: Fleet, noise: Noise, strictness: float) -> None:
        self._threshold = _THRESHOLD + _PER_STRICTNESS * strictness
        self._watched, self._fleet, self._noise = watchlist.watched, fleet, noise
        self._sign = watchlist.sign[watchlist.watched, None]
        self._has_undirected = not self._sign.all()
        self._has_bursts = len(bursts.covered(watchlist)) > 0
        self._totals = np.zeros((2, _REACH + 1, len(self._watched), 0), np.float32)
        """By sum or count, window, watched metric and device. Numpy is many times faster with a long last axis."""
        self._unrest = Unrest(len(self._watched))
        self._end = 0
        self._scopes: Scopes | None = None
        self._peaks = gaps(0)

    def grow(self, devices: int) -> None:
        self._totals = widen(self._totals, devices, 3, 0)
        self._unrest.grow(devices)
        self._peaks = widen(self._peaks, devices, 0)

    @property
    def scopes(self) -> Scopes:
        if self._scopes is None or self._scopes.version != self._fleet.version:
            self._scopes = Scopes(self._fleet)
            self._calibrate(self._scopes)
        return self._scopes

    def _calibrate(self, scopes: Scopes) -> None:
        self._correlation = np.zeros((len(HORIZONS), 1, len(self._watched), len(scopes)), np.float32)
        for kind, groups in scopes.kinds.items():
            self._correlation[..., len(self._fleet) :][..., groups] = self._noise.correlation(kind)[:, None, :, None]
        self._variance = self._noise.variance[..., self._watched].swapaxes(1, 2)[:, None].copy()
        self._independence = self._noise.independence()[:, None]
        self._memory = (self._variance[1:] / self._variance[:-1] - 1).clip(0, _MOST_MEMORY)
        self._fresh = 1 - self._memory**2
        # Where undirected metrics are restless, no threshold on sums is sound, and bursts take over.
        peak = self._noise.usual_peak
        restless = np.maximum(peak * np.maximum(peak * peak / _YIELDS * self._has_bursts, _RESTLESS) / _THRESHOLD, 1)
        self._restless = scopes.add_up(restless) / scopes.add_up(np.ones_like(restless))

    def add(self, start: int, shifts: Floats) -> None:
        """Take in the shifts of all metrics, by window, from window `start` on."""
        shifts = shifts[..., self._watched].swapaxes(1, 2).copy()
        self._inflation = self._unrest.inflation(shifts)
        kept = self._totals[:, -_REACH - 1 :] * (start == self._end)
        self._totals = np.concatenate([kept, np.stack([filled(shifts), ~np.isnan(shifts)])], axis=1)
        accumulate(self._totals[:, _REACH:].swapaxes(0, 1))
        self._end = start + len(shifts)

    def forget(self, devices: Ints, before: int) -> None:
        """What an incident has explained must not raise a second alarm."""
        row = self._row(before)
        self._totals[:, :row, :, devices] = self._totals[:, row : row + 1, :, devices]

    def end_day(self) -> Floats:
        """Each device's highest score since the last call."""
        self._totals = self._totals - self._totals[:, -1:]
        self._unrest.end_day()
        self._scopes = None
        peaks, self._peaks = self._peaks, gaps(len(self._peaks))
        return peaks

    def first_alarm(self, start: int, end: int, explained: Floats) -> Alarm | None:
        """`explained` is, by device and watched metric, the size of shift that open incidents account for."""
        scopes, devices = self.scopes, len(explained)
        parts = self._parts(start, end, explained)
        sums, counts, news, apart, as_one = scopes.add_up(parts)
        direction = np.where(self._sign == 0, np.sign(sums), self._sign) if self._has_undirected else self._sign
        news = np.maximum(news * direction, 0)
        ratios = news * news / (2 * (apart + self._correlation * (as_one * as_one - apart)) + 1e-6) - _PER_METRIC
        ratios *= (ratios > 0) & (sums * direction > _SMALLEST_SHIFT * counts)
        own = ratios * self._independence
        scores = own.sum(2) + (ratios - own).max(2, initial=0)
        peaks = np.where(counts[0, ..., :devices].any(1), scores[..., :devices].max(0), np.nan)
        scores /= self._restless
        loud = np.flatnonzero(scores.max((0, 2)) > self._threshold * _FAINT)
        self._peaks = np.fmax(self._peaks, np.fmax.reduce(peaks[: loud[0] + 1 if len(loud) else None]))
        if not len(loud):
            return None
        at = int(loud[0])
        scope, level = divmod(int(scores[:, at].T.argmax()), len(HORIZONS))
        best = level, at, ALL, scope
        shifts, members = sums[best] / np.maximum(counts[best], 1) * (ratios[best] > 0), scopes.devices(scope)
        kind: AlarmKind = "clear" if scores[level, at, scope] > self._threshold else "faint"
        return Alarm(kind, start + at + 1, members[np.isfinite(explained[members, 0])], int(HORIZONS[level]), shifts)

    def _parts(self, start: int, end: int, explained: Floats) -> Floats:
        """What adds up over a scope: by part, horizon, window, watched metric and device."""
        first, last = self._row(start) + 1, self._row(end) + 1
        parts = np.empty((5, len(HORIZONS), end - start, *self._totals.shape[2:]), np.float32)
        sums, counts, news, variance, deviation = parts
        for level, horizon in enumerate(HORIZONS.tolist()):
            np.subtract(
                self._totals[:, first:last], self._totals[:, first - horizon : last - horizon], parts[:2, level]
            )
        variance[:] = counts
        if explained.any():
            is_free = np.isfinite(explained.T, order="C")
            allowed = np.ascontiguousarray(np.where(is_free, explained.T, 0)) * counts
            sums -= np.minimum(np.maximum(sums, -allowed), allowed)
            parts[:2] *= is_free.astype(np.float32)
            # A metric that has moved far is usually noisier there, as a share is when it leaves 0 or 1.
            variance[:] = counts + allowed / 2
        # Noise that wanders was already off in the span before, and that much of the sum is no news.
        reach = 2 * (counts[1:] - counts[:-1])
        news[:] = sums
        news[:-1] -= self._memory * np.minimum(np.maximum(sums[1:] - sums[:-1], -reach), reach)
        variance[:-1] *= np.maximum(self._fresh, reach <= counts[:-1])
        variance *= self._variance * self._inflation[first - _REACH - 1 : last - _REACH - 1]
        np.sqrt(variance, out=deviation)
        return parts

    def _row(self, window: int) -> int:
        """The row that holds the total of all windows before this one."""
        return int(self._totals.shape[1]) - 1 - (self._end - window)
