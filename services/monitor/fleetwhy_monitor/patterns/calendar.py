"""Five weeks of shifts by plant time, and the search in them for what repeats."""

from dataclasses import dataclass, replace

import numpy as np

from fleetwhy_monitor.arrays import (
    ALL,
    Floats,
    Ints,
    Mask,
    accumulate,
    filled,
    in_parts,
    mean,
    median,
    ratio,
    replaced,
    totals,
    widen,
)
from fleetwhy_monitor.clock import Clock, by_slot
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.watchlist import Watchlist

_DAYS = 36
_LARGEST = 6.0
_STEP, _GAP = np.float32(_LARGEST / 127), -128
"""The ring has a byte for each shift."""
_SMALLEST = 1.0
"""The least mean shift of a pattern."""
_SEED = 2.2
"""Standard errors that each of three repeats must reach to be looked into."""
_PROOF = 7.0
"""Standard errors that all occurrences together must reach."""


@dataclass(frozen=True)
class Schedule:
    """Days and slots are numbered as `Clock` does."""

    devices: Ints
    channel: int
    """Which of the watched metrics."""
    sign: float
    start: int
    """The slot of the day."""
    length: int
    days: tuple[int, ...]
    """The recent days on which it occurred."""
    weekdays: tuple[int, ...] = ()
    size: float = 0.0

    def is_same(self, other: "Schedule") -> bool:
        is_same_time = (self.start, self.length, self.days) == (other.start, other.length, other.days)
        return is_same_time and np.array_equal(self.devices, other.devices)

    def covers(self, slots: Ints, slots_a_day: int, margin: int = 0) -> Mask:
        days, offsets = np.divmod(slots - self.start + margin, slots_a_day)
        is_due = np.array([day in self.weekdays for day in range(7)])
        covered: Mask = (offsets < self.length + 2 * margin) & is_due[days % 7]
        return covered


class Calendar:
    """A ring by slot, watched metric and device. An occurrence is a span that stands out from the hours on both sides
    of it, so a long incident that happens to cover the span counts neither for nor against.
    """

    def __init__(self, clock: Clock, noise: Noise, watchlist: Watchlist) -> None:
        self._day, self._signs = clock.slots_a_day, watchlist.sign[watchlist.watched]
        self._noise, self._watched = noise, watchlist.watched
        self._ring = np.zeros((_DAYS * self._day, len(self._signs), 0), np.int8)
        self._end = 0
        self._flank = max(self._day // 12, 1)

    def grow(self, devices: int) -> None:
        self._ring = widen(self._ring, devices, 2, _GAP)

    def add(self, slots: Ints, shifts: Floats) -> None:
        end = int(slots.max()) + 1
        self._ring[np.arange(max(self._end, end - len(self._ring)), end) % len(self._ring)] = _GAP
        where, means = by_slot(slots, shifts.clip(-_LARGEST, _LARGEST))
        self._ring[where % len(self._ring)] = filled(np.rint(means / _STEP), _GAP)
        self._end = end

    def seeds(self) -> list[Schedule]:
        """For each series, the best span of the last day that also stood out on the two days, or weeks, before."""
        parts = in_parts(self._ring.shape[2], self._day * len(self._signs))
        found = [each for part in parts for each in self._seeds_among(part)]
        return [seed for _, seed in sorted(found, key=lambda each: -each[0])]

    def _seeds_among(self, part: slice) -> list[tuple[float, Schedule]]:
        best: dict[tuple[int, int], tuple[float, Schedule]] = {}
        for length in sorted({self._day // 24, self._day // 12, self._day // 6} - {0}):
            reach = length + 2 * self._flank
            first = self._end - self._day - reach
            today = self._stand_out(self._ring[np.arange(first, self._end) % len(self._ring), :, part], length)
            signs = self._signs[:, None]
            cells = np.flatnonzero(today * signs + np.abs(today) * (signs == 0) > _SEED)
            at, channels, devices = np.unravel_index(cells, today.shape)
            scores, signs = np.abs(today.take(cells)), np.sign(today.take(cells))
            spans, devices = first + at + np.arange(reach)[:, None], devices + part.start
            for period in (self._day, 7 * self._day):
                alive, least = np.arange(len(at)), scores
                for back in (period, 2 * period):
                    before = self._ring[(spans[:, alive] - back) % len(self._ring), channels[alive], devices[alive]]
                    least = np.minimum(least, self._stand_out(before, length)[0] * signs[alive])
                    alive, least = alive[least > _SEED], least[least > _SEED]
                for i, score in zip(alive.tolist(), least.tolist(), strict=True):
                    key = int(devices[i]), int(channels[i])
                    if key not in best or score > best[key][0]:
                        day, start = divmod(int(spans[self._flank, i]), self._day)
                        best[key] = score, Schedule(devices[i : i + 1], key[1], float(signs[i]), start, length, (day,))
        return list(best.values())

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
        return misses if days[0] < schedule.days[-1] else _DAYS, bool((sizes > _SMALLEST * 0.75).any())

    def _stand_out(self, steps: Ints, length: int) -> Floats:
        """For each span of the first axis: by how many standard errors it is beyond 0 and both its flanks."""
        flank, count = self._flank, len(steps) - length - 2 * self._flank + 1
        sums = np.zeros((len(steps) + 1, *steps.shape[1:]), np.float32)
        sums[1:] = steps * (steps != _GAP)
        accumulate(sums)
        a, b, c, d = (sums[at : at + count] for at in (0, flank, flank + length, 2 * flank + length))
        before, inside, after = b - a, (c - b) * (flank / length), d - c
        lowest, highest = np.minimum(before, after).clip(-np.inf, 0), np.maximum(before, after).clip(0, np.inf)
        scores: Floats = (inside - np.minimum(np.maximum(inside, lowest), highest)) * (_STEP * length**0.5 / flank)
        return scores

    def _around(self, schedule: Schedule, days: Ints, flank: int, devices: Ints | slice) -> Floats:
        """By day, slot and device: the shifts, positive in the pattern's direction."""
        slots = days[:, None] * self._day + schedule.start + np.arange(-flank, schedule.length + flank)
        places = slots % len(self._ring)
        steps = self._ring[places if isinstance(devices, slice) else places[..., None], schedule.channel, devices]
        steps[slots >= self._end] = _GAP
        return replaced(steps * (_STEP * schedule.sign), steps == _GAP)

    def _history(self, schedule: Schedule) -> tuple[Ints, Floats, Floats]:
        """By day: how far the span stood out, which is NaN if that cannot be told, and on how many values."""
        flank = self._flank
        last = (self._end - schedule.start - schedule.length - flank) // self._day
        days = np.arange(last - _DAYS + 4, last + 1)
        shifts = self._around(schedule, days, flank, schedule.devices)
        sums, counts = totals(shifts[:, flank:-flank], (1, 2))
        before, after = mean(shifts[:, :flank], (1, 2)), mean(shifts[:, -flank:], (1, 2))
        sizes = ratio(sums, counts) - filled(mean(np.stack([before, after]))).clip(0)
        unclear = (counts < schedule.length * len(schedule.devices) / 3) | (np.fmax(before, after) > 2.5)
        return days, np.where(unclear, np.nan, sizes), counts

    def _on_days(self, schedule: Schedule) -> Schedule | None:
        days, sizes, counts = self._history(schedule)
        seen = ~np.isnan(sizes)
        days, sizes, counts = days[seen], sizes[seen], counts[seen]
        if len(days) < 3:
            return None
        bar = max(np.sort(sizes)[-3] / 2, _SMALLEST * 0.75)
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
        shifts = self._around(schedule, np.array(schedule.days), flank, schedule.devices)
        gain = np.concatenate([[0], filled(mean(shifts, (0, 2)) - schedule.size / 2, -0.1).cumsum()])
        end = int((gain - np.minimum.accumulate(gain)).argmax())
        if not end:
            return schedule
        start = int(gain[:end].argmin())
        carry, slot = divmod(schedule.start - flank + start, self._day)
        return replace(schedule, start=slot, length=end - start, days=tuple(day + carry for day in schedule.days))

    def _sizes(self, schedule: Schedule, days: Ints) -> Floats:
        """By day and device: how far the span stood out."""
        flank = self._flank
        shifts = self._around(schedule, days, flank, ALL)
        flanks = mean(np.concatenate([shifts[:, :flank], shifts[:, -flank:]], axis=1), 1)
        sizes: Floats = mean(shifts[:, flank:-flank], 1) - filled(flanks).clip(0)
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
