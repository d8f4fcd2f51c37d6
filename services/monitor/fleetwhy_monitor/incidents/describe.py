"""From the monitor's working state to the event that other stages read."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from fleetwhy_monitor.alarms.scan import AlarmKind
from fleetwhy_monitor.arrays import Floats, Ints, Mask, filled, mean
from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.groups import shared_values
from fleetwhy_monitor.incidents.problem import Deviation, Problem
from fleetwhy_monitor.incidents.remarks import Remarks
from fleetwhy_monitor.quiet import OFF_DUTY
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.base import content_id, utc
from fleetwhy_schemas.batch import Metric, Remark
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.incident import Incident, Onset, RecentChange, Symptom
from fleetwhy_schemas.wording import count, number

_SPAN = 96
_RECENT = 6
_NOTABLE = 1.0
"""The least shift that makes a symptom of a metric that is not the one that paged."""
_MOST_CHANGES = 20


class Describer:
    def __init__(self, trail: Trail, fleet: Fleet, watchlist: Watchlist) -> None:
        self._trail, self._fleet, self._watchlist = trail, fleet, watchlist
        self._remarks = Remarks()

    def note(self, remarks: Iterable[Remark]) -> None:
        self._remarks.note(remarks, kept_from=self._trail.time(self._trail.first))

    def id(self, now: int, devices: Ints, kind: str) -> str:
        return content_id(kind, self._trail.time(now), *sorted(self._fleet.names[device] for device in devices))

    def joined_at(self, joined: Mapping[int, int]) -> dict[str, datetime]:
        """From device numbers and windows to names and times, sorted by name."""
        return dict(sorted((self._fleet.names[device], utc(self._trail.time(at))) for device, at in joined.items()))

    def codes_after(self, start: int) -> Ints:
        """The groups just after a start, which is seldom exact; a rollout takes a while too."""
        return self._fleet.codes_at(self._trail.time(start + _RECENT))

    def add_context(self, problem: Problem, now: int) -> None:
        """Attributes move on and old changes are forgotten, so the context is noted as the devices join."""
        problem.shared = shared_values(
            problem.members,
            problem.with_members(self.codes_after(problem.start)),
            self._fleet,
            self._trail.time(problem.start - _RECENT),
        )
        found = {(change.component, change.new): change for change in self._recent_changes(problem, now)}
        earlier = {(change.component, change.new): change for change in problem.changes}
        if (now - problem.start) * self._trail.clock.window > 2 * DAY:
            found |= earlier
        problem.changes = tuple(sorted(found.values(), key=lambda change: change.time, reverse=True))[:_MOST_CHANGES]

    def incident(self, problem: Problem, now: int, spread: Floats) -> Incident:
        trail = self._trail
        end = now if problem.end is None else problem.end
        joined = self.joined_at(problem.joined)
        incident = Incident(
            id=problem.id,
            as_of=utc(trail.time(now)),
            opened_at=utc(trail.time(problem.opened)),
            started_at=utc(trail.time(problem.start)),
            ended_at=None if problem.end is None else utc(trail.time(problem.end)),
            devices=tuple(joined),
            joined_at=joined,
            shared=problem.shared,
            fleet_size=len(self._fleet),
            shape="silence",
            reason=problem.reason,
            changes=problem.changes,
            active_hours=max(end - problem.start - self.off_duty(problem, end), 1) * trail.clock.window / 3600,
        )
        return self._with_symptoms(incident, problem, end, spread) if isinstance(problem, Deviation) else incident

    def off_duty(self, problem: Problem, end: int) -> int:
        """In how many of an incident's windows none of its devices was meant to work."""
        quiet = self._trail.quiet[self._trail.rows(max(problem.start, problem.counted), end), problem.members]
        return problem.off_duty + int(((quiet == OFF_DUTY[0]) | (quiet == OFF_DUTY[1])).all(1).sum())

    def symptoms(self, members: Ints, observed: Floats, expected: Floats, spread: Floats, shown: Mask) -> list[Symptom]:
        """By their effect on the objectives: cost, then priority, then shift. The arrays are by metric."""
        shifts = (observed - expected) / spread
        worse = self._watchlist.harm(filled(shifts)) > 0
        order = sorted(np.flatnonzero(shown & ~np.isnan(shifts)), key=lambda at: -abs(shifts[at]))
        metrics = self._watchlist.metrics
        found = [
            (
                _symptom(metrics[at], observed[at], expected[at], spread[at], bool(worse[at]), len(members)),
                metrics[at].priority,
            )
            for at in order
        ]
        found.sort(key=lambda pair: (not pair[0].worse, -(pair[0].cost_per_hour or 0), pair[1] or math.inf))
        return [symptom for symptom, _ in found]

    def signature(self, shifts: Floats) -> dict[str, float]:
        named = zip(self._watchlist.metrics, shifts.tolist(), strict=True)
        return {metric.name: round(shift, 2) for metric, shift in named if shift == shift}

    def _with_symptoms(self, incident: Incident, problem: Deviation, end: int, spread: Floats) -> Incident:
        trail, members, finding = self._trail, problem.members, problem.finding
        since = max(problem.start, end - _SPAN)
        rows = trail.rows(since, end)
        values, expected = trail.values[rows, members], trail.expected[rows, members]
        observed, expected = mean(values + 0 * expected, (0, 1)), mean(expected + 0 * values, (0, 1))
        spread = mean(spread[members])
        shifts = filled((observed - expected) / spread)
        harm = self._watchlist.harm(shifts)
        shown = (np.abs(shifts) >= _NOTABLE) & ((np.abs(finding.clear) >= _NOTABLE) | (harm > 0))
        shown[harm.argmax()] |= harm.max() > 0
        symptoms = self.symptoms(members, observed, expected, spread, shown)
        symptoms = [self._with_peers(each, members, end) if each.worse else each for each in symptoms]
        symptoms = self._remarks.added_to(symptoms, incident.devices, trail.time(since), trail.time(end))
        lead = next((symptom for symptom in symptoms if symptom.worse), None)
        if end == problem.opened and not problem.reason:
            problem.reason = _reason(lead, problem.kind, end - since, len(members))
        # Labels tell of the past. The start rests on all the symptoms, and the end on the objective.
        late = [self._watchlist.metrics[at].from_labels for at in np.flatnonzero(shown)]
        window = trail.clock.window
        age = round(float(filled(mean(trail.label_delay[rows, members], (0, 1)))) / window) * window
        delay = age if late and all(late) else 0
        lead_delay = age if self._watchlist.metrics[int(harm.argmax())].from_labels else 0
        lead_delay = min(lead_delay, delay + (end - problem.start - 1) * window)
        onsets = self._onsets(problem, age)
        return incident.model_copy(
            update={
                "started_at": incident.started_at - timedelta(seconds=delay),
                "ended_at": incident.ended_at and incident.ended_at - timedelta(seconds=lead_delay),
                "shape": "ramp" if finding.is_ramp else "step",
                "reason": problem.reason,
                "symptoms": tuple(each.model_copy(update={"onset": onsets.get(each.metric)}) for each in symptoms),
                "signature": self.signature(finding.signature),
            }
        )

    def _with_peers(self, symptom: Symptom, members: Ints, end: int) -> Symptom:
        """The median, since some of the others may be in trouble too."""
        rows, at = self._trail.rows(end - _RECENT, end), [m.name for m in self._watchlist.metrics].index(symptom.metric)
        others = np.delete(self._trail.values[rows, :, at] - self._trail.expected[rows, :, at], members, axis=1)
        if not len(gaps := others[~np.isnan(others)]):
            return symptom
        return symptom.model_copy(update={"peers": _figure(symptom.expected + float(np.median(gaps)))})

    def _onsets(self, problem: Deviation, label_age: int) -> dict[str, Onset]:
        trail, metrics = self._trail, self._watchlist.metrics
        return {
            metrics[at].name: Onset(
                time=utc(trail.time(window) - label_age * metrics[at].from_labels),
                # Labels are not all of one age.
                error_minutes=round((error * trail.clock.window + label_age * metrics[at].from_labels / 2) / 60, 1),
            )
            for at, (window, error) in problem.onsets.items()
        }

    def _recent_changes(self, problem: Problem, now: int) -> list[RecentChange]:
        """What reached a member between a day before the start and the moment at which it was counted in."""
        trail = self._trail
        earliest = utc(trail.time(problem.start) - max(DAY, 4 * trail.clock.window))
        joined = self.joined_at(problem.joined)
        hit: dict[tuple[str, str], list[Change]] = defaultdict(list)
        spared: dict[tuple[str, str], set[str]] = defaultdict(set)
        for change in self._fleet.changes:
            if change.time >= earliest:
                if change.device not in joined:
                    spared[change.component, change.new].add(change.device)
                elif change.time < joined[change.device]:
                    hit[change.component, change.new].append(change)
        return [
            RecentChange(
                **changes[0].model_dump(include={"time", "domain", "component", "old", "new"}),
                devices=tuple(sorted({change.device for change in changes})),
                healthy_devices=len(spared[key]),
            )
            for key, changes in hit.items()
        ]


def _symptom(metric: Metric, observed: float, expected: float, spread: float, worse: bool, devices: int) -> Symptom:
    price = metric.cost_per_hour if worse else None
    against: Literal["normal", "objective", "floor", "limit"] = "normal"
    if metric.bound is not None and math.isclose(expected, metric.bound, rel_tol=1e-4):
        expected, against = metric.bound, "objective"
        if metric.objective is None:
            against = "floor" if metric.pages_when == "lower" else "limit"
    return Symptom(
        against=against,
        metric=metric.name,
        domain=metric.domain,
        observed=_figure(observed),
        expected=_figure(expected),
        low=_figure(expected - 2 * spread),
        high=_figure(expected + 2 * spread),
        shift=round(float((observed - expected) / spread), 2),
        worse=worse,
        objective=metric.objective,
        cost_per_hour=None if price is None else _figure(price * abs(observed - expected) * devices),
    )


def _figure(value: float) -> float:
    return float(f"{value:.6g}")


_WHY: dict[AlarmKind, str] = {
    "clear": "Noise does not reach that far.",
    "faint": "That alone could be noise, but other metrics took a clear step with it.",
    "burst": "Several metrics moved at once, far beyond their usual peaks.",
    "record": "One metric has stayed far beyond anything in its last two weeks.",
    "objective": "It has stayed beyond the objective.",
}


def _reason(lead: Symptom | None, kind: AlarmKind, windows: int, devices: int) -> str:
    if lead is None:
        return _WHY[kind]
    span = f"{count(windows, 'window')} on {count(devices, 'device')}"
    against = f"its normal is {number(lead.expected)} ({number(lead.low)} to {number(lead.high)})"
    if lead.against != "normal":
        against = f"its {lead.against} is {number(lead.expected)}"
    return f"{lead.metric} averaged {number(lead.observed)} over {span}, where {against}. {_WHY[kind]}"
