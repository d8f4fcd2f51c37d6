"""The life of an incident: it opens on an alarm, is reviewed, takes in alarms that belong to it, and ends."""

from dataclasses import replace

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm, Scan
from fleetwhy_monitor.arrays import Floats, Ints, filled, ratio
from fleetwhy_monitor.clock import DAY, HOUR
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.finding import Finder, Finding
from fleetwhy_monitor.incidents.kinship import belongs
from fleetwhy_monitor.incidents.onsets import onsets
from fleetwhy_monitor.incidents.problem import YOUNG, Deviation
from fleetwhy_monitor.incidents.recovery import Recovery
from fleetwhy_monitor.incidents.strangers import are_strangers
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.incident import REOPEN_SECONDS, SETTLE_WINDOWS

_REVIEW_EVERY = 4
_SPREADS_FOR = 48
_ONE_DEVICE = ("burst", "record")
"""Restless devices look alike by chance, so each needs an alarm of its own to be counted in."""
_LONG = 2 * DAY
_BEARABLE = 1.5
"""A shift below this that lasts for days becomes the normal, though never one beyond an objective."""
_WITNESS, _BORNE_OUT = 1.5, 12
"""The least shift of a metric that bears out a faint alarm, and the log-likelihood ratio that they need together."""
_LEEWAY = 1.1
"""An incident accounts for this many times its own size."""


class Deviations:
    def __init__(
        self, trail: Trail, fleet: Fleet, noise: Noise, scan: Scan, watchlist: Watchlist, describer: Describer
    ) -> None:
        self._trail, self._fleet, self._noise, self._scan = trail, fleet, noise, scan
        self._watchlist, self._describer = watchlist, describer
        self._recovery = Recovery(trail, noise, watchlist)
        self._quiet = min(max(trail.clock.windows(3 * HOUR), 5), YOUNG)
        self.open: list[Deviation] = []
        self._ended: list[Deviation] = []

    def next_moment(self, latest: int) -> int:
        return min([latest, *(problem.review_at for problem in self.open)])

    def resume(self, now: int) -> None:
        """Carry on after windows were skipped."""
        for problem in self.open:
            problem.review_at = now + 1

    def explained(self) -> Floats:
        """By device and watched metric: the size of shift that open incidents account for."""
        explained = np.zeros((len(self._fleet), len(self._watchlist.watched)), np.float32)
        for problem in self.open:
            members = problem.finding.members
            explained[members] = np.maximum(explained[members], problem.explains)
        return explained

    def claimed(self) -> list[int]:
        return [device for problem in self.open for device in problem.joined]

    def is_borne_out(self, alarm: Alarm) -> bool:
        """Whether other metrics took a clear step together with those of a faint alarm."""
        finding = self._finder(alarm.now, None).find(alarm.devices, alarm.now - alarm.horizon, rounds=0)
        others = np.abs(finding.clear) > _WITNESS
        others[self._watchlist.watched[alarm.shifts != 0]] = False
        return self._harms(finding) and float((finding.certainty[others] ** 2 / 2 - 2).sum()) > _BORNE_OUT

    def take(self, alarm: Alarm) -> list[Deviation]:
        """Open an incident, or add the alarm to the one that it belongs to. Returns it if there is news."""
        now, is_burst = alarm.now, alarm.kind == "burst"
        if (is_burst and self._prolongs_burst(alarm)) or (
            alarm.kind == "record" and alarm.devices[0] in self.claimed()
        ):
            return []
        finding = self._finder(now, None).find(
            alarm.devices, now - alarm.horizon, rounds=0 if alarm.kind in _ONE_DEVICE else 2
        )
        self._scan.forget(np.union1d(alarm.devices, finding.members), now)
        if not is_burst and not self._harms(finding) and np.isin(alarm.devices, self.claimed()).all():
            return []
        problem = self._incident_for(finding, alarm)
        is_news = problem not in self.open or not np.isin(finding.members, problem.members).all()
        if problem not in self.open:
            self.open.append(problem)
            problem.end, problem.review_at = None, now + 1
        if is_burst and problem.kind == "burst":
            problem.last_burst = now
        problem.count_in(finding.members, now, self._describer.codes_after(finding.start))
        problem.finding = replace(problem.finding, members=problem.members)
        problem.quiet_until, problem.explains = now + self._quiet, np.inf
        if is_news:
            self._describer.add_context(problem, now)
            problem.onsets = onsets(self._trail, self._noise, problem, now)
        return [problem] if is_news else []

    def review(self, now: int) -> list[Deviation]:
        """Look again at the incidents that are due, and return those with news."""
        news = []
        for problem in [problem for problem in self.open if problem.review_at == now]:
            age = now - problem.opened
            problem.review_at = now + 1 if age < SETTLE_WINDOWS else now + _REVIEW_EVERY - now % _REVIEW_EVERY
            is_news = self._regroup(problem, now) or age == SETTLE_WINDOWS
            if is_news:
                self._describer.add_context(problem, now)
            if now >= problem.quiet_until:
                problem.explains = self._size_of(problem, now)
            problem.end = self._recovery.end_of(problem, now)
            if problem.end is None:
                problem.onsets = onsets(self._trail, self._noise, problem, now)
            # The signature has had its last correction, so the causes are worth ranking again.
            is_grown = age <= YOUNG < problem.review_at - problem.opened
            if is_news or is_grown or problem.end is not None:
                news.append(problem)
        return news

    def retire(self, now: int) -> None:
        """Let go of the incidents that have ended, once they have been described for the last time."""
        for problem in self.open:
            if problem.end is not None:
                self.quarantine(problem, problem.end)
                self._trail.erase(problem.members, problem.start, problem.end)
                self._scan.forget(problem.members, now)
                self._ended.append(problem)
        self.open = [problem for problem in self.open if problem.end is None]

    def excuse(self, devices: Ints) -> None:
        """These devices are to learn their levels afresh, which an incident that is open on them must not prevent."""
        for problem in self.open:
            problem.is_harmless |= bool(np.isin(problem.members, devices).any())

    def quarantine(self, problem: Deviation, end: int) -> None:
        """Keep an incident out of the normal. When it drags on, only the objectives that it clearly harms stay out."""
        sick = np.full(len(self._watchlist), not problem.is_harmless)
        if end - problem.start > max(self._trail.clock.windows(_LONG), 2 * self._trail.clock.lesson):
            sums, counts = self._trail.totals(end - LOOKBACK, end)[:, problem.members].sum(1)
            sick &= ratio(sums, counts, 0) * self._watchlist.sign > _BEARABLE
        self._trail.sick[self._trail.rows(problem.start - 2, end), problem.members] |= sick

    def _prolongs_burst(self, alarm: Alarm) -> bool:
        device = int(alarm.devices[0])
        for problem in self.open:
            if device in problem.joined and alarm.now - (problem.last_burst or problem.opened) <= self._recovery.calm:
                if problem.kind == "burst":  # Any other is over when its metrics are back, not when they are steady.
                    problem.last_burst = alarm.now
                return True
        return False

    def _incident_for(self, finding: Finding, alarm: Alarm) -> Deviation:
        clock, now = self._trail.clock, alarm.now
        self._ended = [old for old in self._ended if old.end and now - old.end <= clock.windows(REOPEN_SECONDS)]
        for problem in self.open if alarm.kind == "burst" else [*self.open, *self._ended]:
            is_elsewhere = np.isin(finding.members, problem.members).mean() <= 0.5
            if belongs(finding, problem, self._fleet, clock) and not (
                is_elsewhere and are_strangers(problem, finding.members, self._fleet.codes)
            ):
                return problem
        key = self._describer.id(now, finding.members, f"deviation {len(self.open)}")
        return Deviation(id=key, opened=now, start=finding.start, finding=finding, paged=alarm.shifts, kind=alarm.kind)

    def _finder(self, now: int, problem: Deviation | None) -> Finder:
        if problem is None:
            codes, others = self._fleet.codes, [other.finding for other in self.open]
        else:  # On the devices that they share, a later incident is measured against an earlier one, never the reverse.
            codes, at = problem.with_members(self._describer.codes_after(problem.start)), self.open.index(problem)
            is_other = np.ones(len(self._fleet), bool)
            is_other[problem.finding.members] = False
            later = [other.finding for other in self.open[at + 1 :]]
            others = [other.finding for other in self.open[:at]]
            others += [replace(other, members=other.members[is_other[other.members]]) for other in later]
        return Finder(self._trail, self._noise, self._watchlist, now, codes, others)

    def _harms(self, finding: Finding) -> bool:
        return bool((self._watchlist.harm(finding.clear) > 0).any())

    def _regroup(self, problem: Deviation, now: int) -> bool:
        """A young incident may lose devices. Any that is not yet old takes in those that it has since reached."""
        age, before = now - problem.opened, problem.members
        if problem.kind in _ONE_DEVICE or age > _SPREADS_FOR:
            return False
        finder, members = self._finder(now, problem), before
        if age <= YOUNG and self._harms(finding := finder.find(before, problem.start, rounds=1)):
            late = [device for device, joined in problem.joined.items() if joined > problem.opened + 1]
            members = np.union1d(finding.members, np.array(late, np.int64))
            problem.finding, problem.start = finding, min(finding.start, problem.opened - 1)
        if now - problem.start > SETTLE_WINDOWS:
            members = np.union1d(members, finder.reached(problem.finding))
        if np.isin(members, before).any() and are_strangers(problem, members, self._fleet.codes):
            members = np.intersect1d(members, before)
        problem.finding = replace(problem.finding, members=members)
        if np.array_equal(before, members):
            return False
        problem.count_only(members, now, self._describer.codes_after(problem.start))
        problem.quiet_until, problem.explains = max(problem.quiet_until, now + 1), np.inf
        self._scan.forget(np.setdiff1d(members, before), now)
        return True

    def _size_of(self, problem: Deviation, now: int) -> Floats:
        """Once an incident has a steady size, its devices are watched again for anything on top of it."""
        watched, members = self._watchlist.watched, problem.finding.members
        sums, counts = self._trail.totals(max(now - YOUNG, problem.start), now - 2)[:, members][..., watched]
        size: Floats = np.maximum(np.abs(ratio(sums, counts, 0)), np.abs(filled(problem.finding.signature[watched])))
        return size * _LEEWAY
