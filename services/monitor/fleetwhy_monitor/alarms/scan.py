"""Finds the scope and the horizon in which the watched metrics are most clearly worse."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from fleetwhy_monitor.alarms import bursts
from fleetwhy_monitor.alarms.ranking import Ranking
from fleetwhy_monitor.alarms.scopes import Scopes
from fleetwhy_monitor.alarms.unrest import Unrest
from fleetwhy_monitor.arrays import Floats, Ints, accumulate, ratio, replaced, widen, within
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.noise import HORIZONS, Noise
from fleetwhy_monitor.watchlist import Watchlist

_REACH = HORIZONS[-1]
_BACK = np.array(HORIZONS)[:, None]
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
_ROUNDING = 0.999
_MOST_MEMORY = 0.4
"""The largest share of the span before that is taken off a sum as no news."""


AlarmKind = Literal["clear", "faint", "burst", "record", "objective", "collapse"]
"""A faint alarm pages only if other metrics bear it out."""


class Alarm(NamedTuple):
    kind: AlarmKind
    now: int
    """The window after the one that raised it."""
    devices: Ints
    horizon: int
    shifts: Floats
    """By watched metric: the mean shift, where it counted towards the alarm."""
    alike: float = 0
    """How far its devices' noise is one, as a correlation."""


class Scan:
    """Keeps running totals of the shifts, so that every horizon of every window costs one subtraction.

    Arrays end in the watched metric and the device or scope, because numpy is many times faster with a long last axis.
    A metric with a direction is turned so that higher is worse.
    """

    def __init__(self, watchlist: Watchlist, fleet: Fleet, noise: Noise, strictness: float) -> None:
        self._threshold = _THRESHOLD + _PER_STRICTNESS * strictness
        self._watched, self._fleet, self._noise = watchlist.watched, fleet, noise
        sign = watchlist.sign[watchlist.watched, None]
        self._turn, self._least_direction = sign + (sign == 0), 2 * np.abs(sign) - 1
        self._has_undirected = not sign.all()
        self._has_bursts = len(bursts.covered(watchlist)) > 0
        self._totals = np.zeros((2, _REACH + 1, len(self._watched), 0), np.float32)
        """By sum or count, window, watched metric and device."""
        self._unrest = Unrest(len(self._watched))
        self._end = 0
        self._scopes: Scopes | None = None
        self._forgotten: set[int] = set()
        self.ranking = Ranking()

    def grow(self, devices: int) -> None:
        self._totals = widen(self._totals, devices, 3, 0)
        self._unrest.grow(devices)
        self.ranking.grow(devices)
        self._calibrate()

    def _calibrate(self) -> None:
        """Take over what has been learnt about the noise."""
        self._variance = self._noise.variance[..., self._watched].swapaxes(1, 2)[:, None].copy()
        self._independence = self._noise.independence()[:, None]
        self._memory = (self._variance[1:] / self._variance[:-1] - 1).clip(0, _MOST_MEMORY)
        self._fresh = 1 - self._memory**2
        # Where undirected metrics are restless, no threshold on sums is sound, and bursts take over.
        peak = self._noise.usual_peak
        self._restless = np.maximum(
            peak * np.maximum(peak * peak / _YIELDS * self._has_bursts, _RESTLESS) / _THRESHOLD, 1
        )
        self._scopes = None

    @property
    def scopes(self) -> Scopes:
        if self._scopes is None or self._scopes.version != self._fleet.version:
            self._scopes = Scopes(self._fleet)
            self._restless_groups = ratio(self._scopes.by_group(self._restless), self._scopes.sizes)
            alike = self._noise.usual_correlation(self._scopes.kinds)[:, None]
            self._least_share = alike + (1 - alike) / self._scopes.sizes.astype(np.float32)
        return self._scopes

    def add(self, start: int, shifts: Floats) -> None:
        """Take in the shifts of all metrics, by window, from window `start` on."""
        shifts = np.multiply(shifts.swapaxes(1, 2)[:, self._watched], self._turn, order="C")
        self._inflation = self._unrest.inflation(shifts)
        kept, is_gap = self._totals[:, -_REACH - 1 :], np.isnan(shifts)
        self._totals = np.empty((2, _REACH + 1 + len(shifts), *shifts.shape[1:]), np.float32)
        self._totals[:, : _REACH + 1] = kept if start == self._end else 0
        self._totals[0, _REACH + 1 :], self._totals[1, _REACH + 1 :] = replaced(shifts, is_gap, 0), ~is_gap
        accumulate(self._totals[:, _REACH:].swapaxes(0, 1))
        self._end = start + len(shifts)

    def forget(self, devices: Ints, before: int) -> None:
        """What an incident has explained must not raise a second alarm."""
        totals = self._totals[:, self._row(before) - _REACH : self._row(before) + 1]
        totals[..., devices] = totals[:, -1:].take(devices, 3)
        self._forgotten.update(devices.tolist())

    def end_day(self) -> None:
        self._totals = self._totals[:, -_REACH - 1 :] - self._totals[:, -1:]
        self._unrest.end_day()
        self._noise.end_day(self.ranking.end_day())
        self._calibrate()

    def alarms(self, start: int, end: int, explained: Floats) -> Iterator[Alarm]:
        """Window by window: the loudest alarm, and then the other clear ones whose devices are not forgotten by then.

        It stops after a window in which any were forgotten. The scan has to be taken up again with that window.
        `explained` is, by watched metric and device, the size of shift that open incidents account for.
        """
        scopes, devices, noted = self.scopes, explained.shape[1], 0
        groups = self._promising(parts := self._parts(start, end, explained))
        alike = self._noise.correlation(scopes, groups)
        sums, counts, variance, news, _ = self._with_groups(parts, groups, alike) if len(groups) else parts
        ratios = self._weigh(sums, counts, news, variance)
        own = ratios * self._independence
        by_horizon = own.sum(2) + (ratios - own).max(2, initial=0)
        scores = by_horizon.max(0)
        # In a pause, the horizons slide on until they hold only the last value or two, which have been judged before.
        scores *= (has_values := counts[0].any(1))
        alone = replaced(scores[:, :devices], ~has_values[:, :devices])
        scores /= np.concatenate([self._restless, self._restless_groups[groups]])
        self._forgotten.clear()
        for at in (scores.max(1) > self._threshold * _FAINT).nonzero()[0].tolist():
            self.ranking.note(alone[noted : (noted := at + 1)])
            clear = (scores[at] > self._threshold).nonzero()[0]
            for scope in sorted(clear.tolist(), key=lambda scope: -scores[at, scope]) or [int(scores[at].argmax())]:
                members = np.array([scope]) if scope < devices else scopes.members(groups[scope - devices])
                if self._forgotten.isdisjoint(members.tolist()):
                    level = by_horizon[:, at, scope].argmax()
                    best = level, at, slice(None), scope
                    shifts = sums[best] / np.maximum(counts[best], 1) * (ratios[best] > 0) * self._turn[:, 0]
                    free = members[np.isfinite(explained[0, members])]
                    most = alike[scope - devices, level] @ shifts**2 / (shifts @ shifts) if scope >= devices else 0
                    yield Alarm("clear" if len(clear) else "faint", start + at + 1, free, HORIZONS[level], shifts, most)
            if self._forgotten:
                return
        self.ranking.note(alone[noted:])

    def rank(self, window: int, explained: Floats) -> None:
        """Note the devices' scores, without raising an alarm."""
        for _ in self.alarms(window, window + 1, explained):
            pass

    def _weigh(self, sums: Floats, counts: Floats, news: Floats, variance: Floats) -> Floats:
        if self._has_undirected:
            direction = np.maximum(np.sign(sums), self._least_direction)
            news, sums = news * direction, sums * direction
        return _ratios(news * np.abs(news), variance) * (sums > _SMALLEST_SHIFT * counts)

    def _promising(self, parts: Floats) -> Ints:
        """The few groups that would be loud at their least variance, if the metrics were independent."""
        news, spread = np.ascontiguousarray(self.scopes.by_group(parts[3:]))
        variance = spread * spread * self._least_share
        most = _ratios(news * (news if self._has_undirected else np.abs(news)), variance).sum(2).max((0, 1))
        return np.flatnonzero(most > self._threshold * _FAINT * _ROUNDING * self._restless_groups)

    def _with_groups(self, parts: Floats, groups: Ints, alike: Floats) -> Floats:
        """The parts of these groups, after those of the devices."""
        members, firsts = self.scopes.members_of(groups)
        *_, variance, _, spread = sums = np.add.reduceat(parts.take(members, -1), firsts, -1)
        variance += alike.transpose(1, 2, 0)[:, None] * (spread**2 - variance)
        return np.concatenate([parts, sums], axis=-1)

    def _parts(self, start: int, end: int, explained: Floats) -> Floats:
        """What adds up over a scope: by part, horizon, window, watched metric and device."""
        first, last = self._row(start) + 1, self._row(end) + 1
        parts = np.empty((5, len(HORIZONS), end - start, *self._totals.shape[2:]), np.float32)
        sums, counts, variance, news, spread = parts
        self._totals.take(np.arange(first, last) - _BACK, 1, parts[:2], mode="clip")
        np.subtract(self._totals[:, None, first:last], parts[:2], parts[:2])
        if np.count_nonzero(explained):
            is_free = np.isfinite(explained)
            parts[:2] *= is_free.astype(np.float32)
            allowed = replaced(explained, ~is_free, 0) * counts
            sums -= within(sums, allowed)
            # A metric that has moved far is usually noisier there, as a share is when it leaves 0 or 1.
            np.add(counts, allowed / 2, variance)
        else:
            variance[:] = counts
        # Noise that wanders was already off in the span before, and that much of the sum is no news.
        reach = 2 * (counts[1:] - counts[:-1])
        news[-1] = sums[-1]
        np.subtract(sums[:-1], self._memory * within(sums[1:] - sums[:-1], reach), news[:-1])
        variance[:-1] *= np.maximum(self._fresh, (reach <= counts[:-1]).astype(np.float32))
        variance *= self._variance
        variance *= self._inflation[first - _REACH - 1 : last - _REACH - 1]
        np.sqrt(variance, spread)
        return parts

    def _row(self, window: int) -> int:
        """The row that holds the total of all windows before this one."""
        return int(self._totals.shape[1]) - 1 - (self._end - window)


def _ratios(squares: Floats, variance: Floats) -> Floats:
    """Log-likelihood ratios, less what each metric pays. The squares are used up."""
    squares /= 2 * variance + 1e-6
    squares -= _PER_METRIC
    return squares.clip(0, np.inf, out=squares)
