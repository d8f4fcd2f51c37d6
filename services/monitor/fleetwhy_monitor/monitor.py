"""The monitor stage: windows and changes in, incidents out."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fleetwhy_monitor.alarms.objectives import missed_objectives
from fleetwhy_monitor.alarms.scan import Scan
from fleetwhy_monitor.arrays import Ints, Mask
from fleetwhy_monitor.clock import Clock
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.deviations import Deviations
from fleetwhy_monitor.incidents.problem import Problem
from fleetwhy_monitor.incidents.silences import Silences
from fleetwhy_monitor.judge import Judge
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.paging import Paging
from fleetwhy_monitor.patterns.patterns import Patterns
from fleetwhy_monitor.quiet import QuietLog
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import Quiet

_LONGEST_GAP = 8
"""After this many lessons without any data, the rest of the gap is skipped."""
_STEP_CELLS = 1 << 18
"""The most values that are judged in one go, so that the arrays stay in the processor's cache."""


class Monitor:
    """Learns once a day, and judges each window by what it had learnt before it.

    All that it does is tied to window numbers, so the events are the same however the windows are cut into batches.
    """

    def __init__(self, project: Project, metrics: Sequence[Metric], origin: int) -> None:
        """`origin` is the start of the first window."""
        if project.window is None:
            raise ValueError("the project's window length must be filled in")
        clock = Clock(project.timezone, int(project.window.total_seconds()))
        self._watchlist = watchlist = Watchlist(metrics)
        self._trail = trail = Trail(clock, watchlist, origin)
        self._fleet, self._noise = fleet, noise = Fleet(), Noise(watchlist)
        self._healthy_until = trail.window_of(project.reference.until.timestamp()) if project.reference else 0
        strictness = -math.log(project.false_pages_per_1000_device_days)
        self._judge = Judge(trail, fleet, watchlist, self._healthy_until, strictness)
        self._scan = Scan(watchlist, fleet, noise, strictness)
        self._describer = describer = Describer(trail, fleet, watchlist)
        self._deviations = Deviations(trail, fleet, noise, self._scan, watchlist, describer)
        self._silences = Silences(trail, fleet, describer)
        self._patterns = Patterns(trail, self._judge.lesson, fleet, noise, watchlist, describer)
        self._quiet = QuietLog(trail, fleet)
        self._paging = Paging(trail, fleet, watchlist, self._scan, self._deviations, self._silences)
        self._learnt_at = self._studied = self._last_data = 0

    def register(self, devices: Iterable[Device]) -> None:
        for device in devices:
            self._fleet.register(device)

    def feed(self, windows: Windows, changes: Iterable[Change] = ()) -> list[Incident]:
        """Take in later windows than any before, with the changes up to their end, both in order of time."""
        trail, events = self._trail, list[Incident]()
        numbers = (windows.times - trail.origin) // windows.seconds
        if len(numbers) and numbers[0] < trail.end:
            raise ValueError("windows must be fed in order of time")
        for change in changes:
            self._judge.note(change)
            self._paging.note(change)
        devices = self._fleet.numbers_of(windows.devices)
        arrivals = _arrivals(windows, numbers, devices)
        while len(numbers) and trail.end <= numbers[-1]:
            if trail.end == self._learnt_at and trail.end - self._last_data > _LONGEST_GAP * trail.clock.lesson:
                self._skip_to(int(numbers[np.searchsorted(numbers, trail.end)]))
            if trail.end in arrivals:
                self._admit(arrivals.pop(trail.end))
                devices = self._fleet.numbers_of(windows.devices)
            lesson = self._judge.next_lesson(self._learnt_at)
            stretch = trail.stretch_end(trail.end, lesson)
            most = max(_STEP_CELLS // max(len(self._fleet) * len(self._watchlist), 1), 1)
            start, end = trail.end, min(stretch, trail.end + most, int(numbers[-1]) + 1, *arrivals)
            events += self._take_in(windows.between(trail.time(start), trail.time(end)), devices, start, end)
            if end == lesson and self._fleet:
                events += self._learn(end)
            elif end == lesson:
                self._skip_to(end)
            elif end == stretch:
                self._make_room(end)
        return events

    def snapshot(self) -> list[Incident]:
        """The open incidents as they stand now."""
        return self._describe((problem, self._trail.end) for problem in self._open())

    def quiet(self) -> tuple[Quiet, ...]:
        """Why the windows that looked wrong and did not page stayed quiet, the commonest reason first."""
        log = self._quiet.read(self._paged(), self._trail.end)
        return tuple(sorted(log.values(), key=lambda quiet: (-quiet.windows, quiet.reason)))

    def _open(self) -> list[Problem]:
        return [*self._deviations.open, *self._silences.open]

    def _paged(self) -> Mask:
        paged = self._trail.paged.copy()
        for problem in self._open():
            paged[self._trail.rows(problem.start, self._trail.end), problem.members] = True
        return paged

    def _admit(self, names: list[str]) -> None:
        self._fleet.admit(names)
        for part in (self._trail, self._judge, self._noise, self._scan, self._patterns):
            part.grow(len(self._fleet))

    def _skip_to(self, window: int) -> None:
        self._deviations.resume(window, skipped=window - self._trail.end)
        self._silences.resume(window)
        self._trail.roll(window)
        self._learnt_at = self._studied = window

    def _take_in(self, windows: Windows, devices: Ints, start: int, end: int) -> list[Incident]:
        trail = self._trail
        self._describer.note(windows.remarks)
        trail.store(windows, devices, start, end)
        if windows.present.any():
            self._last_data = trail.window_of(int(windows.times[windows.present.any(1)][-1]))
        judged = self._judge.judge(start, end, self._patterns.due(trail.slots(start, end)))
        self._scan.add(start, judged.shifts)
        watched_from = min(max(start, self._healthy_until), end) if self._fleet else end
        if watched_from > start:
            self._paging.pass_over(watched_from)
        return self._describe(self._paging.go_through(watched_from, end, judged))

    def _make_room(self, now: int) -> None:
        while self._studied < now - self._trail.kept:
            self._study(self._trail.stretch_end(self._studied, now))
        self._trail.roll(now)

    def _study(self, until: int) -> None:
        """Take all that is needed from windows that the trail is to let go of."""
        spans, self._studied = list(self._trail.stretches(self._studied, until)), until
        if not self._fleet:
            return
        for deviation in self._deviations.open:
            self._deviations.quarantine(deviation, until)
        for deviation in (unfinished := self._deviations.unfinished(self._trail.end)):
            self._describer.course.study(deviation, until)
        for start, end in spans:
            self._judge.study(start, end)
            if end > self._trail.clock.lesson:
                self._patterns.remember(start, end, self._judge.normal)
                self._noise.note(*self._judge.healthy(start, end), self._scan.scopes)
        for problem in (*unfinished, *self._silences.open):
            self._describer.count_off_duty(problem, until)
        self._quiet.count(self._paged(), until)

    def _learn(self, now: int) -> list[Incident]:
        lesson = self._trail.clock.lesson
        if now >= lesson or self._trail.first > 0:
            self._study(now)
        else:  # It is fitted to whole windows, which stay to be studied with the rest of the first lesson.
            for deviation in self._deviations.open:
                self._deviations.quarantine(deviation, now)
        events = self._review_day(now) if now > max(lesson, self._healthy_until) else []
        for devices, gaps in self._deviations.unprompted(now):
            self._judge.normal.end_good_spell(devices, gaps)
        self._deviations.excuse(self._judge.learn(max(now - lesson, 0), now))
        if now >= self._judge.settled_at:
            for healthy in self._judge.in_hindsight(now) if now <= lesson else ():
                self._noise.note(*healthy, self._scan.scopes)
            self._scan.end_day()
            self._judge.end_lesson(now)
        self._make_room(now)
        problems = [*self._open(), *self._deviations.ended]
        self._fleet.forget_values(codes for problem in problems for codes in problem.codes.values())
        self._learnt_at = now
        return events

    def _review_day(self, now: int) -> list[Incident]:
        normal, claimed = self._judge.normal, self._deviations.claims.devices()
        events = self._patterns.review(now, normal)
        for alarm in missed_objectives(self._trail, self._noise, self._watchlist, normal.level, claimed):
            events += self._describe(self._paging.take(alarm))
        return events

    def _describe(self, news: Iterable[tuple[Problem, int]]) -> list[Incident]:
        incidents = []
        for problem, now in news:
            incidents.append(self._describer.incident(problem, now))
            if problem.end is not None:
                self._trail.paged[self._trail.rows(problem.start, problem.end), problem.members] = True
        return incidents


def _arrivals(windows: Windows, numbers: Ints, devices: Ints) -> dict[int, list[str]]:
    """By window: the devices that report for the first time."""
    arrivals: dict[int, list[str]] = {}
    for at in (devices < 0).nonzero()[0].tolist():
        if (present := windows.present[:, at]).any():
            arrivals.setdefault(int(numbers[present.argmax()]), []).append(windows.devices[at])
    return arrivals
