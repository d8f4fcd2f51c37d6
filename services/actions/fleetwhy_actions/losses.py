"""What an incident costs while it is left alone."""

from datetime import timedelta

from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import NoAction, Plan, repriced, tidy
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
        devices=len(incident.devices),
        is_downtime=incident.shape == "silence",
        currency=project.currency,
    )


def revised(plan: Plan, diagnosis: Diagnosis, project: Project) -> Plan:
    """With later figures. The actions stand while the cost stays near what it was, so that readers can rely on them."""
    actions, stakes = plan.actions, plan.no_action.model_copy(update=_so_far(diagnosis.incident, project))
    then, now = stakes.ranked_per_hour, stakes.cost_per_hour
    if now and not (then and 1 / _STALE <= now / then <= _STALE):
        rough = stakes.model_copy(update={"ranked_per_hour": float(f"{now:.1g}")})
        actions, stakes = repriced(actions, rough, project.downtime_cost_per_hour)
    return plan.model_copy(update={"diagnosis": diagnosis, "actions": actions, "no_action": stakes})


def _so_far(incident: Incident, project: Project) -> dict[str, float | None]:
    rate, hours = cost_per_hour(incident, project), incident.active_hours
    return {"cost_per_hour": rate, "cost_so_far": None if rate is None else rate * hours, "hours_so_far": hours}
