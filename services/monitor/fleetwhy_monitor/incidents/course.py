"""What an incident's values add up to. It may last longer than the trail, and its devices may be idle for longer."""

from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, gaps, mean, ratio, recency, replaced
from fleetwhy_monitor.incidents.problem import YOUNG, Deviation
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist

LATELY = 8
"""So many of a series' latest values may belong to a further drop that has not paged yet."""


class Known(NamedTuple):
    """By device and metric: what an incident's values were when there last were any."""

    level: Floats
    worst: Floats
    age: Floats
    """For how many of the windows that have been studied there has been none."""


class Course:
    def __init__(self, trail: Trail, watchlist: Watchlist) -> None:
        self._trail, self._watchlist = trail, watchlist

    def study(self, problem: Deviation, until: int) -> None:
        """Before the trail lets go of windows."""
        if (since := max(problem.start, problem.counted)) < until:
            members, problem.sums = problem.members, self.whole(problem, until)
            is_blank = np.isnan(self._trail.gaps(since, until, members)).all(0)
            age = np.where(is_blank, self._last_known(problem, members).age + until - since, 0).astype(np.float32)
            known = Known(self.level(problem, members, until), self.worst(problem, members, until), age)
            problem.known = dict(zip(members.tolist(), np.stack(known, 1), strict=True))

    def whole(self, problem: Deviation, end: int) -> Floats:
        """The `sums` since its start. An end is known late, when windows after it may have been counted."""
        if problem.start < end < problem.counted and max(problem.joined.values()) <= problem.counted:
            return problem.sums - self.sums(problem, end, problem.counted)
        return problem.sums + self.sums(problem, max(problem.start, problem.counted), end)

    def sums(self, problem: Deviation, start: int, end: int) -> Floats:
        """By metric: of the values, of what was expected, their number, and of the gaps in all working windows.

        What a later incident adds is left out. Long sums in float32 would drift.
        """
        trail, members, rows = self._trail, problem.members, self._trail.rows(start, end)
        both = np.array([trail.values[rows].take(members, 1), trail.expected[rows].take(members, 1)])
        is_gap = np.isnan(both[0] - both[1])
        for (_, device), layer in problem.layers.items():
            if device in problem.joined:
                values, expected = both[:, :, members.searchsorted(device)]
                windows = np.arange(end - len(values), end)[:, None]
                is_covered = (layer.start <= windows) & (windows < (layer.end or end)) & layer.harmed
                np.copyto(values, expected + layer.gaps, where=is_covered)
        np.copyto(both, 0, where=is_gap)
        values, expected = np.einsum("ktdm->kdm", both, dtype=np.float64)
        counts = len(is_gap) - np.einsum("tdm->dm", is_gap, dtype=np.float64)
        usual = ratio(values - expected, counts)
        if not counts.all():
            known = self._last_known(problem, members)
            # For a day or so, a value stands in for missing ones, as between labels from a nightly batch.
            usual = filled(filled(usual, replaced(known.level, known.age >= trail.clock.lesson)))
        working = (trail.reported[rows].take(members, 1) == 1).sum(0)
        sums: Floats = np.array([values, expected, counts, usual * working[:, None]]).sum(1)
        return sums

    def level(self, problem: Deviation, devices: Ints, end: int) -> Floats:
        """By device and metric: the mean gap of its latest values in the incident."""
        known = self._trail.gaps(problem.start, end, devices)
        return filled(mean(replaced(known, recency(known) > YOUNG)), self._last_known(problem, devices).level)

    def worst(self, problem: Deviation, devices: Ints, end: int) -> Floats:
        """The same for the largest harm before the very latest values, without later incidents that have ended."""
        trail = self._trail
        harm = self._watchlist.harm(trail.gaps(problem.start, end, devices))
        is_left_out = (recency(harm) <= LATELY) | trail.paged[trail.rows(problem.start, end), devices, None]
        worst = np.fmax.reduce(replaced(harm, is_left_out), initial=np.nan)
        return filled(worst, self._last_known(problem, devices).worst)

    def _last_known(self, problem: Deviation, devices: Ints) -> Known:
        nothing = gaps(len(Known._fields), len(self._watchlist))
        return Known(*np.stack([problem.known.get(device, nothing) for device in devices.tolist()], 1))
