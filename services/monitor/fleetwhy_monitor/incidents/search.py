"""Which devices an alarm or an incident is about. Only suspects are looked at, so a large fleet costs no more."""

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm, Scan
from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.claims import Claims
from fleetwhy_monitor.incidents.context import codes_after
from fleetwhy_monitor.incidents.finding import Finder, Finding
from fleetwhy_monitor.incidents.problem import YOUNG, Deviation
from fleetwhy_monitor.incidents.strangers import are_strangers
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.incident import SETTLE_WINDOWS

_FEWEST, _PER_MEMBER = 64, 6
"""How many suspects there are."""
_LOUD, _CROWDED = 1 / 3, 1 / 4
"""The share of them that the scan names, and the share of members among them at which there may be more outside."""
_ONE_DEVICE = ("burst", "record", "collapse")
"""Each device needs an alarm of its own: restless ones look alike by chance, and the shifts do not show a collapse."""
_WITNESS, _BORNE_OUT = 1.5, 12
"""The least shift of a metric that bears out a faint alarm, and the log-likelihood ratio that they need together."""


class Search:
    def __init__(
        self, trail: Trail, fleet: Fleet, noise: Noise, scan: Scan, watchlist: Watchlist, claims: Claims
    ) -> None:
        self._trail, self._fleet, self._noise, self._scan = trail, fleet, noise, scan
        self._watchlist, self._claims = watchlist, claims

    def is_borne_out(self, alarm: Alarm) -> bool:
        """Whether other metrics took a clear step together with those of a faint alarm."""
        _, finding = self._finder(alarm.now, alarm.devices).find(alarm.devices, alarm.now - alarm.horizon, rounds=0)
        others = np.abs(finding.clear) > _WITNESS
        others[self._watchlist.watched[alarm.shifts != 0]] = False
        common = alarm.alike / alarm.horizon * self._noise.over(alarm.horizon).take(alarm.devices, 0).mean(0)
        ratios = finding.clear**2 / (2 * (finding.error**2 + common)) - 2
        return finding.harms and float(ratios[others].clip(0).sum()) > _BORNE_OUT

    def behind(self, alarm: Alarm) -> tuple[Ints, Ints, Finding]:
        """The suspects, those of them that are hit, and how."""
        devices, start = alarm.devices, alarm.now - alarm.horizon
        while True:
            finder = self._finder(alarm.now, suspects := self._suspects(devices))
            devices, finding = finder.find(devices, start, rounds=0 if alarm.kind in _ONE_DEVICE else 2)
            if len(suspects) == len(self._fleet) or len(devices) <= _CROWDED * len(suspects):
                return suspects, devices, self._with_steps(finding, alarm) if alarm.kind == "collapse" else finding
            start = finding.start

    def again(self, problem: Deviation, now: int) -> set[int]:
        """The devices that an incident has reached by now. A young one may lose some, and has its finding corrected."""
        found, members = problem.members, set(problem.joined)
        if problem.kind in _ONE_DEVICE:
            return members
        if problem.suspects is None:
            problem.suspects = self._suspects(found)
        finder = self._finder(now, problem.suspects, problem)
        if now - problem.opened <= YOUNG and (better := finder.find(found, problem.start, rounds=1))[1].harms:
            found, problem.finding = better
            problem.start = min(problem.finding.start, problem.opened - 1)
            members = {*found.tolist(), *(each for each, at in problem.joined.items() if at > problem.opened + 1)}
        if now - problem.start > SETTLE_WINDOWS:
            members.update(finder.reached(found, problem.finding).tolist())
        kept = members & problem.joined.keys()
        return kept if kept and are_strangers(problem, np.array(sorted(members)), self._fleet.codes) else members

    def _with_steps(self, finding: Finding, alarm: Alarm) -> Finding:
        steps = np.zeros_like(finding.clear)
        steps[self._watchlist.watched] = alarm.shifts
        signature, clear = np.where(steps, steps, [finding.signature, finding.clear])
        return finding._replace(signature=signature, clear=clear, harmed=finding.harmed | (steps != 0))

    def _suspects(self, members: Ints) -> Ints:
        """The members, the devices that the scan finds most unusual, and the members' closest groups. Sorted."""
        room = _FEWEST + _PER_MEMBER * len(members)
        if room >= len(self._fleet):
            return np.arange(len(self._fleet))
        chosen = {*members.tolist(), *self._scan.ranking.first(int(room * _LOUD)).tolist()}
        for group in self._scan.scopes.around(members):
            if len(chosen) >= room:
                break
            chosen.update(group[:room].tolist())
        return np.array(sorted(chosen))

    def _finder(self, now: int, devices: Ints, problem: Deviation | None = None) -> Finder:
        def codes() -> Ints:
            if problem is None:
                return self._fleet.codes.take(devices, 1)
            return problem.with_members(codes_after(self._trail, self._fleet, problem.start, devices), devices)

        hosts = {device: host.finding for device, host in self._claims.hosts(devices.tolist(), problem).items()}
        return Finder(self._trail, self._noise, self._watchlist, now, devices, codes, hosts)
