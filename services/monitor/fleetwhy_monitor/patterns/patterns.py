"""Deviations that come back at the same plant time, daily or weekly."""

from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from fleetwhy_monitor.arrays import ALL, Floats, Ints, filled, gaps, mean
from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.describe import Describer
from fleetwhy_monitor.incidents.groups import shared_values
from fleetwhy_monitor.incidents.symptoms import signature, symptoms
from fleetwhy_monitor.normal.lesson import Lesson
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.normal.normal import Normal
from fleetwhy_monitor.normal.spikes import LARGEST
from fleetwhy_monitor.patterns.calendar import Calendar
from fleetwhy_monitor.patterns.fitting import Fitter
from fleetwhy_monitor.patterns.schedule import Schedule
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import WEEKDAYS, Incident, Recurrence, Symptom

_MISSES_TO_END = 3
_LEEWAY = 8
_OCCURRENCES_KEPT = 60


@dataclass(eq=False)
class Pattern:
    id: str
    opened: int
    schedule: Schedule
    first_day: int
    count: int = 0
    days: list[int] = field(default_factory=list)
    """Those on which it occurred."""
    joined: dict[int, int] = field(default_factory=dict)
    shared: dict[str, str] = field(default_factory=dict)
    shifts: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    symptoms: tuple[Symptom, ...] = ()


class Patterns:
    """A pattern is reported once. From then on its occurrences neither page nor enter the normal, until it stops."""

    def __init__(
        self, trail: Trail, lesson: Lesson, fleet: Fleet, noise: Noise, watchlist: Watchlist, describer: Describer
    ) -> None:
        self._lesson = lesson
        self._trail, self._fleet, self._watchlist, self._describer = trail, fleet, watchlist, describer
        self._calendar = Calendar(trail.clock, watchlist)
        self._fitter = Fitter(self._calendar, trail.clock, noise, watchlist)
        self._live: list[Pattern] = []

    def grow(self, devices: int) -> None:
        self._calendar.grow(devices)

    def due(self, slots: Ints) -> Floats:
        """By window, device and metric: the largest shift that a known pattern accounts for, or 0."""
        due = np.zeros((len(slots), len(self._fleet), len(self._watchlist)), np.float32)
        for pattern in self._live:
            during = pattern.schedule.covers(slots, self._trail.clock.slots_a_day, margin=1).nonzero()[0]
            if len(during):
                sizes = np.abs(filled(pattern.shifts))
                moved = sizes > 1
                moved[self._watchlist.watched[pattern.schedule.channel]] = True
                due[np.ix_(during, pattern.schedule.devices, np.flatnonzero(moved))] = 2 * sizes[moved] + _LEEWAY
        return due

    def remember(self, start: int, now: int, normal: Normal) -> None:
        trail, watchlist = self._trail, self._watchlist
        rows, slots = trail.rows(start, now), trail.slots(start, now)
        samples = normal.weights(trail.samples_of(rows))
        weights = dict(zip(watchlist.sampled.tolist(), np.moveaxis(samples, 2, 0), strict=True))
        shifts = gaps(len(slots), len(watchlist.watched), len(self._fleet))
        for channel, metric in enumerate(watchlist.watched.tolist()):
            moves = trail.values[rows, :, metric] - trail.expected[rows, :, metric]
            if watchlist.sign[
                metric
            ]:  # A dip that a device has always had is in its own profile, but not in its peers'.
                moves += normal.profiles.own(slots, ALL, slice(metric, metric + 1))[..., 0]
            else:  # It is only worth a pattern where it would otherwise keep paging.
                moves *= trail.sick[rows, :, metric]
            shifts[:, channel] = moves * weights.get(metric, 1) / normal.spread[:, metric]
        self._calendar.add(slots, shifts)

    def review(self, now: int, normal: Normal) -> list[Incident]:
        news = [self._follow(pattern, now, normal) for pattern in list(self._live)]
        for seed in self._calendar.seeds():
            if not self._is_known(seed) and (schedule := self._fitter.fit(seed)) and not self._is_known(schedule):
                key = self._describer.id(now, schedule.devices, f"pattern {len(self._live)}")
                self._live.append(Pattern(key, now, schedule, schedule.days[0]))
                news.append(self._update(self._live[-1], schedule, now, normal))
        return [incident for incident in news if incident]

    def _is_known(self, schedule: Schedule, among: int | None = None) -> bool:
        """Whether most of its devices have a pattern at that hour, `among` the oldest so many."""
        slots_a_day = self._trail.clock.slots_a_day
        middle = np.array([schedule.days[-1] * slots_a_day + schedule.start + schedule.length // 2])
        return any(
            np.isin(schedule.devices, pattern.schedule.devices).mean() > 0.5
            and replace(pattern.schedule, weekdays=tuple(range(7))).covers(middle, slots_a_day, margin=1).any()
            for pattern in self._live[:among]
        )

    def _follow(self, pattern: Pattern, now: int, normal: Normal) -> Incident | None:
        misses, may_have_come = self._fitter.since(pattern.schedule)
        if misses >= _MISSES_TO_END:
            self._live.remove(pattern)
            return self._incident(pattern, now, ended=True)
        if self._is_known(pattern.schedule, among=self._live.index(pattern)):
            self._live.remove(pattern)
            folded = {"recurrence": None, "shape": "step", "reason": "It turned out to be part of an earlier pattern."}
            return self._incident(pattern, now, ended=True).model_copy(update=folded)
        schedule = self._fitter.fit(pattern.schedule) if may_have_come else None
        if schedule and schedule.days[-1] > pattern.days[-1]:
            return self._update(pattern, schedule, now, normal)
        return None

    def _update(self, pattern: Pattern, schedule: Schedule, now: int, normal: Normal) -> Incident:
        new = [day for day in schedule.days if not pattern.days or day > pattern.days[-1]]
        pattern.schedule, pattern.count = schedule, pattern.count + len(new)
        pattern.days = [*pattern.days, *new][-_OCCURRENCES_KEPT:]
        members, trail = schedule.devices, self._trail
        pattern.joined = {device: pattern.joined.get(device, now) for device in members.tolist()}
        pattern.shared = (
            shared_values(members, self._fleet.codes, self._fleet, trail.time(now)) if len(members) > 1 else {}
        )

        blocks = self._lesson.read(-1, now, self._watchlist.whole, members)
        during = np.flatnonzero(schedule.covers(blocks.slots, trail.clock.slots_a_day))
        product, slots = filled(mean(trail.offsets[:, members])), blocks.slots[during]
        values = blocks.values[during].astype(np.float64) + product
        observed, spread = mean(values, (0, 1)), mean(normal.spread[members])
        like_peers = self._watchlist.held(normal.expected(slots, members) + product) - normal.profiles.own(
            slots, members
        )
        expected = mean(like_peers + 0 * values, (0, 1))
        channel = self._watchlist.watched[schedule.channel]
        expected[channel] = filled(expected, mean(normal.level[members]))[channel]
        observed[channel] = filled(observed, expected + schedule.sign * schedule.size * spread)[channel]
        pattern.shifts = (observed - expected) / spread
        shown = np.abs(filled(pattern.shifts)) > 1 + 3 / np.sqrt(max(len(during), 1) * len(members))
        shown[channel] = True
        pattern.symptoms = symptoms(self._watchlist, np.array([observed, expected, spread]), shown, len(members))
        return self._incident(pattern, now, ended=False)

    def _incident(self, pattern: Pattern, now: int, ended: bool) -> Incident:
        trail, clock, schedule = self._trail, self._trail.clock, pattern.schedule
        starts = [day * clock.slots_a_day + schedule.start for day in (pattern.first_day, *pattern.days)]
        today = int(trail.slots(now, now + 1)[0])
        slots = (
            day * clock.slots_a_day + schedule.start
            for day in count(today // clock.slots_a_day)
            if day % 7 in schedule.weekdays
        )
        upcoming = next(slot for slot in slots if slot >= today)
        joined = self._describer.joined_at(pattern.joined)
        metric = self._watchlist.metrics[self._watchlist.watched[schedule.channel]].name
        times = {"from": clock.label(schedule.start), "to": clock.label(schedule.start + schedule.length)}
        return Incident(
            id=pattern.id,
            as_of=utc(trail.time(now)),
            opened_at=utc(trail.time(pattern.opened)),
            started_at=utc(clock.time_of(starts[0])),
            ended_at=utc(clock.time_of(starts[-1] + schedule.length)) if ended else None,
            devices=tuple(joined),
            joined_at=joined,
            shared=pattern.shared,
            fleet_size=len(self._fleet),
            shape="pattern",
            reason=f"{metric} has deviated {pattern.count} times at the same plant time.",
            symptoms=pattern.symptoms,
            signature=signature(self._watchlist, pattern.shifts.clip(-LARGEST, LARGEST)),
            recurrence=Recurrence.model_validate({"weekdays": [WEEKDAYS[day] for day in schedule.weekdays], **times}),
            occurrences=tuple(utc(clock.time_of(start)) for start in starts[1:]),
            next_occurrence=None if ended else utc(clock.time_of(upcoming)),
            active_hours=pattern.count * schedule.length * DAY / clock.slots_a_day / 3600,
        )
