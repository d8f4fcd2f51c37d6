"""Predicted against actual, and the case that the next ranking learns from."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Literal

from fleetwhy_schemas.diagnosis import UNKNOWN
from fleetwhy_schemas.fleet import OUTCOME_CASE, Attempt, Case
from fleetwhy_schemas.plan import Action, tidy
from fleetwhy_schemas.report import ExplainedIncident
from fleetwhy_schemas.rollout import Figure, Rollout

_EFFORT = ("cost", "repair_minutes", "downtime_minutes")
_DEVICE_BYTES, _MOST_ATTEMPTS = 40_000, 20
"""A case is one event."""


def predicted(action: Action) -> tuple[Figure, ...]:
    efforts = [
        Figure(name=name, predicted=span.expected, low=span.low, high=span.high) if span else Figure(name=name)
        for name, span in ((name, getattr(action, name)) for name in _EFFORT)
    ]
    projected = action.projection.objectives if action.projection else ()
    objectives = [Figure(name=each.metric, predicted=each.value) for each in projected]
    return Figure(name="fixed", predicted=action.confidence), *efforts, *objectives


def concluded(rollout: Rollout, incident: ExplainedIncident) -> Rollout:
    """A closed rollout with its actual figures. Only a repair that was really tried makes a case."""
    if not rollout.changes:
        return rollout
    outcome, work, size = _outcome(rollout, incident), rollout.work, len(rollout.devices)
    actual: dict[str, float | None] = {"fixed": None if outcome is None else float(outcome == "fixed")}
    if work:
        actual |= work.model_dump(include=set(_EFFORT)) | {"cost": work.cost and work.cost * size}
    else:
        in_place = [step.time - rollout.steps[0].time for step in rollout.steps if step.state == "verifying"]
        actual |= {
            "downtime_minutes": 0,
            "repair_minutes": tidy(in_place[0] / timedelta(minutes=1)) if in_place else None,
        }
    known, after = rollout.figures or predicted(rollout.action), {each.metric: each.after for each in rollout.effects}
    own = [each.model_copy(update={"actual": actual.get(each.name)}) for each in known[: 1 + len(_EFFORT)]]
    projected = {each.name: each.predicted for each in known[len(own) :]}
    objectives = [
        Figure(name=name, predicted=projected.get(name), actual=after.get(name)) for name in projected | after
    ]
    case = None if rollout.is_immediate or incident.false_alarm else OUTCOME_CASE + rollout.incident
    return rollout.model_copy(update={"figures": (*own, *objectives), "case": case})


def _outcome(rollout: Rollout, incident: ExplainedIncident) -> Literal["fixed", "not fixed"] | None:
    """None where the action had no fair chance."""
    if rollout.state == "fixed":
        return "fixed"
    verdicts = [each.verdict for each in rollout.effects]
    is_everywhere = set(incident.devices) <= set(rollout.having("changed"))
    is_useless = "worse" in verdicts or verdicts[:1] == ["same"]
    return "not fixed" if is_useless or (rollout.state == "not_fixed" and is_everywhere) else None


def case_of(incident: ExplainedIncident, rollouts: Sequence[Rollout], judged_until: datetime) -> Case:
    """One for all the repairs that were tried on an incident. Until one has worked, it names no cause of its own."""
    tried = [each for each in rollouts if each.case]
    addressed = {cause for each in tried if each.state == "fixed" for cause in each.action.addresses}
    sizes = accumulate(len(name.encode()) + 3 for name in incident.devices)
    return Case(
        id=tried[0].case or "",
        start=max(incident.occurrences, default=incident.started_at),
        end=incident.ended_at or judged_until,
        devices=tuple(name for name, size in zip(incident.devices, sizes, strict=True) if size <= _DEVICE_BYTES),
        cause=incident.closed_as or _cause(incident, addressed),
        attempts=tuple(map(_attempt, tried[-_MOST_ATTEMPTS:])),
    )


def _cause(incident: ExplainedIncident, addressed: set[str]) -> str:
    causes = (each.as_cause(incident) for each in incident.causal_factors if each.cause in addressed - {UNKNOWN})
    return next(causes, "")


def _attempt(rollout: Rollout) -> Attempt:
    fixed, cost, repair, downtime, *_ = (each.actual for each in rollout.figures)
    return Attempt(
        action=rollout.action.action,
        outcome=None if fixed is None else "fixed" if fixed else "not fixed",
        cost=cost and cost / len(rollout.devices),
        repair_minutes=repair,
        downtime_minutes=downtime,
        note="; ".join(each.compared for each in rollout.figures if each.compared)[:500],
    )
