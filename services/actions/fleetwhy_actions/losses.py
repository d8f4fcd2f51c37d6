"""What an incident costs, left alone and under each repair."""

from fleetwhy_actions.figures import tidy
from fleetwhy_runtime.prices import cost_per_hour
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Action, NoAction
from fleetwhy_schemas.project import Project

_LEAST_LATER_CHANCE = 0.5
"""After a failed try people know more, so later tries are taken to work at least this often."""


def doing_nothing(incident: Incident, project: Project) -> NoAction:
    rate = cost_per_hour(incident, project)
    return NoAction() if rate is None else NoAction(cost_per_hour=rate, cost_so_far=rate * incident.active_hours)


def by_expected_loss(
    repairs: list[Action], incident: Incident, project: Project, usual_hours: float | None
) -> list[Action] | None:
    """Smallest loss first, from likeliest first. None unless all can be priced: a gap would look like a bargain.

    A repair that fails lets the incident run for `usual_hours` more, and then the likeliest one is paid for, and so
    on until one works.
    """
    rate = doing_nothing(incident, project).cost_per_hour
    if not repairs or not rate or usual_hours is None:
        return None
    outlays = [outlay for repair in repairs if (outlay := _outlay(repair, incident, project, rate)) is not None]
    chances = [repair.confidence for repair in repairs if repair.confidence is not None]
    if not len(outlays) == len(chances) == len(repairs):
        return None
    failure = (rate * usual_hours + outlays[0]) / max(chances[0], _LEAST_LATER_CHANCE)
    unit = f" {project.currency}" if project.currency else ""
    priced = []
    for repair, outlay, chance in zip(repairs, outlays, chances, strict=True):
        loss = outlay + (1 - chance) * failure
        arithmetic = (
            f"Expected loss {w.amount(loss)}{unit}: {w.amount(outlay)} to try it, lost production included, "
            f"plus {w.amount(failure)} if it fails ({w.percent(1 - chance)} likely)."
        )
        update = {"expected_loss": tidy(loss), "evidence": (*repair.evidence, arithmetic)}
        priced.append((loss, repair.model_copy(update=update)))
    return [repair for _, repair in sorted(priced, key=lambda pair: pair[0])]


def _outlay(repair: Action, incident: Incident, project: Project, rate: float) -> float | None:
    """Its cost, its downtime, and the incident's own cost during the rest of the repair."""
    price = project.downtime_cost_per_hour
    if repair.cost is None or (price and repair.downtime_minutes is None):
        return None
    stopped = repair.downtime_minutes.expected / 60 if repair.downtime_minutes and price else 0
    running = max(repair.repair_minutes.expected / 60 - stopped, 0) if repair.repair_minutes else 0
    return repair.cost.expected + stopped * (price or 0) * len(incident.devices) + running * rate
