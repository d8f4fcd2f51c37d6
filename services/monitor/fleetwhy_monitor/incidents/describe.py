"""From the monitor's working state to the event that other stages read."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, filled, mean, replaced
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.course import Course
from fleetwhy_monitor.incidents.problem import Deviation, Problem, Silence
from fleetwhy_monitor.incidents.remarks import Remarks
from fleetwhy_monitor.incidents.symptoms import figure, reason, signature, symptoms
from fleetwhy_monitor.quiet import OFF_DUTY
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.base import content_id, utc
from fleetwhy_schemas.batch import Remark
from fleetwhy_schemas.incident import Incident, Onset

_SPAN = 96
_NOTABLE = 1.0
"""The least shift that makes a symptom of a metric that is not the one that paged."""
_PEER_WINDOWS, _PEERS = 6, 64
"""What the other devices do is told by this many of the latest windows, on at least this many of them."""


class Describer:
    def __init__(self, trail: Trail, fleet: Fleet, watchlist: Watchlist) -> None:
        self._trail, self._fleet, self._watchlist = trail, fleet, watchlist
        self._remarks, self.course = Remarks(), Course(trail, watchlist)

    def note(self, remarks: Iterable[Remark]) -> None:
        self._remarks.note(remarks, kept_from=self._trail.time(self._trail.first))

    def id(self, now: int, devices: Ints, kind: str) -> str:
        return content_id(kind, self._trail.time(now), *sorted(self._fleet.names_of(devices)))

    def joined_at(self, joined: Mapping[int, int]) -> dict[str, datetime]:
        """From device numbers and windows to names and times, sorted by name."""
        times = {at: utc(self._trail.time(at)) for at in set(joined.values())}
        return dict(sorted((self._fleet.names[device], times[at]) for device, at in joined.items()))

    def incident(self, problem: Problem, now: int) -> Incident:
        trail, joined = self._trail, self.joined_at(problem.joined)
        end = now if problem.end is None else problem.end
        if isinstance(problem, Deviation):
            fields, start_delay, end_delay = self._deviation(problem, end)
        else:
            assert isinstance(problem, Silence)
            back = dict(sorted((self._fleet.names[device], hours) for device, hours in problem.hours.items()))
            fields, start_delay, end_delay = {"shape": "silence", "back_after_hours": back}, 0, 0
        return Incident(
            id=problem.id,
            as_of=utc(trail.time(now)),
            opened_at=utc(trail.time(problem.opened)),
            started_at=utc(trail.time(problem.start) - start_delay),
            ended_at=None if problem.end is None else utc(trail.time(problem.end) - end_delay),
            devices=tuple(joined),
            joined_at=joined,
            shared=problem.shared,
            fleet_size=len(self._fleet),
            reason=problem.reason,
            changes=problem.changes,
            active_hours=self.active_hours(problem, end),
            **fields,
        )

    def active_hours(self, problem: Problem, end: int) -> float:
        return max(end - problem.start - self._off_duty(problem, end), 1) * self._trail.clock.window / 3600

    def count_off_duty(self, problem: Problem, until: int) -> None:
        """Before the trail lets go of windows, or a device is no longer affected."""
        if until > problem.counted:
            problem.off_duty, problem.counted = self._off_duty(problem, until), until

    def _off_duty(self, problem: Problem, end: int) -> int:
        """In how many of an incident's windows none of its devices was meant to work. `end` may precede `counted`."""
        since, until = max(problem.start, problem.counted), max(problem.start, end)
        quiet = self._trail.quiet[self._trail.rows(*sorted((since, until))), problem.affected]
        count = int(np.count_nonzero(OFF_DUTY.take(quiet).all(1)))
        return problem.off_duty + (count if since < until else -count)

    def _deviation(self, problem: Deviation, end: int) -> tuple[dict[str, Any], int, int]:
        """Its own fields, and by how many seconds its start and its end came before they showed."""
        trail, watchlist, members, finding = self._trail, self._watchlist, problem.members, problem.finding
        since, window = max(problem.start, end - _SPAN), trail.clock.window
        rows = trail.rows(since, end)
        means, lost = self._course_of(problem, since, end)
        figures = np.array([*means, mean(trail.spread.take(members, 0))])
        shifts = filled((figures[0] - figures[1]) / figures[2])
        harm = watchlist.harm(shifts)
        shown = (np.abs(shifts) >= _NOTABLE) & ((np.abs(finding.clear) >= _NOTABLE) | (harm > 0))
        lead = int(harm.argmax())
        shown[lead] |= harm[lead] > 0
        # Labels tell of the past. The start rests on all the symptoms, and the end on the objective.
        ages = {at: self._label_age(at, rows, members) for at in shown.nonzero()[0].tolist()}
        start_delay = min(ages.values(), default=0)
        end_delay = min(ages.get(lead, 0), start_delay + (end - problem.start - 1) * window)

        remarks = self._remarks.by_metric(self._fleet.names_of(members), trail.time(since), trail.time(end))
        more = {
            at: {"onset": self._onset(problem, at, age), **remarks.get(watchlist.names[at], {})}
            for at, age in ages.items()
        }
        for at in ages:
            if harm[at] > 0 and (gap := self._peers(members, end, at)) is not None:
                more[at]["peers"] = figure(figures.item(1, at) + gap)
        found = symptoms(watchlist, figures, shown, len(members), more)
        if end == problem.opened and not problem.reason:
            problem.reason = reason(found, problem.kind, end - since, len(members))
        shape = "ramp" if finding.is_ramp else "step"
        fields = {"shape": shape, "symptoms": found, "signature": signature(watchlist, finding.signature)}
        counted = np.flatnonzero(finding.harmed | (shown & (harm > 0))).tolist()
        losses = [price * lost.item(at) for at in counted if (price := watchlist.metrics[at].cost_per_hour) is not None]
        return fields | {"summed_loss": figure(sum(losses)) if losses else None}, start_delay, end_delay

    def _course_of(self, problem: Deviation, since: int, end: int) -> tuple[Floats, Floats]:
        """By metric: the means of the values and of what was expected, and the loss in units times device-hours.

        The means are of the latest windows, or of all if it has ended or those have no values.
        """
        shown = whole = self.course.sums(problem, since, end)
        if max(since, self._trail.first) > problem.start:
            whole = self.course.whole(problem, end)
            shown = np.where((shown[2] > 0) & (problem.end is None), shown, whole)
        lost = self._watchlist.harm(whole[3]).clip(0) * self._trail.clock.window / 3600
        return shown[:2] / replaced(shown[2], shown[2] == 0), lost

    def _label_age(self, metric: int, rows: slice, members: Ints) -> int:
        """In seconds, rounded to whole windows."""
        if not self._watchlist.metrics[metric].from_labels:
            return 0
        window = self._trail.clock.window
        return round(float(filled(mean(self._trail.label_delay[rows, members].ravel()))) / window) * window

    def _peers(self, members: Ints, end: int, metric: int) -> float | None:
        """How far the other devices are from their normal. The median, since some of them may be in trouble too."""
        trail, rows = self._trail, self._trail.rows(end - _PEER_WINDOWS, end)
        # Every so many will do, unless most of those have no value.
        for step in (max(len(self._fleet) // _PEERS, 1), 1):
            gaps = trail.values[rows, ::step, metric] - trail.expected[rows, ::step, metric]
            gaps[:, members[members % step == 0] // step] = np.nan
            if len(found := np.sort(gaps[gaps == gaps])) >= _PEERS:
                break
        return (found.item((len(found) - 1) // 2) + found.item(len(found) // 2)) / 2 if len(found) else None

    def _onset(self, problem: Deviation, metric: int, label_age: int) -> Onset | None:
        if metric not in problem.onsets:
            return None
        window, error = problem.onsets[metric]
        # Labels are not all of one age.
        error_minutes = round((error * self._trail.clock.window + label_age / 2) / 60, 1)
        return Onset(time=utc(self._trail.time(window) - label_age), error_minutes=error_minutes)
