"""When an incident is over. One on top of another is over when its devices are back at the other's level."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, ratio
from fleetwhy_monitor.clock import HOUR
from fleetwhy_monitor.incidents.layers import Layers
from fleetwhy_monitor.incidents.problem import Deviation
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.normal.spikes import FAR
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.watchlist import Watchlist

_RECOVERED = 8.0
"""The log-likelihood ratio of normal over faulty that ends an incident."""
_FAULTY = 3.0
"""A larger fault is weighed as this shift, so that a partial recovery does not end it."""
_FEWEST_WINDOWS = 4
_FLICKER_CALM = 32
_STILL_WILD = 10
"""A burst is not over while three metrics stay beyond this shift."""


class Recovery:
    def __init__(self, trail: Trail, noise: Noise, watchlist: Watchlist, layers: Layers) -> None:
        self._trail, self._noise, self._watchlist, self._layers = trail, noise, watchlist, layers
        self.calm = max(trail.clock.windows(HOUR), _FEWEST_WINDOWS)
        """No incident ends without this many quiet windows, so that it does not flap."""

    def end_of(self, problem: Deviation, now: int) -> int | None:
        """The window from which all has been normal, if that is clear by now."""
        if now - max(problem.opened, problem.last_burst or 0) < self.calm:
            return None
        lately = self._layers.mean(problem, now - min(self.calm, LOOKBACK), now)
        if problem.last_burst and np.count_nonzero(np.abs(lately) > _STILL_WILD) < 3:
            return max(problem.last_burst, self._trail.first + _FEWEST_WINDOWS)  # its symptoms need windows
        if not problem.main or problem.main[0] is not problem.finding:
            problem.main = problem.finding, *self._main(problem)
        _, metrics, size = problem.main
        is_sparse = bool(self._trail.totals(now - 32, now, problem.members)[1][:, metrics].max() < _FEWEST_WINDOWS)
        # A lone value is often halfway to a small fault by chance.
        largest = _FAULTY * (max(2 / len(problem.members) ** 0.5, 1) if is_sparse else 1)
        size = size.clip(-largest, largest)
        if size @ (lately[metrics] - size / 2) > 0:
            return None
        end = self._back_to_normal(problem, now, metrics, size, is_sparse)
        if end is None or (flicker := self._last_flicker(problem, now, metrics)) is None:
            return end
        return max(end, flicker + 1) if now - flicker > _FLICKER_CALM else None

    def _main(self, problem: Deviation) -> tuple[Ints, Floats]:
        """The metrics that were harmed most, and the shift of each."""
        finding, watched = problem.finding, self._watchlist.watched
        shifts = (finding.clear * finding.harmed)[watched] if finding.harms else problem.paged
        sizes = np.abs(shifts)
        main = (sizes >= sizes.max() / 2).nonzero()[0]
        return watched[main], np.copysign(sizes[main].clip(1), shifts[main])

    def _last_flicker(self, problem: Deviation, now: int, metrics: Ints) -> int | None:
        """The latest window that was far off, if the fault has come and gone before."""
        since = max(problem.start, now - 96)
        shifts, counts = self._layers.shifts(problem, since, now)
        harm = (shifts.sum(1) / np.maximum(counts.sum(1), 1) * self._watchlist.sign).max(1)
        far = np.flatnonzero(harm >= FAR)
        if not len(far):
            return None
        # Between the far windows of a flicker, the metric is nearly normal. A blank says nothing.
        is_known = counts[..., metrics].any((1, 2)) | (harm >= FAR)
        between = harm[: far[-1] + 1][is_known[: far[-1] + 1]]
        return since + int(far[-1]) if (between < FAR / 4).mean() > 0.3 else None

    def _back_to_normal(self, problem: Deviation, now: int, metrics: Ints, size: Floats, is_sparse: bool) -> int | None:
        """Weighs, from now backwards, whether the main metrics are nearer normal or faulty."""
        trail, watchlist, members = self._trail, self._watchlist, problem.members
        # Labels that come once a day cannot be waited for window after window, and are looked for further back.
        needed, reach = (1, LOOKBACK) if is_sparse else (_FEWEST_WINDOWS, 64)
        since = max(problem.opened, now - max(reach, 2 * self.calm), trail.first)
        cells = trail.rows(since, now), members[:, None], metrics
        # Where the normal itself misses the objective, halfway back is not enough.
        at_bound = trail.expected[cells] == watchlist.bound[metrics]
        shifts, counts = (each.take(metrics, 2) for each in self._layers.shifts(problem, since, now))
        sums, counts = (shifts + at_bound * counts * (size / 2)).sum(1)[::-1], counts.sum(1)[::-1]
        weight = np.minimum(counts, 3) / (self._noise.over(8)[cells[1:]].sum(0) / len(members))
        ratios = (
            (size * (size / 2 - ratio(sums, counts, 0)) * weight * 4 / needed).sum(1).clip(-8, 16 / needed).cumsum()
        )
        back = int(ratios.argmax()) + 1
        is_long = back >= self.calm and counts[:back].any(1).sum() >= needed
        return now - back if is_long and ratios[back - 1] >= _RECOVERED * (3 if at_bound.any() else 1) else None
