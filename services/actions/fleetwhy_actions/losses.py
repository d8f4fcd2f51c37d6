"""What an incident costs while it is left alone."""

from datetime import timedelta
from typing import Any

from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.expected_loss import repriced
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Action, NoAction, Plan, tidy
from fleetwhy_schemas.project import Project

_HORIZON = timedelta(days=7)
_ASSUMED_WAIT = 6.0
"""The hours between one try and the next, until cases show them."""
_STALE = 1.5
"""The losses are worked out again once the incident costs this many times more, or less."""


def doing_nothing(incident: Incident, project: Project, usual_wait: float | None) -> NoAction:
    # A pattern harms only while it occurs.
    elapsed = max(incident.as_of - incident.started_at, _HORIZON)
    hours = incident.active_hours * (_HORIZON / elapsed) if incident.recurrence else _HORIZON / timedelta(hours=1)
    return NoAction(
        **_so_far(incident, project),
        ranked_per_hour=cost_per_hour(incident, project),
        horizon_hours=tidy(hours),
        retry_hours=tidy(usual_wait or _ASSUMED_WAIT),
        is_retry_assumed=not usual_wait,
        is_downtime=incident.shape == "silence",
        currency=project.currency,
    )


def ranked_by(actions: tuple[Action, ...], stakes: NoAction) -> str:
    if any(action.confidence is None for action in actions):
        return "Ranked by the chance of a fix or, where no outcome is on record, by how often each was tried."
    if all(action.expected_loss is None for action in actions):
        return "Ranked by the chance of a fix over all causal factors, since the incident has no price."
    wait = w.duration(timedelta(hours=stakes.retry_hours or 0))
    basis = "which is an assumption" if stakes.is_retry_assumed else "as in past cases"
    return (
        "Ranked by expected loss: what a try costs, plus the chance that it fails times the cost of further tries, "
        f"each after {wait} more of the incident, {basis}."
    )


def revised(plan: Plan, diagnosis: Diagnosis, project: Project) -> Plan:
    """With later figures. The actions stand while the cost stays near what it was, so that readers can rely on them."""
    stakes = plan.no_action.model_copy(update=_so_far(diagnosis.incident, project))
    then, now = stakes.ranked_per_hour, stakes.cost_per_hour
    if now and not (then and 1 / _STALE <= now / then <= _STALE):
        plan = at_price(plan, stakes.model_copy(update={"ranked_per_hour": float(f"{now:.1g}")}), project)
        stakes = plan.no_action
    return plan.model_copy(update={"diagnosis": diagnosis, "no_action": stakes})


def at_price(plan: Plan, stakes: NoAction, project: Project) -> Plan:
    actions, stakes = repriced(plan.actions, stakes, project.downtime_cost_per_hour)
    # An incident may get its price only now.
    method = plan.method.replace(ranked_by(plan.actions, plan.no_action), ranked_by(actions, stakes), 1)
    return plan.model_copy(update={"actions": actions, "no_action": stakes, "method": method})


def _so_far(incident: Incident, project: Project) -> dict[str, Any]:
    rate, hours = cost_per_hour(incident, project), incident.device_hours / incident.affected
    so_far = incident.summed_loss if rate is None or incident.summed_loss is not None else rate * hours
    return {"cost_per_hour": rate, "cost_so_far": so_far, "hours_so_far": hours, "devices": incident.affected}
