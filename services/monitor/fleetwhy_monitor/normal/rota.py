"""When each device is due to report, and when its silence is a symptom."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, Recent, filled, gaps, mean, ratio, runs, widen
from fleetwhy_monitor.clock import Clock, by_slot

_SURPRISE = 14.0
"""A silence counts once chance would give it less often than exp(-this)."""
_SHORTEST = 600
_UNKNOWN = 255


class _Attendance:
    """By slot and device: the per cent of its windows with a report, on the last three occasions, newest first."""

    def __init__(self, slots: int) -> None:
        self._shares = np.zeros((3, slots, 0), np.uint8)

    def grow(self, devices: int) -> None:
        self._shares = widen(self._shares, devices, 2, _UNKNOWN)

    def note(self, slots: Ints, reported: Floats) -> None:
        where, shares = by_slot(slots % self._shares.shape[1], reported)
        old, new = self._shares[:, where], np.rint(filled(shares * 100, _UNKNOWN)).astype(np.uint8)
        np.copyto(old, np.concatenate([new[None], old[:-1]]), where=new != _UNKNOWN)
        self._shares[:, where] = old

    def usual(self, slots: Ints, occasions: int) -> Ints:
        """The median, or -1 on fewer occasions than these."""
        shares = self._shares[:, slots % self._shares.shape[1]]
        first, second, third = shares.astype(np.int16)
        np.copyto(second, first, where=second == _UNKNOWN)
        np.copyto(third, (first + second) // 2, where=third == _UNKNOWN)
        middle: Ints = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
        middle[shares[occasions - 1] == _UNKNOWN] = -1
        return middle


class Rota:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._weeks, self._days = _Attendance(7 * clock.slots_a_day), _Attendance(clock.slots_a_day)
        self._missed, self._longest = Recent(7, 0), Recent(7, 0)
        self._run = np.zeros(0, np.int64)
        self._steady = gaps(0)
        """The least share of any lesson's windows in which each device has reported."""
        self._today = np.zeros((6, 0), np.int64)
        """Windows: with a report, in all, missed, due, missed in a row at most, and missed in a row by now."""
        self._has_a_day = False
        self._settle()

    def grow(self, devices: int) -> None:
        for recent in (self._weeks, self._days, self._missed, self._longest):
            recent.grow(devices)
        self._steady = widen(self._steady, devices, 0)
        self._run, self._today = widen(self._run, devices, 0, 0), widen(self._today, devices, 1, 0)
        self._settle()

    def overdue(self, missed: Mask) -> Ints:
        """By window and device: for how many windows it has been silent, if that is too many; otherwise 0."""
        lengths = runs(missed, self._run)
        self._run = lengths[-1]
        return lengths * (lengths >= self._patience)

    def glance(self, reported: Floats) -> None:
        """What can be learnt from less than a day."""
        self._steady = np.fmin(self._steady, mean(reported))

    def note(self, slots: Ints, reported: Floats) -> None:
        is_known = ~np.isnan(reported)
        due = self.due(slots, reported) & is_known
        missed = due & (reported == 0)
        self._today[:4] += np.stack([reported == 1, is_known, missed, due]).sum(1)
        lengths = runs(missed, self._today[5])
        self._today[4:] = np.maximum(self._today[4], lengths.max(0)), lengths[-1]
        self._weeks.note(slots, reported)
        self._days.note(slots, reported)

    def end_day(self) -> None:
        reports, windows, lost, due, longest, _ = self._today
        self._steady = np.fmin(self._steady, ratio(reports, windows))
        self._missed.push(np.where(due > 0, (lost + 0.1) / (due + 1), np.nan))
        self._longest.push(np.where(due > 0, longest, np.nan))
        self._today[:], self._has_a_day = 0, True
        self._settle()

    def due(self, slots: Ints, reported: Floats) -> Mask:
        """The last weeks decide. Where they cannot, the last days do, provided that most of the fleet is at work."""
        weekly, daily = self._weeks.usual(slots, occasions=1), self._days.usual(slots, occasions=2)
        is_weekend = self._clock.is_weekend(slots)
        devices = reported.shape[1]
        quorum = np.where(is_weekend, max(min(0.9 * devices, devices - 1.5), 2), devices / 2)
        at_work = ((reported == 1).sum(1) > quorum)[:, None]
        # A device that has worked round the clock needs no witness, except when plants tend to stop for the week.
        is_midweek = ~is_weekend & ~self._clock.is_weekend(slots + self._clock.slots_a_day // 2)
        never_stops = (weekly < 0) & (self._steady > 0.9) & is_midweek[:, None]
        if self._has_a_day and never_stops.any():  # one that joined with its shift has yet to see a night
            never_stops &= self._days.usual(slots, occasions=1) >= 0
        due: Mask = (weekly > 60) | (((weekly < 0) | (weekly >= 40)) & (daily > 60) & at_work) | never_stops
        return due

    def _settle(self) -> None:
        by_chance = _SURPRISE / -np.log(filled(self._missed.median(), 0.03))
        self._patience = np.maximum(by_chance, 3 * filled(self._longest.median()))
        self._patience = np.maximum(self._patience, max(self._clock.windows(_SHORTEST), 2))
