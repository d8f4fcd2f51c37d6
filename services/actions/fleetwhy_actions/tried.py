"""What has been tried in vain on an incident that is still open."""

from collections import Counter

from fleetwhy_runtime.shelf import Shelf
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.typed_names import fold

_SECOND_CHANCE = 0.1


def failed_tries(diagnosis: Diagnosis, cases: Shelf[Case]) -> Counter[str]:
    """By folded action. Once the incident is over they would be hindsight."""
    incident = diagnosis.incident
    own = () if incident.ended_at else {*diagnosis.own_cases, OUTCOME_CASE + incident.id}
    attempts = (attempt for key in own if key in cases for attempt in cases[key].attempts)
    return Counter(fold(attempt.action) for attempt in attempts if attempt.outcome == "not fixed")


def after_failures(action: Action, failures: Counter[str]) -> Action:
    """What happened on the devices outweighs both history and simulation."""
    if not (times := failures[fold(action.action)]):
        return action
    chances = {"confidence": action.confidence, "relief": action.relief}
    lowered = {name: chance and round(chance * _SECOND_CHANCE**times, 3) for name, chance in chances.items()}
    told = "It has been tried on this incident, and did not fix it."
    return action.model_copy(update={**lowered, "failed_here": times, "evidence": (told, *action.evidence)})
