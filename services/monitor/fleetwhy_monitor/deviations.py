"""The life of an incident: it opens on an alarm, is reviewed, takes in alarms that belong to it, and ends."""

from dataclasses import replace

import numpy as np

from fleetwhy_monitor.arrays import Floats, filled, mean, ratio, totals
from fleetwhy_monitor.clock import DAY, HOUR
from fleetwhy_monitor.describe import Describer
from fleetwhy_monitor.finding import Finder, Finding
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.groups import tightest_group
from fleetwhy_monitor.noise import Noise
from fleetwhy_monitor.problem import Deviation
from fleetwhy_monitor.scan import Alarm, Scan
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.incident import SETTLE_WINDOWS
from fleetwhy_monitor.tune import T

_YOUNG = 12
"""For this many windows after the page, the start and the members are still open to correction."""
_REVIEW_EVERY = 4
_QUIET = int(T("quiet", 12))
_ALIKE = T("alike", 0.6)
_RECOVERED = T("rec", 8.0)
"""The log-likelihood ratio of normal over faulty that ends an incident."""
_LONG = 2 * DAY


class Deviations:
    def __init__(
        self, trail: Trail, fleet: Fleet, noise: Noise, scan: Scan, watchlist: Watchlist, describer: Describer
    ) -> None:
        self._trail, self._fleet, self._noise, self._scan = trail, fleet, noise, scan
        self._watchlist, self._describer = watchlist, describer
        self._finder = Finder(trail, noise, watchlist)
        self.open: list[Deviation] = []
        self._ended: list[Deviation] = []
        self._explained: dict[Deviation, Floats] = {}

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
            explained[members] = np.maximum(explained[members], self._explained[problem])
        return explained

    def take(self, alarm: Alarm) -> Deviation | None:
        """Open an incident, or add the alarm to the one that it belongs to. Returns it if there is news."""
        now = alarm.window + 1
        finding = self._finder.find(alarm.devices, now - alarm.horizon, now, self._fleet.codes)
        self._scan.forget(np.union1d(alarm.devices, finding.members), now)
        self._ended = [
            old for old in self._ended if old.end and now - old.end <= self._trail.clock.windows(T("reopen", 3) * HOUR)
        ]
        problem = next((known for known in [*self.open, *self._ended] if self._belongs(finding, known)), None)
        if problem is None:
            key = self._describer.id(now, finding.members, f"deviation {len(self.open)}")
            problem = Deviation(
                id=key, opened=now, start=finding.start, finding=finding, quiet_until=now, review_at=now + 1
            )
        is_news = problem not in self.open or not np.isin(finding.members, problem.members).all()
        if problem not in self.open:
            self._ended = [old for old in self._ended if old is not problem]
            self.open.append(problem)
            problem.end, problem.review_at = None, now + 1
        problem.count_in(finding.members, now, self._fleet)
        problem.finding = replace(problem.finding, members=problem.members)
        problem.quiet_until = now + _QUIET
        self._explain(problem, now)
        if is_news:
            self._describer.add_context(problem, now)
        return problem if is_news else None

    def review(self, now: int) -> list[Deviation]:
        """Look again at the incidents that are due, and return those with news."""
        news = []
        for problem in [problem for problem in self.open if problem.review_at == now]:
            age = now - problem.opened
            problem.review_at = now + 1 if age < SETTLE_WINDOWS else now + _REVIEW_EVERY - now % _REVIEW_EVERY
            regrouped = self._regroup(problem, now)
            if regrouped or age == SETTLE_WINDOWS:
                self._describer.add_context(problem, now)
            self._explain(problem, now)
            problem.end = self._recovery(problem, now)
            if problem.end is not None or regrouped or age == SETTLE_WINDOWS:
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
                del self._explained[problem]
        self.open = [problem for problem in self.open if problem.end is None]

    def quarantine(self, problem: Deviation, end: int) -> None:
        """Keep an incident out of the normal. When it drags on, only the objectives that it harms stay out."""
        sick = np.ones(len(self._watchlist), bool)
        if end - problem.start > max(self._trail.clock.windows(_LONG), 2 * self._trail.clock.lesson):
            sick = problem.finding.clear * self._watchlist.sign > 0
        self._trail.sick[self._trail.rows(problem.start - 2, end), problem.members] |= sick

    def _belongs(self, finding: Finding, problem: Deviation) -> bool:
        members = problem.members
        overlap = np.isin(finding.members, members)
        likeness = finding.likeness(problem.finding)
        apart = abs(finding.start - problem.start)
        if overlap.mean() > 0.5:
            same_devices = overlap.sum() > 0.7 * len(members)
            return likeness > _ALIKE or (
                problem.end is None and (apart <= _YOUNG or (same_devices and likeness > T("same", 0.2)))
            )
        if likeness < _ALIKE + 0.1 or problem.end is not None:
            return False
        union = np.union1d(members, finding.members)
        rows, group = tightest_group(union, problem.codes(self._fleet))
        soon = apart <= self._trail.clock.windows(T("soon", 4) * HOUR)
        return bool(rows or soon) and len(union) >= group.sum() * (0.45 if soon else 0.7) and (soon or len(members) > 1)

    def _regroup(self, problem: Deviation, now: int) -> bool:
        before, codes = problem.members, problem.codes(self._fleet)
        age = now - problem.opened
        if age <= _YOUNG:
            finding = self._finder.find(before, problem.start, now, codes, rounds=1)
            if not (self._watchlist.harm(finding.clear) > 0).any():
                return False
            problem.finding, problem.start = finding, min(finding.start, problem.opened - 1)
            problem.count_only(finding.members, now, self._fleet)
            self._scan.forget(np.setdiff1d(finding.members, before), now)
        return not np.array_equal(before, problem.members)

    def _explain(self, problem: Deviation, now: int) -> None:
        """Once an incident has a steady size, its devices are watched again for anything on top of it."""
        watched = self._watchlist.watched
        if now < problem.quiet_until:
            self._explained[problem] = np.full(len(watched), np.inf, np.float32)
            return
        size = np.abs(ratio(*self._trail.totals(now - _QUIET, now - 2)[:, problem.members][..., watched], 0))
        usual = np.abs(filled(problem.finding.signature[watched]))
        self._explained[problem] = np.maximum(size, usual) * 1.2

    def _recovery(self, problem: Deviation, now: int) -> int | None:
        """The window from which the harmed metrics have been back to normal, if that is clear by now."""
        calm = max(self._trail.clock.windows(T("calm", 1) * HOUR), 4)
        since = max(problem.opened, now - max(64, 2 * calm))
        harm = self._watchlist.harm(filled(problem.finding.signature))
        harmed = np.flatnonzero(harm >= min(harm.max(), max(harm.max() / 2, 0.5)))
        if now - since < calm:
            return None
        size = np.copysign(harm.clip(1, 3), problem.finding.signature)[harmed]
        shifts = self._trail.shifts[self._trail.rows(since, now), problem.members][::-1][..., harmed]
        sums, counts = totals(shifts, axis=1)
        weight = np.minimum(counts, 3) / self._noise.over(8)[problem.members][:, harmed].mean(0)
        ratios = (size * (size / 2 - ratio(sums, counts, 0)) * weight).sum(1).clip(-8, 4).cumsum()
        back = int(ratios.argmax()) + 1
        if ratios[back - 1] < _RECOVERED or counts[:back].any(1).sum() < min(calm, 4) or back < calm:
            return None
        return now - back
