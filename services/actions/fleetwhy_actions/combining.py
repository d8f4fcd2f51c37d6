"""History and simulation together: one chance, and a word where they disagree."""

from statistics import NormalDist

from fleetwhy_actions.projections import score_of
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.simulation import Remedy, Score, Simulated, Simulation

_NO_SAMPLES = "no labelled samples have come from these devices"
_MANUAL = "it is not among the changes to a model that can be replayed on samples"
_FIX = 0.75
"""An action counts as a fix if it wins back this share of what the objective has lost."""
_MOST_TRUST, _HALF_TRUST_SAMPLES = 0.95, 20
_LEAST_ERROR = 0.05
"""As a share of the loss: the data to come is never quite the data that was replayed."""
_DISAGREEMENT = 0.5


def with_simulation(action: Action, remedy: Remedy | None, simulated: Simulated | None, incident: Incident) -> Action:
    found = next((each for each in simulated.simulations if each.remedy == remedy), None) if simulated else None
    if remedy is None or simulated is None or found is None:
        why = simulated.obstacles.get(remedy, _NO_SAMPLES) if simulated and remedy else _NO_SAMPLES
        told = f"Not simulated: {(why if remedy else _MANUAL).rstrip('.')}."
        instruction = simulated.rollback if simulated and remedy == "previous_model" else None
        return action.model_copy(update={"not_simulated": told, "instruction": instruction})
    news: dict[str, object] = {"simulation": found, "instruction": found.instruction}
    if action.source == "catalogue" and not action.addresses:
        news["source"] = "simulation"
    if aim := _aim(found, incident):
        news |= _weighed(action, found, *aim)
    return action.model_copy(update=news)


def _aim(simulation: Simulation, incident: Incident) -> tuple[Score, float] | None:
    """The score that stands for the harm, and its healthy value. None if the samples show no harm to undo."""
    harmed = [each for each in incident.symptoms if each.worse]
    aims = [(score, each.expected) for each in harmed if (score := score_of(each.metric, simulation))]
    aims += [(score, score.healthy) for score in simulation.scores if score.healthy is not None]
    for score, healthy in aims:
        if score.gain(healthy) > (score.high - score.low) / 2:
            return score, healthy
    return None


def _weighed(action: Action, simulation: Simulation, score: Score, healthy: float) -> dict[str, object]:
    lost, before = score.gain(healthy), action.confidence or 0
    share = score.gain(score.after) / lost
    error = max((score.high - score.low) / 2 / NormalDist().inv_cdf(0.9) / lost, _LEAST_ERROR)
    chance = 1 - NormalDist(share, error).cdf(_FIX)
    trust = _MOST_TRUST * simulation.judged / (simulation.judged + _HALF_TRUST_SAMPLES)
    trust *= simulation.similarity.score if simulation.similarity else 1
    confidence = trust * chance + (1 - trust) * before
    moved = f"{score.metric} from {w.number(score.before)} to {w.number(score.after)} (healthy: {w.number(healthy)})"
    told = (
        f"On {w.count(simulation.judged, 'labelled sample')}, {simulation.target} takes {moved}.",
        f"That alone makes a fix {w.percent(chance)} likely. It weighs {w.percent(trust)}, and the "
        f"{w.percent(before)} from the causal factors weighs the rest.",
    )
    past = action.history.chance if action.history else None
    disagrees = past is not None and abs(past - chance) >= _DISAGREEMENT
    disagreement = (
        f"History and simulation disagree: past cases make a fix {w.percent(past or 0)} likely, but the replay "
        f"{w.percent(chance)}, since it takes {moved}."
    )
    return {
        "confidence": round(confidence, 3),
        "relief": round(max(confidence, trust * min(share, 1) + (1 - trust) * before), 3),
        "assumed": tuple(figure for figure in action.assumed if figure != "confidence" or trust < 1 / 2),
        "evidence": (*told, *action.evidence),
        "disagreement": disagreement if disagrees else "",
    }
