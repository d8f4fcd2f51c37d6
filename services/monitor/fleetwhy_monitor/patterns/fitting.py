"""From a span that seems to repeat to its days, hours and devices."""

from dataclasses import replace

import numpy as np

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, filled, mean, median, ratio, replaced, totals
from fleetwhy_monitor.clock import Clock
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.patterns.calendar import DAYS, Calendar
from fleetwhy_monitor.patterns.schedule import Schedule
from fleetwhy_monitor.watchlist import Watchlist

_SMALLEST = 1.0
"""The least mean shift of a pattern."""
_LEAST_HIT = 0.75
"""The least that one occurrence stands out by."""
_PROOF = 7.0
"""Standard errors that all occurrences together must reach."""


class Fitter:
    def __init__(self, calendar: Calendar, clock: Clock, noise: Noise, watchlist: Watchlist) -> None:
        self._calendar, self._day, self._noise, self._watched = calendar, clock.slots_a_day, noise, watchlist.watched

    def fit(self, guess: Schedule) -> Schedule | None:
        """Find the days, then the hours, then the devices; None if the repeats could be chance."""
        schedule = self._on_days(guess)
        for _ in range(2):
            if not (before := schedule):
                break
            schedule = self._on_days(self._on_devices(self._in_hours(before)))
            if schedule and schedule.is_same(before):
                break
        return schedule if schedule and schedule.length <= self._day // 3 else None

    def since(self, schedule: Schedule) -> tuple[int, bool]:
        """Since it last came: how many times it was due and did not, and whether its hours have stood out."""
        days, sizes, _ = self._history(schedule)
        sizes = replaced(sizes, days <= schedule.days[-1])
        misses = int((np.isin(days % 7, schedule.weekdays) & (sizes < schedule.size / 3)).sum())
        return misses if days[0] < schedule.days[-1] else DAYS, bool((sizes > _LEAST_HIT).any())

    def _history(self, schedule: Schedule) -> tuple[Ints, Floats, Floats]:
        """By day: how far the span stood out, which is NaN if that cannot be told, and on how many values."""
        flank = self._calendar.flank
        last = (self._calendar.end - schedule.start - schedule.length - flank) // self._day
        days = np.arange(last - DAYS + 4, last + 1)
        shifts = self._calendar.flanked(schedule, days, schedule.devices)
        sums, counts = totals(shifts[:, flank:-flank], (1, 2))
        before, after = mean(shifts[:, :flank], (1, 2)), mean(shifts[:, -flank:], (1, 2))
        sizes = ratio(sums, counts) - mean(np.stack([before, after])).clip(0)
        unclear = (counts < schedule.length * len(schedule.devices) / 3) | (np.fmax(before, after) > 2.5)
        return days, np.where(unclear, np.nan, sizes), counts

    def _on_days(self, schedule: Schedule) -> Schedule | None:
        days, sizes, counts = self._history(schedule)
        seen = ~np.isnan(sizes)
        days, sizes, counts = days[seen], sizes[seen], counts[seen]
        if len(days) < 3:
            return None
        bar = max(np.sort(sizes)[-3] / 2, _LEAST_HIT)
        hit = sizes > bar
        daily = len(hit) >= 5 and hit[-5:].sum() >= 4
        steady = [day for day in range(7) if hit[days % 7 == day][-3:].sum() == 3]
        if not daily and not steady:
            return None
        # Judge each weekday only since the pattern began: at the first of three hits in a row.
        in_a_row = days[:-2][hit[:-2] & hit[1:-1] & hit[2:] & daily].tolist()
        begin = min(in_a_row + days[-5:][hit[-5:] & daily].tolist() + [_streak_start(days, hit, day) for day in steady])
        days, sizes, counts, hit = (values[days >= begin] for values in (days, sizes, counts, hit))
        observed = sorted(set((days % 7).tolist()))
        weekdays = [
            day for day in observed if hit[days % 7 == day].mean() > 0.5 and sizes[days % 7 == day].mean() > bar
        ]
        due = np.isin(days % 7, weekdays)
        variance = self._noise.over(schedule.length)[schedule.devices, self._watched[schedule.channel]].mean()
        counts = 1 / (variance / counts + 0.03)
        if (
            not (due & hit).any()
            or sizes[due].mean() < _SMALLEST
            or sizes[due].mean() * np.sqrt(counts[due].sum()) < _PROOF
        ):
            return None
        if len(weekdays) == len(observed) >= 4:
            weekdays = list(range(7))
        hits = tuple(days[due & hit].tolist())
        return replace(schedule, days=hits, weekdays=tuple(weekdays), size=float(sizes[due & hit].mean()))

    def _in_hours(self, schedule: Schedule) -> Schedule:
        flank = max(self._day // 6, 1)
        shifts = self._calendar.around(schedule, np.array(schedule.days), flank, schedule.devices)
        gain = np.concatenate([[0], filled(mean(shifts, (0, 2)) - schedule.size / 2, -0.1).cumsum()])
        end = int((gain - np.minimum.accumulate(gain)).argmax())
        if not end:
            return schedule
        start = int(gain[:end].argmin())
        carry, slot = divmod(schedule.start - flank + start, self._day)
        return replace(schedule, start=slot, length=end - start, days=tuple(day + carry for day in schedule.days))

    def _sizes(self, schedule: Schedule, days: Ints) -> Floats:
        """By day and device: how far the span stood out."""
        flank = self._calendar.flank
        shifts = self._calendar.flanked(schedule, days, ALL)
        flanks = mean(np.concatenate([shifts[:, :flank], shifts[:, -flank:]], axis=1), 1)
        sizes: Floats = mean(shifts[:, flank:-flank], 1) - flanks.clip(0)
        return sizes

    def _on_devices(self, schedule: Schedule) -> Schedule:
        sizes = self._sizes(schedule, np.array(schedule.days))
        # A device that stands out at this hour on the other days too has a pattern of its own.
        recent = np.arange(schedule.days[-1] - 14, schedule.days[-1])
        if len(others := recent[~np.isin(recent % 7, schedule.weekdays)]):
            usual = median(self._sizes(schedule, others))
            usual[schedule.devices] = 0
            sizes[:, usual > max(schedule.size / 3, _SMALLEST)] = 0
        often = mean(np.where(np.isnan(sizes), np.nan, sizes > schedule.size / 3)) > 0.6
        size, days = mean(sizes), totals(sizes)[1]
        devices = np.flatnonzero(often & (size > schedule.size / 2) & (size * np.sqrt(days * schedule.length) > 5))
        return replace(schedule, devices=devices) if len(devices) else schedule


def _streak_start(days: Ints, hit: Mask, weekday: int) -> int:
    days, hit = days[days % 7 == weekday], hit[days % 7 == weekday]
    return int(days[np.flatnonzero(~hit)[-1] + 1] if not hit.all() else days[0])
