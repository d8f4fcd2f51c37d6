"""The monitor stage: windows and changes in, incidents out."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from fleetwhy_monitor.alarms import bursts, records
from fleetwhy_monitor.alarms.objectives import missed_objectives
from fleetwhy_monitor.alarms.scan import Alarm, AlarmKind, Scan
from fleetwhy_monitor.arrays import Ints, Mask, filled
from fleetwhy_monitor.clock import Clock
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.deviations import Deviations
from fleetwhy_monitor.incidents.problem import Problem
from fleetwhy_monitor.incidents.silences import Silences
from fleetwhy_monitor.judge import Judge, Judged
from fleetwhy_monitor.normal.noise import Noise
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
_SCAN_CELLS = 6000
"""The most watched values that are scanned ahead in one go; what follows an alarm is scanned again."""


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
        self._judge = Judge(trail, fleet, watchlist, self._healthy_until)
        strictness = -math.log(project.false_pages_per_1000_device_days)
        self._scan, self._burst_threshold = Scan(watchlist, fleet, noise, strictness), bursts.threshold(strictness)
        self._describer = describer = Describer(trail, fleet, watchlist)
        self._deviations = Deviations(trail, fleet, noise, self._scan, watchlist, describer)
        self._silences = Silences(trail, fleet, describer)
        self._patterns = Patterns(trail, self._judge.lesson, fleet, noise, watchlist, describer)
        self._quiet = QuietLog(trail, fleet)
        self._changes: deque[Change] = deque()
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
            self._changes.append(change)
        arrivals = self._arrivals(windows, numbers)
        while len(numbers) and trail.end <= numbers[-1]:
            if trail.end == self._learnt_at and trail.end - self._last_data > _LONGEST_GAP * trail.clock.lesson:
                self._skip_to(int(numbers[np.searchsorted(numbers, trail.end)]))
            if trail.end in arrivals:
                self._admit(arrivals.pop(trail.end))
            lesson = self._judge.next_lesson(self._learnt_at)
            stretch = trail.stretch_end(trail.end, lesson)
            start, end = trail.end, min(stretch, int(numbers[-1]) + 1, *arrivals)
            events += self._decide(
                start, self._take_in(windows.between(trail.time(start), trail.time(end)), start, end)
            )
            if end == lesson and self._fleet:
                events += self._learn(end)
            elif end == lesson:
                self._skip_to(end)
            elif end == stretch:
                self._make_room(end)
        return events

    def snapshot(self) -> list[Incident]:
        """The open incidents as they stand now."""
        return self._describe(self._open(), self._trail.end)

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

    def _arrivals(self, windows: Windows, numbers: Ints) -> dict[int, list[str]]:
        arrivals: dict[int, list[str]] = {}
        for name, present in zip(windows.devices, windows.present.T, strict=True):
            if name not in self._fleet.number and present.any():
                arrivals.setdefault(int(numbers[present.argmax()]), []).append(name)
        return arrivals

    def _admit(self, names: list[str]) -> None:
        self._fleet.admit(names)
        for part in (self._trail, self._judge, self._noise, self._scan, self._patterns):
            part.grow(len(self._fleet))

    def _skip_to(self, window: int) -> None:
        self._trail.roll(window)
        self._deviations.resume(window)
        self._learnt_at = self._studied = window

    def _take_in(self, windows: Windows, start: int, end: int) -> Judged:
        trail = self._trail
        self._describer.note(windows.remarks)
        trail.store(windows, self._fleet.number, start, end)
        if windows.present.any():
            self._last_data = trail.window_of(int(windows.times[windows.present.any(1)][-1]))
        judged = self._judge.judge(start, end, self._patterns.due(trail.slots(start, end)))
        self._scan.add(start, trail.shifts[trail.rows(start, end)])
        return judged

    def _decide(self, start: int, judged: Judged) -> list[Incident]:
        """Per fleet: go through the judged windows, stopping wherever something happens."""
        events, now, end = list[Incident](), start, start + len(judged.overdue)
        stride = max(_SCAN_CELLS // max(len(self._fleet) * len(self._watchlist.watched), 1), 1)
        bursting = judged.bursts > self._burst_threshold
        sudden = (start + 1 + np.flatnonzero((bursting | judged.records).any(1))).tolist()
        while now < end:
            stop = min(end, now + stride, self._apply_changes(now, end))
            if now < self._healthy_until or not self._fleet:
                now = min(stop, self._healthy_until) if self._fleet else stop
                self._scan.forget(np.arange(len(self._fleet)), now)
                continue
            stop = self._deviations.next_moment(min(stop, next((at for at in sudden if at > now), stop)))
            stop = self._silences.next_moment(now, judged.overdue[now - start : stop - start])
            alarm = self._scan.first_alarm(now, stop, self._deviations.explained())
            now = alarm.now if alarm else stop
            news = [*self._deviations.review(now), *self._silences.update(now, judged.overdue[now - 1 - start])]
            events += self._describe(news, now)
            self._deviations.retire(now)
            events += self._take_each("burst", now, bursting[now - 1 - start], 1)
            while alarm and (alarm := self._scan.first_alarm(now - 1, now, self._deviations.explained())):
                if alarm.kind == "faint" and not self._deviations.is_borne_out(alarm):
                    break
                events += self._take(alarm)
            events += self._take_each("record", now, judged.records[now - 1 - start], records.LASTS)
        return events

    def _take_each(self, kind: AlarmKind, now: int, devices: Mask, horizon: int) -> list[Incident]:
        events = []
        for device in np.flatnonzero(devices):
            shifts = filled(self._trail.shifts[self._trail.rows(now - 1, now)][0, device, self._watchlist.watched])
            events += self._take(Alarm(kind, now, np.array([device]), horizon, shifts))
        return events

    def _take(self, alarm: Alarm) -> list[Incident]:
        return self._describe(self._deviations.take(alarm), alarm.now)

    def _apply_changes(self, now: int, end: int) -> int:
        """Apply the changes up to the end of window `now`, and return the window of the next one."""
        while self._changes:
            window = self._trail.window_of(self._changes[0].time.timestamp())
            if window > now:
                return window
            self._fleet.apply(self._changes.popleft())
        return end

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
        for start, end in spans:
            self._judge.study(start, end)
            if end > self._trail.clock.lesson:
                self._patterns.remember(start, end, self._judge.normal)
                self._noise.note(self._judge.healthy(start, end), self._scan.scopes)
        for problem in self._open():
            problem.off_duty, problem.counted = self._describer.off_duty(problem, until), until
        self._quiet.count(self._paged(), until)

    def _learn(self, now: int) -> list[Incident]:
        trail, lesson, normal, events = self._trail, self._trail.clock.lesson, self._judge.normal, []
        if now >= lesson or trail.first > 0:
            self._study(now)
        else:  # It is fitted to whole windows, which stay to be studied with the rest of the first lesson.
            for deviation in self._deviations.open:
                self._deviations.quarantine(deviation, now)
        if now > max(lesson, self._healthy_until):
            events += self._patterns.review(now, normal)
            for alarm in missed_objectives(
                trail, self._noise, self._watchlist, normal.level, self._deviations.claimed()
            ):
                events += self._take(alarm)
        self._deviations.excuse(self._judge.learn(max(now - lesson, 0), now))
        if now >= self._judge.settled_at:
            for shifts in self._judge.in_hindsight(now) if now <= lesson else ():
                self._noise.note(shifts, self._scan.scopes)
            self._noise.end_day(self._scan.end_day())
            self._judge.end_lesson(now)
        self._make_room(now)
        self._learnt_at = now
        return events

    def _describe(self, problems: Iterable[Problem], now: int) -> list[Incident]:
        incidents = []
        for problem in problems:
            incidents.append(self._describer.incident(problem, now, self._judge.normal.spread))
            if problem.end is not None:
                self._trail.paged[self._trail.rows(problem.start, problem.end), problem.members] = True
        return incidents
