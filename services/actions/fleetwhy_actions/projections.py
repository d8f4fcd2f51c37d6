"""Where the objectives will be after a repair, and what that rests on."""

from fleetwhy_schemas import wording as w
from fleetwhy_schemas.incident import Incident, Symptom
from fleetwhy_schemas.plan import Action, Projected, Projection
from fleetwhy_schemas.simulation import Score, Simulation
from fleetwhy_schemas.typed_names import fold

_FEW_SAMPLES = 200
"""Below this, an accuracy is often off by more than 0.05."""


def score_of(metric: str, simulation: Simulation) -> Score | None:
    """An estimate is there to stand for the real thing, which the simulation has."""
    name = fold(metric).removeprefix("estimated_")
    return next((score for score in simulation.scores if score.metric == name), None)


def projection(action: Action, incident: Incident) -> Projection | None:
    harmed = [symptom for symptom in incident.symptoms if symptom.worse]
    if replay := action.simulation:
        values = [Projected.of(each, score.after) for each in harmed if (score := score_of(each.metric, replay))]
        values = values or [Projected(metric=each.metric, now=each.before, value=each.after) for each in replay.scores]
        return Projection(kind="simulation", text=_basis(replay, harmed), objectives=tuple(values))
    # Where the normal itself misses the objective, nothing shows what a repair would reach.
    harmed = [symptom for symptom in harmed if symptom.against == "normal"]
    normals = tuple(Projected.of(each, each.expected) for each in harmed)
    if not normals:
        return None
    if action.history and action.history.chance is not None and action.history.fixed:
        text = f"Projected from past recoveries, not simulated: it ended {w.count(action.history.fixed, 'case')}, and"
        return Projection(kind="recoveries", text=f"{text} a fix brings back the normal.", objectives=normals)
    peers = tuple(Projected.of(each, each.peers) for each in harmed if each.peers is not None)
    if len(peers) == len(harmed):
        text = "Projected from healthy peers, not simulated: after a fix, these devices do as the others do now."
        return Projection(kind="peers", text=text, objectives=peers)
    text = "Projected from these devices' own normal, not simulated: a fix is taken to bring it back."
    return Projection(kind="normal", text=text, objectives=normals)


def _basis(replay: Simulation, harmed: list[Symptom]) -> str:
    score = next(filter(None, (score_of(each.metric, replay) for each in harmed)), replay.scores[0])
    span = w.duration(replay.end - replay.start) if replay.end > replay.start else "one moment"
    return (
        f"Simulated on {w.count(replay.judged, 'labelled sample')} from {span} of this incident, with an 80% range of "
        f"{w.number(score.low)} to {w.number(score.high)} for {score.metric}."
        + (" So few give only a rough figure." if replay.judged < _FEW_SAMPLES else "")
    )
