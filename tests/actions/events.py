"""Cases and diagnoses built by hand."""

from fleetwhy_actions import Actions
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.fleet import Attempt
from tests.rootcause.events import DARK, PROJECT, case, incident

PRICED = PROJECT.model_copy(update={"downtime_cost_per_hour": 600, "currency": "EUR"})


def fixed(action, **figures):
    return Attempt(action=action, outcome="fixed", **figures)


def failed(action, **figures):
    return Attempt(action=action, outcome="not fixed", **figures)


def cases(cause, *attempts, first=0):
    """One case for each attempt, or tuple of them."""
    return [case(first + n, cause, *(each if isinstance(each, tuple) else [each])) for n, each in enumerate(attempts)]


def diagnosis(chances, *, per_hour=None, shifts=DARK, day=900, source="cases", own=(), kind=None, **fields):
    event = incident(day, shifts, **fields)
    symptoms = [s.model_copy(update={"cost_per_hour": per_hour if s.worse else None}) for s in event.symptoms]
    factors = [
        CausalFactor(cause=cause, confidence=chance, source=source, kind=kind) for cause, chance in chances.items()
    ]
    factors.append(CausalFactor(cause="unknown", confidence=1 - sum(chances.values()), source="unknown"))
    event = event.model_copy(update={"symptoms": tuple(symptoms)})
    return Diagnosis(incident=event, causal_factors=factors, method="By hand.", own_cases=own)


def plan(*events, project=PROJECT):
    return Actions(project).feed(events)[-1]


def names(result):
    return [action.action for action in result.actions]
