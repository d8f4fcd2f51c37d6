"""The life of an incident: it opens on an alarm, is reviewed, takes in alarms that belong to it, and ends."""

from collections.abc import Iterator

import numpy as np

from fleetwhy_monitor.alarms.scan import Alarm, Scan
from fleetwhy_monitor.arrays import Floats, Ints, mean
from fleetwhy_monitor.clock import DAY, HOUR
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.claims import Claims
from fleetwhy_monitor.incidents.context import add_context, codes_after
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.finding import Finding
from fleetwhy_monitor.incidents.kinship import incident_of
from fleetwhy_monitor.incidents.layers import Layers
from fleetwhy_monitor.incidents.onsets import IN_REACH, onsets
from fleetwhy_monitor.incidents.problem import OLD, YOUNG, Deviation
from fleetwhy_monitor.incidents.recovery import Recovery
from fleetwhy_monitor.incidents.search import Search
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.trail import LOOKBACK, Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.incident import REOPEN_SECONDS, SETTLE_WINDOWS

_REVIEW_EVERY = 4
_REGROUP_AT = (2, SETTLE_WINDOWS, YOUNG, 24, 36, 48)
"""The ages at which an incident's devices are looked into. In between and later, a device needs an alarm to join."""
_LONG = 2 * DAY
_BEARABLE = 1.5
"""A shift below this that lasts for days becomes the normal, though never one beyond an objective."""
_UNTOLD = 4
"""After so many lessons, the normal may have taken over what set an incident apart from the end of a good spell."""
_LEEWAY = 1.1
"""An incident accounts for this many times its own size."""


class Deviations:
    def __init__(
        self, trail: Trail, fleet: Fleet, noise: Noise, scan: Scan, watchlist: Watchlist, describer: Describer
    ) -> None:
        self._trail, self._fleet, self._noise, self._scan = trail, fleet, noise, scan
        self._watchlist, self._describer = watchlist, describer
        self._quiet = min(max(trail.clock.windows(3 * HOUR), 5), YOUNG)
        self.open: list[Deviation] = []
        self.claims = Claims()
        self._layers = Layers(trail, watchlist, self.claims, describer.course)
        self._recovery = Recovery(trail, noise, watchlist, self._layers)
        self._search = Search(trail, fleet, noise, scan, watchlist, self.claims)
        self.ended: list[Deviation] = []
        """Those that may yet reopen."""

    def next_window(self, latest: int) -> int:
        """The first that is followed by a review, or `latest` if that is sooner."""
        return min([latest, *(problem.review_at - 1 for problem in self.open)])

    def resume(self, now: int, skipped: int) -> None:
        """Carry on after windows in which no device worked."""
        for problem in self.open:
            problem.review_at, problem.counted, problem.off_duty = now + 1, now, problem.off_duty + skipped

    def unfinished(self, now: int) -> list[Deviation]:
        """Those that are open, or may yet reopen."""
        return list(dict.fromkeys([*self.open, *self._lately_ended(now)]))

    def explained(self) -> Floats:
        """By watched metric and device: the size of shift that open incidents account for."""
        explained = np.zeros((len(self._fleet), len(self._watchlist.watched)), np.float32)
        for problem in self.open:
            explained[problem.members] = np.maximum(explained.take(problem.members, 0), problem.explains)
        return explained.T.copy()

    def is_worth_taking(self, alarm: Alarm) -> bool:
        return alarm.kind != "faint" or self._search.is_borne_out(alarm)

    def take(self, alarm: Alarm) -> list[Deviation]:
        """Open an incident, or add the alarm to the one that it belongs to. Returns it if there is news."""
        now, is_burst = alarm.now, alarm.kind == "burst"
        is_claimed = all(device in self.claims for device in alarm.devices.tolist())
        if (is_burst and self._prolongs_burst(alarm)) or (alarm.kind == "record" and is_claimed):
            return []
        suspects, devices, finding = self._search.behind(alarm)
        self._scan.forget(np.concatenate([alarm.devices, devices]), now)
        if is_claimed and not is_burst and not finding.harms:
            return []
        problem = self._incident_for(suspects, devices, finding, alarm)
        is_closed = problem.end is not None or not problem.joined
        is_news = is_closed or not problem.joined.keys() >= set(devices.tolist())
        if is_closed:
            problem.end, problem.rank = None, self.open[-1].rank + 1 if self.open else 0
            problem.review_at = _next_review(problem, now)
            self.open.append(problem)
        if is_burst and problem.kind == "burst":
            problem.last_burst = now
        self._count_in(problem, devices, finding.start, now)
        problem.quiet_until, problem.explains = now + self._quiet, np.inf
        if is_news:
            add_context(self._trail, self._fleet, problem, now)
            problem.onsets = onsets(self._trail, self._noise, problem, now)
        return [problem] if is_news else []

    def collapses(self, now: int) -> list[Alarm]:
        """Within the incidents that are due for a review."""
        due = (problem for problem in self.open if problem.review_at == now)
        return [alarm for problem in due if (alarm := self._layers.collapse(problem, now))]

    def review(self, now: int) -> list[Deviation]:
        """Look again at the incidents that are due, and return those with news."""
        return [problem for problem in self.open if problem.review_at == now and self._review(problem, now)]

    def retire(self, now: int) -> None:
        """Let go of the incidents that have ended, once they have been described for the last time."""
        for problem in self.open:
            if problem.end is not None:
                self.quarantine(problem, problem.end)
                self._trail.erase(problem.members, problem.start, problem.end)
                self._scan.forget(problem.members, now)
                self.claims.remove(problem, problem.joined)
                self.ended.append(problem)
        self.open = [problem for problem in self.open if problem.end is None]

    def excuse(self, devices: Ints) -> None:
        """These devices are to learn their levels afresh, which an incident that is open on them must not prevent."""
        for problem in self.open:
            problem.is_harmless |= bool(np.isin(problem.members, devices).any())

    def unprompted(self, now: int) -> Iterator[tuple[Ints, Floats]]:
        """The devices and their gaps, of each incident that has lasted a day with most of them unchanged."""
        lesson = self._trail.clock.lesson
        for problem in self.open:
            changed = {device for change in problem.changes for device in change.devices}
            if lesson <= now - problem.start <= _UNTOLD * lesson and 2 * len(changed) < len(problem.members):
                yield problem.members, mean(self._trail.gaps(now - lesson, now, problem.members))

    def quarantine(self, problem: Deviation, end: int) -> None:
        """Keep an incident out of the normal. When it drags on, only the objectives that it clearly harms stay out."""
        sick = np.full(len(self._watchlist), not problem.is_harmless)
        if end - problem.start > max(self._trail.clock.windows(_LONG), 2 * self._trail.clock.lesson):
            sick &= self._trail.mean(end - LOOKBACK, end, problem.members) * self._watchlist.sign > _BEARABLE
        self._trail.sick[self._trail.rows(problem.start - 2, end), problem.members] |= sick

    def _review(self, problem: Deviation, now: int) -> bool:
        problem.review_at, before = _next_review(problem, now), problem.finding
        ages = range(now - problem.opened, problem.review_at - problem.opened)
        is_news = (any(age in ages for age in _REGROUP_AT) and self._regroup(problem, now)) or SETTLE_WINDOWS in ages
        is_news |= YOUNG in ages and problem.finding.differs(before)
        if is_news:
            add_context(self._trail, self._fleet, problem, now)
        problem.end = self._recovery.end_of(problem, now)
        if problem.end is not None:
            self._layers.lift(problem, set(problem.joined), problem.end)
            is_news = True
        elif now >= problem.quiet_until:
            problem.explains = self._size_of(problem, now)
        # Onsets are costly, so they are fitted only for an event, and one last time while that is possible.
        if is_news or now <= problem.start + IN_REACH < problem.review_at:
            problem.onsets = onsets(self._trail, self._noise, problem, now)
        return is_news

    def _prolongs_burst(self, alarm: Alarm) -> bool:
        for problem in sorted(self.claims.on(alarm.devices.tolist()), key=lambda problem: problem.rank):
            if alarm.now - (problem.last_burst or problem.opened) <= self._recovery.calm:
                if problem.kind == "burst":  # Any other is over when its metrics are back, not when they are steady.
                    problem.last_burst = alarm.now
                return True
        return False

    def _lately_ended(self, now: int) -> list[Deviation]:
        earliest = now - self._trail.clock.windows(REOPEN_SECONDS)
        return [old for old in self.ended if old.end and old.end >= earliest]

    def _incident_for(self, suspects: Ints, devices: Ints, finding: Finding, alarm: Alarm) -> Deviation:
        clock, now = self._trail.clock, alarm.now
        self.ended = self._lately_ended(now)
        known = self.open if alarm.kind == "burst" else [*self.open, *self.ended]
        if alarm.kind == "collapse":
            known = [problem for problem in known if problem.end or now - problem.start <= OLD]
        if problem := incident_of(devices, finding, known, self.claims.on(suspects.tolist()), self._fleet, clock):
            return problem
        key = self._describer.id(now, devices, f"deviation {len(self.open)}")
        return Deviation(id=key, opened=now, start=finding.start, finding=finding, paged=alarm.shifts, kind=alarm.kind)

    def _count_in(self, problem: Deviation, devices: Ints, start: int, now: int) -> None:
        # Latecomers have no one start, and a rollout may have changed their groups since the first was hit.
        hit = start if now - problem.opened <= SETTLE_WINDOWS else now
        problem.count_in(devices, now, codes_after(self._trail, self._fleet, hit, devices))
        self.claims.add(problem, problem.joined)
        self._layers.lay(problem, devices, start)
        problem.suspects = None

    def _regroup(self, problem: Deviation, now: int) -> bool:
        """Returns whether its devices have changed."""
        before, members = set(problem.joined), self._search.again(problem, now)
        if members == before:
            return False
        new = np.array(sorted(members - before), np.int64)
        self._count_in(problem, new, problem.start, now)
        self._layers.lift(problem, before - members, problem.start)
        self.claims.remove(problem, before - members)
        problem.count_out(before - members)
        problem.quiet_until, problem.explains = max(problem.quiet_until, now + 1), np.inf
        self._scan.forget(new, now)
        return True

    def _size_of(self, problem: Deviation, now: int) -> Floats:
        """Once an incident has a steady size, its devices are watched again for anything on top of it."""
        sums, counts = self._trail.totals(max(now - YOUNG, problem.start), now - 2, problem.members)
        size: Floats = np.fmax(np.abs(sums) / np.maximum(counts, 1), np.abs(problem.finding.signature))
        return size.take(self._watchlist.watched, 1) * _LEEWAY


def _next_review(problem: Deviation, now: int) -> int:
    """After the first two, all incidents are reviewed together, so that the scan is held up less often."""
    early = (problem.opened + age for age in _REGROUP_AT if now - problem.opened < age <= SETTLE_WINDOWS)
    return next(early, now + _REVIEW_EVERY - now % _REVIEW_EVERY)
