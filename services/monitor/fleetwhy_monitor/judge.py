"""The monitor's step per device: each window is held against what was learnt before it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.alarms.bursts import Bursts
from fleetwhy_monitor.alarms.records import Records
from fleetwhy_monitor.arrays import Floats, Ints, Mask, within
from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.changeovers import Changeovers
from fleetwhy_monitor.normal.lesson import FEWEST, Lesson
from fleetwhy_monitor.normal.normal import Normal
from fleetwhy_monitor.normal.rota import Rota
from fleetwhy_monitor.normal.spikes import LARGEST, Spikes
from fleetwhy_monitor.quiet import CODES, far_off
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.fleet import Change

_WILD = 1e6


class Judged(NamedTuple):
    """By window and device."""

    shifts: Floats
    """By metric too."""
    overdue: Ints
    """For how many windows it has been silent, if that is too many."""
    bursts: Mask
    records: Mask


class Judge:
    def __init__(self, trail: Trail, fleet: Fleet, watchlist: Watchlist, healthy_until: int, strictness: float) -> None:
        self._trail, self._fleet, self._watchlist, self._healthy_until = trail, fleet, watchlist, healthy_until
        clock = trail.clock
        first_day = max(clock.windows(DAY), FEWEST)
        self.settled_at = min(healthy_until if healthy_until >= FEWEST else first_day, first_day, clock.lesson)
        """Before this window, only a missed objective counts."""
        self.lesson, self.normal = Lesson(trail, watchlist), Normal(clock, watchlist)
        self._spikes, self._records = Spikes(len(watchlist)), Records(watchlist)
        self._bursts = Bursts(clock, watchlist, strictness)
        self._rota, self._changeovers = Rota(clock), Changeovers(trail, fleet)

    def grow(self, devices: int) -> None:
        self.lesson.grow(devices)
        for part in (self.normal, self._spikes, self._bursts, self._records, self._rota, self._changeovers):
            part.grow(devices)

    def note(self, change: Change) -> None:
        self._fleet.stops.note(change)
        self._changeovers.note(change)

    def next_lesson(self, latest: int) -> int:
        """Until there is a whole lesson, a normal is fitted at once, and whenever the windows have doubled."""
        lesson = self._trail.clock.lesson
        if latest < lesson:
            return min(max(2 * latest, FEWEST), self.settled_at if latest < self.settled_at else lesson)
        return latest + lesson

    def judge(self, start: int, end: int, patterns: Floats) -> Judged:
        """Add the shifts of windows that are stored in the trail. `patterns` is what they account for."""
        trail, rows, slots = self._trail, self._trail.rows(start, end), self._trail.slots(start, end)
        stopped = self._fleet.stops.during(trail.times(start, end), trail.clock.window, self._fleet.number)
        trail.values[rows][stopped] = trail.reported[rows][stopped] = np.nan
        self._changeovers.follow(start, end)
        trail.sick[rows] |= patterns > 0
        shifts = self._shifts(rows, slots, patterns, is_settled=start >= self.settled_at)
        bursts, records = self._bursts.found(start, shifts), self._records.broken(shifts)
        trail.add(shifts := self._spikes.cut(start, shifts, self.normal.is_sparse))

        reported, quiet = trail.reported[rows], trail.quiet[rows]
        due = self._rota.due(slots, reported)
        quiet[: max(self._healthy_until - start, 0)] = CODES["reference_period"]
        quiet[reported == 0] = np.where(due, CODES["short_gap"], CODES["idle_hours"])[reported == 0]
        quiet[stopped] = CODES["planned_stop"]
        return Judged(shifts, self._rota.overdue(due & (reported == 0)), bursts, records)

    def study(self, start: int, end: int) -> None:
        """Take in windows whose incidents are known, ahead of `learn`."""
        trail, rows, slots = self._trail, self._trail.rows(start, end), self._trail.slots(start, end)
        self._rota.note(slots, trail.reported[rows])
        if trail.clock.has_blocks:
            self._changeovers.measure(trail.end, self.normal)
            self.lesson.fold(start, end, self.normal.weights(trail.samples_of(rows)), self.normal.reach())

    def healthy(self, start: int, end: int) -> tuple[Floats, Mask]:
        """The shifts, and which of them show the noise. Each span is to be asked for once."""
        trail, rows, bounded = self._trail, self._trail.rows(start, end), self._watchlist.bounded
        shifts, counts = trail.shifts(start, end)
        shifts *= self.normal.doubt(trail.slots(start, end))
        self._bursts.note(shifts)
        is_healthy = counts > trail.sick[rows]
        is_healthy[..., bounded] &= trail.expected[rows][..., bounded] != self._watchlist.bound[bounded]
        return shifts, is_healthy

    def in_hindsight(self, now: int) -> Iterator[tuple[Floats, Mask]]:
        """The same for the first lesson. Little or nothing has been judged yet, so the fit stands in for a forecast."""
        for slots, values, sick in self.lesson.first_day(now):
            shifts = ((values - self.normal.expected(slots)) / self.normal.spread).clip(-LARGEST, LARGEST)
            np.copyto(shifts, 0, where=(is_gap := np.isnan(shifts)))
            if now == self._trail.clock.lesson:
                self._bursts.note(shifts)
            yield shifts, ~(is_gap | sick)

    def learn(self, start: int, now: int) -> Ints:
        """Learn from the lesson that has just ended. Returns the devices whose levels are to be learnt afresh."""
        trail = self._trail
        if now <= trail.clock.lesson:
            self.normal = Normal(trail.clock, self._watchlist)
            self.normal.grow(len(self._fleet))
        self.normal.learn(partial(self.lesson.read, start, now))
        afresh = self._changeovers.learn(now, self.normal)
        self.normal.forget_levels(afresh)
        return afresh

    def end_lesson(self, now: int) -> None:
        if now >= self._trail.clock.lesson:
            for part in (self._bursts, self._records, self._rota):
                part.end_day()
            self.lesson.close(now)
        else:
            self._rota.glance(self._trail.reported[self._trail.rows(0, now)])

    def _shifts(self, rows: slice, slots: Ints, patterns: Floats, is_settled: bool) -> Floats:
        trail, normal, watchlist = self._trail, self.normal, self._watchlist
        trail.spread = normal.spread
        offsets, spread = trail.offsets[rows], normal.spread * normal.doubt(slots)
        # There is nothing but the objectives to go by before the normal is settled.
        trail.expected[rows] = watchlist.held(normal.expected(slots) + offsets) if is_settled else watchlist.bound
        net = within(trail.values[rows] - trail.expected[rows], _WILD * spread)
        net /= spread
        if not is_settled:  # Being well within an objective is no credit against what comes later.
            net = np.maximum(net * watchlist.sign, -0.5) * watchlist.sign
        shifts: Floats = net.copy()
        shifts[..., watchlist.sampled] *= normal.weights(trail.samples_of(rows))
        known = np.abs(shifts) < patterns
        trail.quiet[rows] = far_off(watchlist, net + offsets / spread, net, shifts, known)
        trail.quiet[rows, normal.is_new | (not is_settled)] = CODES["learning"]
        shifts[known] = np.nan
        return shifts
