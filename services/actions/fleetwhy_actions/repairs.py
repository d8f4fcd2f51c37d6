"""The repairs that could answer a diagnosis, each with its chance."""

from itertools import islice

from fleetwhy_actions.record import Record, Tally
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import CausalFactor, Diagnosis
from fleetwhy_schemas.names import fold
from fleetwhy_schemas.plan import Action

_MOST_REPAIRS, _MOST_CASES = 5, 5
_WORTH_LISTING = 0.04
_WORTH_TELLING = 0.1
"""The least share of a repair's chance that a causal factor must give, to be named."""
_WORTH_UNDOING = 0.2


def from_cases(diagnosis: Diagnosis, record: Record) -> list[Action]:
    """Likeliest first."""
    factors = [(fold(factor.cause), factor) for factor in diagnosis.causal_factors if factor.source == "cases"]
    elsewhere = record.elsewhere()
    parts: dict[str, dict[str, float]] = {action: {} for action in islice(elsewhere, _MOST_REPAIRS)}
    untried: dict[str, float] = {}
    for cause, factor in factors:
        for action in record.tallies[cause]:
            parts.setdefault(action, {})[cause] = factor.confidence * record.chance(cause, action)
            untried[action] = untried.get(action, 1) - factor.confidence
    chances = {a: sum(own.values()) + untried.get(a, 1) * elsewhere.get(a, 0) for a, own in parts.items()}
    best = sorted((a for a in chances if chances[a] >= _WORTH_LISTING), key=lambda action: -chances[action])
    repairs = []
    for action in best[:_MOST_REPAIRS]:
        told = [(c, factor) for c, factor in factors if parts[action].get(c, 0) >= _WORTH_TELLING * chances[action]]
        told.sort(key=lambda pair: -parts[action][pair[0]])
        tallies = [(factor, record.tallies[cause][action]) for cause, factor in told]
        repairs.append(_repair(action, chances[action], tallies, record, len(diagnosis.incident.devices)))
    return repairs


def _repair(action: str, chance: float, tallies: list[tuple[CausalFactor, Tally]], record: Record, n: int) -> Action:
    evidence = [_outcomes(factor, tally) for factor, tally in tallies]
    behind = [tally for _, tally in tallies]
    if not tallies:
        behind = [own[action] for own in record.tallies.values() if action in own]
        fixed, failed = sum(tally.fixed for tally in behind), sum(tally.failed for tally in behind)
        evidence = [f"A general remedy: it fixed {fixed:,} of {_tries(fixed + failed)} on {len(behind):,} causes."]
    cases = (case for tally in behind for case in islice(reversed(tally.cases), _MOST_CASES))
    return Action(
        action=record.spellings.usual(action),
        confidence=round(chance, 3) if any(tally.fixed + tally.failed for tally in behind) else None,
        cost=record.cost.predict(action, n),
        downtime_minutes=record.downtime.predict(action),
        repair_minutes=record.repair.predict(action),
        addresses=tuple(factor.cause for factor, _ in tallies),
        evidence=tuple(evidence),
        cases=tuple(islice(cases, _MOST_CASES)),
    )


def _outcomes(factor: CausalFactor, tally: Tally) -> str:
    cause = f"“{factor.cause}” ({w.percent(factor.confidence)} likely)"
    if not tally.fixed + tally.failed:
        return f"It was tried on {cause} in {w.count(len(tally.cases), 'case')}, with no outcome on record."
    return f"It fixed {cause} in {tally.fixed:,} of {_tries(tally.fixed + tally.failed)}."


def _tries(n: int) -> str:
    return "1 try" if n == 1 else f"{n:,} tries"


def with_undoing(repairs: list[Action], diagnosis: Diagnosis) -> list[Action]:
    """Adds the undoing of each suspect change, ahead of the repairs that are less likely than the change is guilty."""
    ranked = [(repair.confidence or 0, repair) for repair in repairs]
    for factor in diagnosis.causal_factors:
        if factor.source == "change" and factor.confidence >= _WORTH_UNDOING:
            why = f"The change is {w.percent(factor.confidence)} likely to be the cause. No case prices undoing it."
            undo = Action(action=f"undo {factor.cause}", confidence=None, addresses=(factor.cause,), evidence=(why,))
            place = next((i for i, (chance, _) in enumerate(ranked) if chance < factor.confidence), len(ranked))
            ranked.insert(place, (factor.confidence, undo))
    return [action for _, action in ranked]
