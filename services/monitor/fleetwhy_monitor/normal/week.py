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

    Incidents on most of the fleet are left in: a slower weekend pages at first, and would otherwise page for ever.
    """

    def __init__(self, clock: Clock, sign: Floats) -> None:
        self._sign, metrics = sign, len(sign)
        self._sick_days: Ints = np.zeros(metrics, np.int64)
        self._slots = 7 * clock.slots_a_day
        self._weekend = clock.is_weekend(np.arange(self._slots))[:, None]
        self._reach = clock.slots_a_day * 3 // 8
        self._weeks = Recent(3, self._slots, metrics)
        self._effects: Floats = np.zeros((self._slots, metrics), np.float32)

    def effect(self, slots: Ints, metrics: slice = ALL) -> Floats:
        return self._effects[slots % self._slots, None, metrics]

    def is_new(self, slots: Ints) -> Mask:
        """Whether these are weekend hours that have not been seen yet."""
        of_week = slots % self._slots
        is_new: Mask = self._weekend[of_week] & np.isnan(self._weeks.figures[0, of_week])
        return is_new[:, None]

    def note(self, slots: Ints, surprises: Floats, sick: Mask, metrics: slice) -> None:
        shares = sick.sum(1, np.float32, keepdims=True) / sick.shape[1]
        self._sick_days[metrics] = days = (self._sick_days[metrics] + 1) * (shares.mean((0, 1)) > 0.5)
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
        by_day = usual.reshape(7, -1, usual.shape[1])
        usual = (by_day - median(by_day)).reshape(usual.shape)
        # The hours before or the hours after, whichever fit better: this keeps an edge sharp and drops a short dip.
        around = np.pad(usual, [(self._reach, self._reach), (0, 0)], mode="wrap")
        medians = median(sliding_window_view(around, self._reach + 1, axis=0), axis=2)
        before, after = medians[: self._slots], medians[self._reach :]
        self._effects = filled(np.where(np.abs(before - usual) < np.abs(after - usual), before, after)) * (weeks > 0)
