"""What the day of the week does to the whole fleet."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, Recent, filled, gaps, median, replaced, typical
from fleetwhy_monitor.clock import Clock, by_slot

_LONGEST_WEEKEND = 3
"""In days. What troubles the whole fleet for longer is a fault."""


class Week:
    """An effect counts once it has shown in two of the last three weeks, for longer than a pattern lasts.
    On a weekend, once is enough to begin with, unless it was better than usual.

    Incidents on half the fleet or more are left in: a slower weekend pages at first, and would otherwise page for ever.
    """

    def __init__(self, clock: Clock, sign: Floats) -> None:
        self._sign, metrics = sign, len(sign)
        self._sick_days: Ints = np.zeros(metrics, np.int64)
        self._slots = 7 * clock.slots_a_day
        self._weekend = clock.is_weekend(np.arange(self._slots))[:, None]
        self._reach = clock.slots_a_day * 3 // 8
        self._weeks = Recent(3, self._slots, metrics)
        self._usual, self._is_seen = gaps(self._slots, metrics), np.zeros((self._slots, metrics), bool)
        self._effects: Floats = np.zeros((self._slots, metrics), np.float32)
        self._is_stale = np.zeros(self._slots, bool)

    def effect(self, slots: Ints, metrics: slice = ALL) -> Floats:
        """Smoothing is slow, and most of the week is not asked for before the next lesson, so it waits until here."""
        of_week = slots % self._slots
        if len(stale := slots[self._is_stale[of_week]]):
            self._smooth(np.arange(stale.min(), stale.max() + self._slots // 7))
        return self._effects[of_week, None, metrics]

    def is_new(self, slots: Ints) -> Mask:
        """Whether these are weekend hours that have not been seen yet."""
        of_week = slots % self._slots
        is_new: Mask = self._weekend[of_week] & np.isnan(self._weeks.figures[0, of_week])
        return is_new[:, None]

    def note(self, slots: Ints, surprises: Floats, sick: Mask, metrics: slice) -> None:
        shares = sick.sum(1, np.float32, keepdims=True) / sick.shape[1]
        self._sick_days[metrics] = days = (self._sick_days[metrics] + 1) * (shares.mean((0, 1)) >= 0.5)
        surprises = replaced(surprises, sick & ((shares < 0.5) | (days > _LONGEST_WEEKEND)))
        figures = gaps(self._slots, len(days))
        where, means = by_slot(slots % self._slots, typical(surprises))
        figures[where] = means
        self._weeks.push(figures, metrics)

    def settle(self) -> None:
        weeks = self._weeks.count()
        is_first = self._weekend & (weeks < 2) & (self._weeks.figures[0] * self._sign >= 0)
        usual = np.where(is_first, self._weeks.figures[0], median(filled(self._weeks.figures)))
        usual[weeks == 0] = np.nan
        # What all days have in common belongs to the daily profile; left in, the two would drift apart.
        by_day = usual.reshape(7, self._slots // 7, usual.shape[1])
        self._usual, self._is_seen = (by_day - median(by_day)).reshape(usual.shape), weeks > 0
        self._is_stale[:] = True

    def _smooth(self, slots: Ints) -> None:
        """The hours before or the hours after, whichever fit better: this keeps an edge sharp and drops a short dip."""
        around = self._usual[np.arange(slots[0] - self._reach, slots[-1] + self._reach + 1) % self._slots]
        medians = median(sliding_window_view(around, self._reach + 1, axis=0), axis=2)
        before, after, of_week = medians[: len(slots)], medians[self._reach :], slots % self._slots
        is_before = np.abs(before - self._usual[of_week]) < np.abs(after - self._usual[of_week])
        self._effects[of_week] = filled(np.where(is_before, before, after)) * self._is_seen[of_week]
        self._is_stale[of_week] = False
