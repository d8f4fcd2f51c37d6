"""An option as the action that a plan lists: history first, and the catalogue where history is silent."""

from typing import Any

from fleetwhy_actions.figures import assumed_range
from fleetwhy_actions.history import history_of
from fleetwhy_actions.options import Option
from fleetwhy_actions.record import Record
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Action, Figure, Range
from fleetwhy_schemas.project import ActionSettings
from fleetwhy_schemas.typed_names import fold

_NO_ENTRY = ActionSettings()
_WORTH_TELLING = 0.1
"""The least share of a repair's chance that a causal factor must give, to be named."""


def repair(option: Option, diagnosis: Diagnosis, record: Record) -> Action:
    parts, chance, entry = option.on_record | option.assumed, option.chance, option.entry or _NO_ENTRY
    told = [each for each in diagnosis.causal_factors if parts.get(each.cause, 0) > _WORTH_TELLING * chance]
    told.sort(key=lambda each: -parts[each.cause])
    history, evidence = history_of(option, told, record)
    guesses = [_guess(factor, option.assumed[factor.cause]) for factor in told if factor.cause in option.assumed]
    has_chance = bool(guesses) or history is None or history.chance is not None
    figures, assumed = figures_of(option.name, entry, len(diagnosis.incident.devices), record)
    hit = (component for factor in told for component in factor.components[:1])
    return Action(
        action=option.name,
        confidence=round(chance, 3) if has_chance else None,
        relief=round(chance, 3) if has_chance else None,
        source="cases" if history else "change" if option.is_undoing else "catalogue",
        description=entry.description,
        assumed=("confidence", *assumed) if guesses else assumed,
        addresses=tuple(factor.cause for factor in told),
        symptoms=harmed(diagnosis.incident),
        components=entry.components or tuple(dict.fromkeys(hit)),
        reversible=option.is_undoing or entry.reversible,
        evidence=(*evidence, *guesses),
        cases=tuple(dict.fromkeys(each.case for each in history.tries)) if history else (),
        history=history,
        **figures,
    )


def harmed(incident: Incident) -> tuple[str, ...]:
    return tuple(symptom.metric for symptom in incident.symptoms if symptom.worse)


def figures_of(
    name: str, entry: ActionSettings, devices: int, record: Record
) -> tuple[dict[str, Any], tuple[Figure, ...]]:
    """Cost and times, and which of them are assumed."""
    is_priced = entry.cost is not None or entry.cost_once is not None
    cost = (entry.cost or 0) * devices + (entry.cost_once or 0) if is_priced else None
    action = fold(name)
    sources: dict[Figure, tuple[Range | None, float | None]] = {
        "cost": (record.cost.predict(action, devices), cost),
        "downtime_minutes": (record.downtime.predict(action), entry.downtime_minutes),
        "repair_minutes": (record.repair.predict(action), entry.repair_minutes),
    }
    assumed = {key: assumed_range(guess) for key, (seen, guess) in sources.items() if not seen and guess is not None}
    return {key: seen or assumed.get(key) for key, (seen, _) in sources.items()}, tuple(assumed)


def _guess(factor: CausalFactor, part: float) -> str:
    chance = w.percent(part / factor.confidence if factor.confidence else 0)
    cause = "an unknown cause" if factor.source == "unknown" else f"“{factor.cause}”"
    return (
        f"It is assumed to fix {cause} ({w.percent(factor.confidence)} likely) {chance} of the time; no case shows it."
    )
