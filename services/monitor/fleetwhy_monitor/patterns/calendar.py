"""Five weeks of shifts by plant time, and the spans in them that may repeat."""

import numpy as np

from fleetwhy_monitor.arrays import (
    Floats,
    Ints,
    accumulate,
    filled,
    in_parts,
    replaced,
    widen,
)
from fleetwhy_monitor.clock import Clock, by_slot
from fleetwhy_monitor.patterns.schedule import Schedule
from fleetwhy_monitor.watchlist import Watchlist

DAYS = 36
_LARGEST = 6.0
_STEP, _GAP = np.float32(_LARGEST / 127), -128
"""The ring has a byte for each shift."""
_SEED = 2.2
"""Standard errors that each of three repeats must reach to be looked into."""


class Calendar:
    """A ring by slot, watched metric and device. An occurrence is a span that stands out from the hours on both sides
    of it, so a long incident that happens to cover the span counts neither for nor against.
    """

    def __init__(self, clock: Clock, watchlist: Watchlist) -> None:
        self._day, self._signs = clock.slots_a_day, watchlist.sign[watchlist.watched]
        self._ring = np.zeros((DAYS * self._day, len(self._signs), 0), np.int8)
        self.end = 0
        self.flank = max(self._day // 12, 1)
        self._every = max(self._day // 48, 1)
        """Spans are tried every half hour."""

    def grow(self, devices: int) -> None:
        self._ring = widen(self._ring, devices, 2, _GAP)

    def add(self, slots: Ints, shifts: Floats) -> None:
        end = int(slots.max()) + 1
        self._ring[np.arange(max(self.end, end - len(self._ring)), end) % len(self._ring)] = _GAP
        where, means = by_slot(slots, shifts.clip(-_LARGEST, _LARGEST))
        self._ring[where % len(self._ring)] = filled(np.rint(means / _STEP), _GAP)
        self.end = end

    def seeds(self) -> list[Schedule]:
        """For each series, the best span of the last day that also stood out on the two days, or weeks, before."""
        parts = in_parts(self._ring.shape[2], self._day * len(self._signs))
        found = [each for part in parts for each in self._seeds_among(part)]
        return [seed for _, seed in sorted(found, key=lambda each: -each[0])]

    def _seeds_among(self, part: slice) -> list[tuple[float, Schedule]]:
        best: dict[tuple[int, int], tuple[float, Schedule]] = {}
        for length in sorted({self._day // 24, self._day // 12, self._day // 6} - {0}):
            reach = length + 2 * self.flank
            first = self.end - self._day - reach
            today = self._stand_out(self._ring[np.arange(first, self.end) % len(self._ring), :, part], length)
            signs = self._signs[:, None]
            cells = np.flatnonzero(today * signs + np.abs(today) * (signs == 0) > _SEED)
            at, channels, devices = np.unravel_index(cells, today.shape)
            scores, signs = np.abs(today.take(cells)), np.sign(today.take(cells))
            spans, devices = first + at * self._every + np.arange(reach)[:, None], devices + part.start
            for period in (self._day, 7 * self._day):
                alive, least = np.arange(len(at)), scores
                for back in (period, 2 * period):
                    before = self._ring[(spans[:, alive] - back) % len(self._ring), channels[alive], devices[alive]]
                    least = np.minimum(least, self._stand_out(before, length)[0] * signs[alive])
                    alive, least = alive[least > _SEED], least[least > _SEED]
                for i, score in zip(alive.tolist(), least.tolist(), strict=True):
                    key = int(devices[i]), int(channels[i])
                    if key not in best or score > best[key][0]:
                        day, start = divmod(int(spans[self.flank, i]), self._day)
                        best[key] = score, Schedule(devices[i : i + 1], key[1], float(signs[i]), start, length, (day,))
        return list(best.values())

    def _stand_out(self, steps: Ints, length: int) -> Floats:
        """For spans of the first axis: by how many standard errors it is beyond 0 and both its flanks."""
        flank, count = self.flank, len(steps) - length - 2 * self.flank + 1
        sums = np.zeros((len(steps) + 1, *steps.shape[1:]), np.float32)
        sums[1:] = steps * (steps != _GAP)
        accumulate(sums)
        a, b, c, d = (sums[at : at + count : self._every] for at in (0, flank, flank + length, 2 * flank + length))
        before, inside, after = b - a, (c - b) * (flank / length), d - c
        lowest, highest = np.minimum(before, after).clip(-np.inf, 0), np.maximum(before, after).clip(0, np.inf)
        scores: Floats = (inside - np.minimum(np.maximum(inside, lowest), highest)) * (_STEP * length**0.5 / flank)
        return scores

    def around(self, schedule: Schedule, days: Ints, flank: int, devices: Ints | slice) -> Floats:
        """By day, slot and device: the shifts, positive in the pattern's direction."""
        slots = days[:, None] * self._day + schedule.start + np.arange(-flank, schedule.length + flank)
        places = slots % len(self._ring)
        steps = self._ring[places if isinstance(devices, slice) else places[..., None], schedule.channel, devices]
        steps[slots >= self.end] = _GAP
        return replaced(steps * (_STEP * schedule.sign), steps == _GAP)

    def flanked(self, schedule: Schedule, days: Ints, devices: Ints | slice) -> Floats:
        """The same with the usual flanks. Where both are blank, each gets the nearest value within a day, if any."""
        flank, day = self.flank, self._day
        shifts = self.around(schedule, days, flank, devices)
        before, inside, after = (part.all(1) for part in np.split(np.isnan(shifts), [flank, -flank], 1))
        is_alone = np.asarray(before & after & ~inside)
        if len(some := np.flatnonzero(is_alone.any(0))):
            wide = self.around(schedule, days, day, np.arange(self._ring.shape[2])[devices][some])
            for edge, side in ((0, wide[:, day - 1 :: -1]), (-1, wide[:, -day:])):
                nearest = np.take_along_axis(side, np.isnan(side).argmin(1, keepdims=True), 1)[:, 0]
                shifts[:, edge, some] = np.where(is_alone[:, some], nearest, shifts[:, edge, some])
        return shifts
