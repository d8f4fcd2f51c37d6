"""The monitor's step per device: each window is held against what was learnt before it."""

from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.alarms.bursts import Bursts
from fleetwhy_monitor.alarms.records import Records
from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled
from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.normal.changeovers import Changeovers
from fleetwhy_monitor.normal.normal import Normal
from fleetwhy_monitor.normal.rota import Rota
from fleetwhy_monitor.normal.spikes import LARGEST, Spikes
from fleetwhy_monitor.quiet import CODES, far_off
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.fleet import Change

_FIRST_GUESS = 2
"""Until there is a whole lesson, a normal is fitted after this many windows, and each time that they have doubled."""
_WILD = 1e6


class Judged(NamedTuple):
    """By window and device."""

    overdue: Ints
    """For how many windows it has been silent, if that is too many."""
    bursts: Floats
    records: Mask


class Judge:
    def __init__(self, trail: Trail, fleet: Fleet, watchlist: Watchlist, healthy_until: int) -> None:
        self._trail, self._fleet, self._watchlist, self._healthy_until = trail, fleet, watchlist, healthy_until
        clock = trail.clock
        first_day = max(clock.windows(DAY), _FIRST_GUESS)
        self.settled_at = min(healthy_until if healthy_until >= _FIRST_GUESS else first_day, first_day, clock.lesson)
        """Before this window, only a missed objective counts."""
        self.normal = Normal(clock, watchlist)
        self._spikes, self._bursts, self._records = Spikes(len(watchlist)), Bursts(clock, watchlist), Records(watchlist)
        self._rota, self._changeovers = Rota(clock), Changeovers(trail, fleet)

    def grow(self, devices: int) -> None:
        for part in (self.normal, self._spikes, self._bursts, self._records, self._rota, self._changeovers):
            part.grow(devices)

    def note(self, change: Change) -> None:
        self._fleet.plan(change)
        self._changeovers.note(change)

    def next_lesson(self, latest: int) -> int:
        lesson = self._trail.clock.lesson
        if latest < lesson:
            return min(max(2 * latest, _FIRST_GUESS), self.settled_at if latest < self.settled_at else lesson)
        return latest + lesson

    def judge(self, start: int, end: int, patterns: Floats) -> Judged:
        """Add the shifts of windows that are stored in the trail. `patterns` is what they account for."""
        trail, rows, slots = self._trail, self._trail.rows(start, end), self._trail.slots(start, end)
        stopped = self._fleet.stopped(trail.times(start, end), trail.clock.window)
        trail.values[rows][stopped] = trail.reported[rows][stopped] = np.nan
        trail.offsets[rows] = self._changeovers.offsets(start, end)
        trail.sick[rows] |= patterns > 0
        shifts = self._shifts(rows, slots, patterns, is_settled=start >= self.settled_at)
        bursts, records = self._bursts.scores(start, shifts), self._records.broken(shifts)
        trail.add(self._spikes.cut(shifts, self.normal.is_sparse))

        reported, quiet = trail.reported[rows], trail.quiet[rows]
        due = self._rota.due(slots, reported)
        quiet[: max(self._healthy_until - start, 0)] = CODES["reference_period"]
        quiet[reported == 0] = np.where(due, CODES["short_gap"], CODES["idle_hours"])[reported == 0]
        quiet[stopped] = CODES["planned_stop"]
        return Judged(self._rota.overdue(due & (reported == 0)), bursts, records)

    def learn(self, start: int, now: int) -> tuple[Floats | None, Ints]:
        """Learn from the lesson that has just ended. Returns its healthy shifts, once there is a settled normal, and
        the devices whose levels are to be learnt afresh.
        """
        trail, rows, slots = self._trail, self._trail.rows(start, now), self._trail.slots(start, now)
        shifts = trail.shifts[rows] * self.normal.doubt(slots)
        sick = trail.sick[rows]
        if now <= trail.clock.lesson:
            # A fault may be just starting. But a series that has never been well must still get a spread.
            sick = sick | (self._watchlist.harm(filled(trail.shifts[rows])) >= 3)
            sick &= (~sick & ~np.isnan(trail.values[rows])).sum(0) >= _FIRST_GUESS
            self.normal = Normal(trail.clock, self._watchlist)
            self.normal.grow(len(self._fleet))
        self.normal.learn(slots, trail.values[rows] - trail.offsets[rows], trail.samples[rows], sick)
        if now <= trail.clock.lesson:  # Little or nothing has been judged yet, so the fit stands in for a forecast.
            shifts = ((trail.values[rows] - self.normal.expected(slots)) / self.normal.spread).clip(-LARGEST, LARGEST)
        afresh = self._changeovers.learn(now, self.normal)
        self.normal.forget_levels(afresh)
        if now < self.settled_at:
            return None, afresh
        self._rota.glance(trail.reported[rows])
        if now >= trail.clock.lesson:
            self._bursts.learn(shifts)
            self._records.end_day()
            self._rota.learn(slots, trail.reported[rows])
        is_held = (trail.expected[rows] == self._watchlist.bound) & (now > trail.clock.lesson)
        return np.where(sick | is_held, np.nan, shifts), afresh

    def _shifts(self, rows: slice, slots: Ints, patterns: Floats, is_settled: bool) -> Floats:
        trail, normal, watchlist = self._trail, self.normal, self._watchlist
        expected = normal.expected(slots) + trail.offsets[rows]
        # A normal on the wrong side of its objective is no excuse.
        # Nor is there anything else to go by before the normal is settled.
        is_held = watchlist.beyond(expected) | (not is_settled)
        trail.expected[rows] = expected = np.where(is_held, watchlist.bound, expected)
        spread = normal.spread * normal.doubt(slots)
        net = (trail.values[rows] - expected).clip(-_WILD * spread, _WILD * spread) / spread
        if not is_settled:  # Being well within an objective is no credit against what comes later.
            net = np.maximum(net * watchlist.sign, -0.5) * watchlist.sign
        shifts: Floats = net.copy()
        shifts[..., watchlist.sampled] *= normal.weights(trail.samples[rows])
        known = np.abs(shifts) < patterns
        trail.quiet[rows] = far_off(watchlist, net + trail.offsets[rows] / spread, net, shifts, known)
        is_new = np.isnan(normal.level).all(1) | (not is_settled)
        trail.quiet[rows][:, is_new] = CODES["learning"]
        shifts[known] = np.nan
        return shifts
