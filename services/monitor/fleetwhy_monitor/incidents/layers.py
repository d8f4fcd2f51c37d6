"""One incident on top of another. The shifts are cut off at `LARGEST`, so this goes by the values themselves."""

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm
from fleetwhy_monitor.arrays import Floats, Ints, filled, mean, ratio, recency, replaced
from fleetwhy_monitor.incidents.claims import Claims
from fleetwhy_monitor.incidents.course import LATELY, Course
from fleetwhy_monitor.incidents.problem import OLD, Deviation, Layer
from fleetwhy_monitor.normal.spikes import LARGEST
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist

_LASTS = 3
"""A collapse has lasted for so many values."""
_APART = 4
"""It takes so many windows to show a level."""


class Layers:
    def __init__(self, trail: Trail, watchlist: Watchlist, claims: Claims, course: Course) -> None:
        self._trail, self._watchlist, self._claims, self._course = trail, watchlist, claims, course

    def collapse(self, problem: Deviation, now: int) -> Alarm | None:
        """For the devices of an old incident that are now over twice as far off, where their shifts cannot show it."""
        trail, watchlist = self._trail, self._watchlist
        if now - problem.start <= OLD or problem.kind in ("burst", "record"):  # restless metrics often double
            return None
        sums, counts = trail.totals(now - _APART, now, problem.members)
        is_cut = watchlist.harm(sums) >= LARGEST * np.maximum(counts, 1)
        if not np.count_nonzero(is_cut):
            return None
        places = [at for at in np.flatnonzero(is_cut.any(1)) if self._is_old(problem, problem.members[at], now)]
        if not len(devices := problem.members[places]):
            return None
        gaps = trail.gaps(problem.start, now, devices)
        ages = recency(gaps)
        is_beyond = (watchlist.harm(gaps) > self._twice_the_worst(problem, devices, ages, now)) & (ages <= LATELY)
        is_beyond &= is_cut[places] & ((is_beyond & (ages <= _LASTS)).sum(0) == _LASTS)
        if not is_beyond.any():
            return None
        horizon = len(gaps) - int(is_beyond.any((1, 2)).argmax())
        steps = (gaps - filled(self._course.level(problem, devices, now - horizon))) / trail.spread[devices]
        steps = filled(mean(replaced(steps, ~is_beyond), (0, 1))).clip(-LARGEST, LARGEST)
        return Alarm("collapse", now, devices[is_beyond.any((0, 2))], horizon, steps[watchlist.watched])

    def lay(self, guest: Deviation, devices: Ints, start: int) -> None:
        """Note where these devices stood before, if they are in an older incident."""
        for device, host in self._claims.hosts(devices.tolist(), guest).items():
            if layer := host.layers.get((guest.id, device)):
                layer.end = None
            elif host.start <= start - _APART:
                gaps = self._course.level(host, np.array([device]), start)[0]
                host.layers = {key: old for key, old in host.layers.items() if not old.is_before(self._trail.first)}
                host.layers[guest.id, device] = Layer(start, gaps, guest.finding.harmed & ~np.isnan(gaps))

    def lift(self, guest: Deviation, devices: set[int], end: int) -> None:
        for host in self._claims.on(devices):
            for device in devices:
                if layer := host.layers.get((guest.id, device)):
                    layer.end = end

    def _grounds(self, guest: Deviation) -> dict[int, Floats]:
        """By place among its members, and metric: how far from normal an older incident keeps the device."""
        return {
            int(guest.members.searchsorted(device)): filled(layer.gaps) * host.finding.harmed
            for device, host in self._claims.hosts(guest.joined, guest).items()
            if host.end is None and (layer := host.layers.get((guest.id, device)))
        }

    def mean(self, guest: Deviation, start: int, end: int) -> Floats:
        """By metric: that of `shifts`."""
        if not self._grounds(guest):
            return self._trail.mean(start, end, guest.members)
        shifts, counts = self.shifts(guest, start, end)
        return ratio(shifts.sum((0, 1)), counts.sum((0, 1)), 0)

    def shifts(self, guest: Deviation, start: int, end: int) -> tuple[Floats, Floats]:
        """Like the trail's, for its members, but from where an older incident keeps them."""
        trail = self._trail
        shifts, counts = trail.shifts(start, end, guest.members)
        for place, ground in self._grounds(guest).items():
            device = guest.members[place : place + 1]
            # A metric that has moved far is usually noisier there.
            unit = np.maximum(trail.spread[device], np.abs(ground) / LARGEST)
            above = filled((trail.gaps(start, end, device)[:, 0] - ground) / unit).clip(-LARGEST, LARGEST)
            np.copyto(shifts[:, place], above * counts[:, place], where=ground != 0)
        return shifts, counts

    def _twice_the_worst(self, problem: Deviation, devices: Ints, ages: Ints, now: int) -> Floats:
        """By window, device and metric. It rises with the normal, since a fault may grow with the load."""
        trail = self._trail
        sizes = np.abs(trail.expected[trail.rows(problem.start, now), devices]) + trail.spread[devices]
        growth = np.fmax(sizes / mean(replaced(sizes, (ages <= LATELY) | (ages > 2 * LATELY))), 1)
        return 2 * self._course.worst(problem, devices, now) * growth

    def _is_old(self, problem: Deviation, device: int, now: int) -> bool:
        """Whether the device has long been in this incident, and in no later one."""
        return problem.joined[device] <= now - OLD and self._claims.hosts([device], None)[device] is problem
