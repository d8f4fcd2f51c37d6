"""One incident on top of another. The shifts are cut off at `LARGEST`, so this goes by the values themselves."""

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm
from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled, mean, ratio, replaced, runs
from fleetwhy_monitor.incidents.claims import Claims
from fleetwhy_monitor.incidents.problem import OLD, YOUNG, Deviation, Layer
from fleetwhy_monitor.normal.spikes import LARGEST
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.watchlist import Watchlist

_LASTS, _LATELY = 3, 8
"""A collapse has lasted for so many windows, and began within so many."""
_APART = 4
"""An incident that began fewer windows earlier has not shown its level."""


class Layers:
    def __init__(self, trail: Trail, watchlist: Watchlist, claims: Claims) -> None:
        self._trail, self._watchlist, self._claims = trail, watchlist, claims

    def collapse(self, problem: Deviation, now: int) -> Alarm | None:
        """For the devices of an old incident that are now over twice as far off, where their shifts cannot show it."""
        trail, watched = self._trail, self._watchlist.watched
        if now - problem.start <= OLD or problem.kind in ("burst", "record"):  # restless metrics often double
            return None
        sums = trail.totals(now - _LASTS, now, problem.members)[0]
        is_cut = self._watchlist.harm(sums) >= _LASTS * LARGEST
        if not np.count_nonzero(is_cut):
            return None
        places = [at for at in np.flatnonzero(is_cut.any(1)) if self._is_old(problem, problem.members[at], now)]
        devices, since = problem.members[places], max(problem.start, now - LOOKBACK)
        shifts = trail.gaps(since, now, devices) / trail.spread[devices]
        is_beyond = self._has_doubled(shifts, devices, trail.rows(since, now)) & is_cut[places]
        lengths = runs(np.asarray(is_beyond.any(2)), np.zeros(len(devices), np.int64))[-1]
        if not (is_hit := lengths >= _LASTS).any():
            return None
        steps = mean(shifts[-_LASTS:]) - filled(mean(shifts[:-_LATELY][-YOUNG:]))
        steps = filled(mean(replaced(steps, ~is_beyond[-1])[is_hit])).clip(-LARGEST, LARGEST)
        return Alarm("collapse", now, devices[is_hit], int(lengths.max()), steps[watched])

    def lay(self, guest: Deviation, devices: Ints, start: int) -> None:
        """Note where these devices stood before, if they are in an older incident."""
        for device, host in self._claims.hosts(devices.tolist(), guest).items():
            if layer := host.layers.get((guest.id, device)):
                layer.end = None
            elif host.start <= start - _APART:
                gaps = mean(self._trail.gaps(max(host.start, start - YOUNG), start, np.array([device])))[0]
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

    def _has_doubled(self, shifts: Floats, devices: Ints, rows: slice) -> Mask:
        """For the latest windows, against the worst of the others. A fault may grow with the normal, as load does."""
        trail, harm = self._trail, self._watchlist.harm(shifts)
        worst = np.fmax.reduce(replaced(harm, trail.paged[rows, devices, None])[:-_LATELY])
        sizes = np.abs(trail.expected[rows][-_LATELY - 1 :, devices]) + trail.spread[devices]
        has_doubled: Mask = harm[-_LATELY:] > 2 * worst * np.fmax(sizes[1:] / sizes[0], 1)
        return has_doubled

    def _is_old(self, problem: Deviation, device: int, now: int) -> bool:
        """Whether the device has long been in this incident, and in no later one."""
        return problem.joined[device] <= now - OLD and self._claims.hosts([device], None)[device] is problem
