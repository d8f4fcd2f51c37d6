"""The life of an incident: it opens on an alarm, is reviewed, takes in alarms that belong to it, and ends."""

from dataclasses import replace

import numpy as np

from fleetwhy_monitor.arrays import Floats, filled, ratio, totals
from fleetwhy_monitor.clock import DAY, HOUR
from fleetwhy_monitor.describe import Describer
from fleetwhy_monitor.finding import Finder, Finding
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.groups import tightest_group
from fleetwhy_monitor.noise import Noise
from fleetwhy_monitor.problem import Deviation
from fleetwhy_monitor.scan import Alarm, Scan
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.tune import T
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.incident import SETTLE_WINDOWS

_YOUNG = 12
"""For this many windows after the page, the start and the members are still open to correction."""
_REVIEW_EVERY = 4
_QUIET = int(T("quiet", 12))
_ALIKE = T("alike", 0.6)
_RECOVERED = T("rec", 8.0)
"""The log-likelihood ratio of normal over faulty that ends an incident."""
_LONG = 2 * DAY
_BEARABLE = 1.2
"""A shift below this that lasts for days becomes the normal, though never one beyond an objective."""


class Deviations:
    def __init__(
        self, trail: Trail, fleet: Fleet, noise: Noise, scan: Scan, watchlist: Watchlist, describer: Describer
    ) -> None:
        self._trail, self._fleet, self._noise, self._scan = trail, fleet, noise, scan
        self._watchlist, self._describer = watchlist, describer
        self._calm = max(trail.clock.windows(T("calm", 1) * HOUR), 4)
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
        finding = self._finder(now, None).find(alarm.devices, now - alarm.horizon, rounds=0 if alarm.is_burst else 2)
        self._scan.forget(np.union1d(alarm.devices, finding.members), now)
        if not alarm.is_burst and not self._harms(finding) and all(np.isin(alarm.devices, self._claimed())):
            return None
        self._ended = [
            old for old in self._ended if old.end and now - old.end <= self._trail.clock.windows(T("reopen", 3) * HOUR)
        ]
        problem = next(
            (
                known
                for known in [*self.open, *(self._ended if not alarm.is_burst or T("breopen", 0) else [])]
                if self._belongs(finding, known)
            ),
            None,
        )
        if problem is None:
            key = self._describer.id(now, finding.members, f"deviation {len(self.open)}")
            problem = Deviation(
                id=key,
                opened=now,
                start=finding.start,
                finding=finding,
                paged=alarm.shifts,
                quiet_until=now,
                review_at=now + 1,
            )
        is_news = problem not in self.open or not np.isin(finding.members, problem.members).all()
        if problem not in self.open:
            self._ended = [old for old in self._ended if old is not problem]
            self.open.append(problem)
            problem.end, problem.review_at = None, now + 1
        if alarm.is_burst:
            problem.last_burst = now
        problem.count_in(finding.members, now, self._fleet)
        problem.finding = replace(problem.finding, members=problem.members)
        problem.quiet_until = now + min(_QUIET, max(self._trail.clock.windows(3 * HOUR), 5))
        self._explain(problem, now)
        if is_news:
            self._describer.add_context(problem, now)
        return problem if is_news else None

    def take_burst(self, device: int, now: int) -> Deviation | None:
        for problem in self.open:
            if device in problem.joined and now - (problem.last_burst or problem.joined[device]) <= self._calm:
                problem.last_burst = now
                return None
        shifts = filled(self._trail.shifts[self._trail.rows(now - 1, now)][0, device, self._watchlist.watched])
        return self.take(Alarm(now - 1, np.array([device]), 1, shifts, is_burst=True))

    def missed_objectives(self, now: int, levels: Floats) -> list[Alarm]:
        """A normal that is only a little beyond its objective never stands out in the scan, but it stays there."""
        sums, counts = self._trail.totals(now - LOOKBACK, now)
        missed = self._watchlist.beyond(levels) & (
            sums * self._watchlist.sign > 4 * np.sqrt(counts * self._noise.over(LOOKBACK))
        )
        missed[self._claimed()] = False
        watched, alarms = self._watchlist.watched, []
        for metric in np.flatnonzero(missed.any(0)):
            shifts = (self._watchlist.sign * (np.arange(len(self._watchlist)) == metric))[watched]
            alarms.append(Alarm(now - 1, np.flatnonzero(missed[:, metric]), min(now, LOOKBACK), shifts))
        return alarms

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
        """Keep an incident out of the normal. When it drags on, only the objectives that it clearly harms stay out."""
        sick = np.ones(len(self._watchlist), bool)
        if end - problem.start > max(self._trail.clock.windows(_LONG), 2 * self._trail.clock.lesson):
            sums, counts = self._trail.totals(end - LOOKBACK, end)[:, problem.members].sum(1)
            sick = ratio(sums, counts, 0) * self._watchlist.sign > _BEARABLE
        self._trail.sick[self._trail.rows(problem.start - 2, end), problem.members] |= sick

    def _finder(self, now: int, problem: Deviation | None) -> Finder:
        codes = problem.codes(self._fleet) if problem else self._fleet.codes
        others = [other.finding for other in self.open if other is not problem and other.end is None]
        if problem:  # A later incident is measured against this one, not the other way round.
            others = [other.finding for other in self.open[: self.open.index(problem)]] + [
                replace(o.finding, members=np.setdiff1d(o.finding.members, problem.members))
                for o in self.open[self.open.index(problem) + 1 :]
            ]
        return Finder(self._trail, self._noise, self._watchlist, now, codes, others)

    def _harms(self, finding: Finding) -> bool:
        return bool((self._watchlist.harm(finding.clear) > 0).any())

    def _claimed(self) -> list[int]:
        return [device for problem in self.open for device in problem.joined]

    def _belongs(self, finding: Finding, problem: Deviation) -> bool:
        members = problem.members
        overlap = np.isin(finding.members, members)
        likeness = finding.likeness(problem.finding)
        apart = abs(finding.start - problem.start)
        if overlap.mean() > 0.5:
            same_devices = overlap.sum() > 0.7 * len(members)
            if not same_devices:
                is_more = (
                    problem.finding.is_ramp or apart <= _YOUNG or finding.size < T("more", 1.0) * problem.finding.size
                )
                return likeness > _ALIKE and is_more
            return likeness > _ALIKE or (problem.end is None and (apart <= _YOUNG or likeness > T("same", 0.2)))
        if likeness < T("kin", 0.8) or problem.end is not None:
            return False
        names = [self._fleet.names[device] for device in finding.members]
        if apart <= 3 or any(
            all(self._fleet.setting(name, c.component) == c.new for name in names) and len(c.devices) == len(members)
            for c in problem.changes
        ):
            return True
        union = np.union1d(members, finding.members)
        rows, group = tightest_group(union, problem.codes(self._fleet))
        soon = apart <= self._trail.clock.windows(T("soon", 4) * HOUR)
        return bool(rows) and len(union) >= group.sum() * (0.45 if soon else 0.7) and (soon or len(members) > 1)

    def _regroup(self, problem: Deviation, now: int) -> bool:
        before = problem.members
        age = now - problem.opened
        if age <= _YOUNG and not problem.last_burst:
            finding = self._finder(now, problem).find(before, problem.start, rounds=1)
            if not self._harms(finding):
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
        sums, counts = self._trail.totals(max(now - _QUIET, problem.start), now - 2)[:, problem.members][..., watched]
        size = np.abs(ratio(sums, counts, 0))
        usual = np.abs(filled(problem.finding.signature[watched]))
        self._explained[problem] = np.maximum(size, usual) * 1.2

    def _recovery(self, problem: Deviation, now: int) -> int | None:
        """The window from which the harmed metrics have been back to normal, if that is clear by now."""
        calm = self._calm
        since = max(problem.opened, now - max(64, 2 * calm), self._trail.first)
        watched = self._watchlist.watched
        clear = problem.finding.clear * (self._watchlist.harm(problem.finding.clear) > 0)
        size = clear[watched] if clear.any() else problem.paged
        main = np.abs(size) >= np.abs(size).max() / 2
        harmed = watched[main]
        if now - since < calm or (problem.last_burst and now - problem.last_burst < calm):
            return None
        if problem.last_burst and T("bclose", 1):
            sums, counts = self._trail.totals(now - calm, now)[:, problem.members].sum(1)
            if np.sort(np.abs(ratio(sums, counts, 0)))[-3] < T("bstay", 12):
                return problem.last_burst
        size = np.copysign(np.abs(size).clip(1, 3), size)[main]
        cells = np.ix_(np.arange(now, since, -1) - 1 - self._trail.first, problem.members, harmed)
        # Where the normal itself misses the objective, halfway back is not enough.
        at_bound = self._trail.expected[cells] == self._watchlist.bound[harmed]
        shifts = self._trail.shifts[cells] + at_bound * size / 2
        sums, counts = totals(shifts, axis=1)
        weight = np.minimum(counts, 3) / self._noise.over(8)[problem.members][:, harmed].mean(0)
        ratios = (size * (size / 2 - ratio(sums, counts, 0)) * weight).sum(1).clip(-8, 4).cumsum()
        back = int(ratios.argmax()) + 1
        if (
            ratios[back - 1] < _RECOVERED * (3 if at_bound.any() else 1)
            or counts[:back].any(1).sum() < min(calm, 4)
            or back < calm
        ):
            return None
        return now - back
