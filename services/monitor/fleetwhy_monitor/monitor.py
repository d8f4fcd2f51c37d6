"""The monitor stage: windows and changes in, incidents out."""

from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from fleetwhy_monitor.arrays import Ints, Mask
from fleetwhy_monitor.bursts import THRESHOLD, Bursts
from fleetwhy_monitor.changeovers import Changeovers
from fleetwhy_monitor.clock import Clock
from fleetwhy_monitor.describe import Describer
from fleetwhy_monitor.deviations import Deviations
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.noise import Noise
from fleetwhy_monitor.normal import Normal
from fleetwhy_monitor.patterns import Patterns
from fleetwhy_monitor.problem import Problem
from fleetwhy_monitor.rota import Rota
from fleetwhy_monitor.scan import Scan
from fleetwhy_monitor.shifts import Shifts
from fleetwhy_monitor.silences import Silences
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

_FIRST_GUESS = 6
"""A provisional normal is fitted after this many windows, and again each time that their number doubles."""
_LONGEST_GAP = 8
"""After this many lessons without any data, the rest of the gap is skipped."""
_SCAN_CELLS = 8192
"""The most watched values that are scanned ahead in one go; what follows an alarm is scanned again."""


class Monitor:
    """Learns once a day, and judges each window by what it had learnt before it.

    All that it does is tied to window numbers, so the events are the same however the windows are cut into batches.
    """

    def __init__(self, project: Project, metrics: Sequence[Metric], origin: int) -> None:
        """`origin` is the start of the first window."""
        if project.window is None:
            raise ValueError("the project's window length must be filled in")
        self._clock = clock = Clock(project.timezone, int(project.window.total_seconds()))
        self._watchlist = watchlist = Watchlist(metrics)
        self._trail = trail = Trail(clock, watchlist, origin)
        self._fleet = fleet = Fleet()
        self._normal, self._shifts = Normal(clock, watchlist), Shifts(watchlist)
        self._noise, self._rota = Noise(watchlist), Rota(clock)
        self._bursts = Bursts(clock, watchlist)
        self._scan = Scan(watchlist, fleet, self._noise)
        self._describer = describer = Describer(trail, fleet, watchlist)
        self._deviations = Deviations(trail, fleet, self._noise, self._scan, watchlist, describer)
        self._silences = Silences(trail, fleet, describer)
        self._patterns = Patterns(trail, fleet, self._noise, watchlist, describer)
        self._changeovers = Changeovers(trail, fleet)
        self._changes: deque[Change] = deque()
        self._healthy_until = (
            trail.window_at(project.reference.until.timestamp() - clock.window + 1) if project.reference else 0
        )
        self._settled_at = (
            min(self._healthy_until, clock.lesson) if self._healthy_until >= _FIRST_GUESS else clock.lesson
        )
        self._learnt_at = self._last_data = 0

    def register(self, devices: Iterable[Device]) -> None:
        for device in devices:
            self._fleet.register(device)

    def feed(self, windows: Windows, changes: Iterable[Change] = ()) -> list[Incident]:
        """Take in later windows than any before, with the changes up to their end, both in order of time."""
        for change in changes:
            self._fleet.plan(change)
            self._changeovers.note(change)
            self._changes.append(change)
        self._describer.note(windows.remarks)
        trail, events = self._trail, list[Incident]()
        numbers = (windows.times - trail.origin) // windows.seconds
        if len(numbers) and numbers[0] < trail.end:
            raise ValueError("windows must be fed in order of time")
        arrivals = self._arrivals(windows, numbers)
        while len(numbers) and trail.end <= numbers[-1]:
            if trail.end == self._learnt_at and trail.end - self._last_data > _LONGEST_GAP * self._clock.lesson:
                self._learnt_at = int(numbers[np.searchsorted(numbers, trail.end)])
                trail.roll(self._learnt_at)
                self._deviations.resume(trail.end)
            if trail.end in arrivals:
                self._admit(arrivals.pop(trail.end))
            lesson = self._next_lesson()
            start, end = trail.end, min(lesson, int(numbers[-1]) + 1, *arrivals)
            overdue, bursts = self._judge(windows.between(trail.time(start), trail.time(end)), start, end)
            events += self._decide(start, overdue, bursts)
            if end == lesson:
                events += self._learn(end)
        return events

    def snapshot(self) -> list[Incident]:
        """The open incidents as they stand now."""
        return self._describe([*self._deviations.open, *self._silences.open], self._trail.end)

    def _arrivals(self, windows: Windows, numbers: Ints) -> dict[int, list[str]]:
        arrivals: dict[int, list[str]] = {}
        for name, present in zip(windows.devices, windows.present.T, strict=True):
            if name not in self._fleet.number and present.any():
                arrivals.setdefault(int(numbers[present.argmax()]), []).append(name)
        return arrivals

    def _admit(self, names: list[str]) -> None:
        self._fleet.admit(names)
        for part in (
            self._trail,
            self._normal,
            self._shifts,
            self._noise,
            self._rota,
            self._scan,
            self._bursts,
            self._patterns,
            self._changeovers,
        ):
            part.grow(len(self._fleet))

    def _next_lesson(self) -> int:
        now = self._trail.end
        if now < self._settled_at:
            return min(_FIRST_GUESS << (now // _FIRST_GUESS).bit_length(), self._settled_at)
        return self._learnt_at + self._clock.lesson

    def _judge(self, windows: Windows, start: int, end: int) -> tuple[Ints, Mask]:
        """Per device: store a run of windows with their shifts. Returns who is overdue in each, and who bursts."""
        trail, rows = self._trail, self._trail.rows(start, end)
        trail.store(windows, self._fleet.number, start, end)
        if windows.present.any():
            self._last_data = trail.window_at(int(windows.times[windows.present.any(1)][-1]))
        stopped = self._fleet.stopped(trail.times(start, end), self._clock.window)
        trail.values[rows][stopped] = trail.reported[rows][stopped] = np.nan
        slots = trail.slots(start, end)
        trail.offsets[rows] = self._changeovers.offsets(start, end)
        settled = start >= self._settled_at
        trail.expected[rows], shifts = self._shifts.judge(
            self._normal, settled, slots, trail.offsets[rows], trail.values[rows], trail.samples[rows]
        )
        known = self._patterns.due(slots)
        trail.sick[rows] |= known
        shifts[known] = np.nan
        bursts = self._bursts.scores(start, shifts) > THRESHOLD
        shifts = self._shifts.cut_spikes(shifts, self._normal.is_sparse)
        trail.add(shifts)
        self._scan.add(start, shifts)
        return self._rota.overdue(slots, trail.reported[rows]), bursts

    def _decide(self, start: int, overdue: Ints, bursts: Mask) -> list[Incident]:
        """Per fleet: go through the judged windows, stopping wherever something happens."""
        events, now, end = list[Incident](), start, start + len(overdue)
        stride = max(_SCAN_CELLS // max(len(self._fleet) * len(self._watchlist.watched), 1), 1)
        while now < end:
            stop = min(end, now + stride, self._apply_changes(now, end))
            if now < self._healthy_until:
                now = min(stop, self._healthy_until)
                self._scan.forget(np.arange(len(self._fleet)), now)
                continue
            stop = min([stop, *(now + 1 + np.flatnonzero(bursts[now - start : stop - start].any(1))[:1]).tolist()])
            stop = self._silences.next_moment(now, overdue[now - start : self._deviations.next_moment(stop) - start])
            alarm = self._scan.first_alarm(now, stop, self._deviations.explained())
            now = alarm.window + 1 if alarm else stop
            news: list[Problem] = [*self._deviations.review(now), *self._silences.update(now, overdue[now - 1 - start])]
            events += self._describe(news, now)
            self._deviations.retire(now)
            for device in np.flatnonzero(bursts[now - 1 - start]):
                events += self._describe(filter(None, [self._deviations.take_burst(int(device), now)]), now)
            while alarm and (alarm := self._scan.first_alarm(now - 1, now, self._deviations.explained())):
                events += self._describe(filter(None, [self._deviations.take(alarm)]), now)
        return events

    def _apply_changes(self, now: int, end: int) -> int:
        """Apply the changes up to the end of window `now`, and return the window of the next one."""
        while self._changes:
            window = self._trail.window_at(self._changes[0].time.timestamp() // 1 + 1) - 1
            if window > now:
                return window
            self._fleet.apply(self._changes.popleft())
        return end

    def _learn(self, now: int) -> list[Incident]:
        trail = self._trail
        start = max(now - self._clock.lesson, 0)
        rows, slots = trail.rows(start, now), trail.slots(start, now)
        events = []
        if now <= self._settled_at:
            self._normal = Normal(self._clock, self._watchlist)
            self._normal.grow(len(self._fleet))
        else:
            for problem in self._deviations.open:
                self._deviations.quarantine(problem, now)
            events = self._patterns.learn(start, now, self._normal, mute=now > self._healthy_until)
            if now > self._healthy_until:
                for alarm in self._deviations.missed_objectives(now, self._normal.level):
                    events += self._describe(filter(None, [self._deviations.take(alarm)]), now)
            healthy = np.where(trail.sick[rows], np.nan, trail.shifts[rows] * self._normal.doubt(slots))
            self._bursts.learn(trail.shifts[rows])
            self._noise.learn(healthy, self._scan.scopes, self._scan.end_day())
        self._normal.learn(slots, trail.values[rows] - trail.offsets[rows], trail.samples[rows], trail.sick[rows])
        self._changeovers.learn(now, self._normal, ~trail.sick[rows][-1].any(1))
        if now == self._settled_at:  # Nothing has been judged yet, so the first day stands in.
            shifts = (trail.values[rows] - self._normal.expected(slots)) / self._normal.spread
            self._bursts.learn(shifts)
            self._noise.learn(shifts, self._scan.scopes, self._scan.end_day())
        if now >= self._settled_at:
            self._rota.learn(slots, trail.reported[rows])
        trail.roll(now)
        self._learnt_at = now
        return events

    def _describe(self, problems: Iterable[Problem], now: int) -> list[Incident]:
        return [self._describer.incident(problem, now, self._normal.spread) for problem in problems]
