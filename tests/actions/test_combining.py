from fleetwhy_schemas.command import SwitchModel
from fleetwhy_schemas.diagnosis import SimilarCase
from fleetwhy_schemas.simulation import Score, Similarity, Simulated, Simulation
from tests.actions.events import PRICED, cases, diagnosis, failed, fixed, names, plan
from tests.rootcause.events import at, case

SWITCH = SwitchModel(model="a" * 64)
HISTORY = cases("bad model", *[fixed("Rollback model", cost=10)] * 8, *[(failed("wipe", cost=10))] * 2)
BAD_MODEL = diagnosis({"bad model": 0.95}, per_hour=300)


def simulated(after, remedy="previous_model", judged=400, similarity=1.0, serial=1, before=0.6):
    score = Score(metric="accuracy", before=before, after=after, low=after - 0.02, high=after + 0.02, healthy=0.95)
    simulation = Simulation(
        remedy=remedy,
        instruction=SWITCH,
        target="model v1",
        method="By hand.",
        start=at(900),
        end=at(900, 2),
        devices=4,
        judged=judged,
        scores=[score],
        mended=0,
        spoilt=0,
        latency_ms=1,
        similarity=Similarity(score=similarity, text="By hand."),
    )
    return Simulated(incident="i900", serial=serial, simulations=[simulation], obstacles={"retrained": "too few"})


def rollback(*events):
    return next(each for each in plan(*HISTORY, BAD_MODEL, *events, project=PRICED).actions if "Roll" in each.action)


def test_a_simulation_joins_the_tickets_action_and_brings_its_instruction():
    alone, both = rollback(), rollback(simulated(0.95))
    assert (alone.instruction, both.instruction) == (None, SWITCH)
    assert alone.history == both.history
    assert alone.confidence < 0.95 < both.confidence
    assert (alone.projection.kind, both.projection.kind, both.disagreement) == ("recoveries", "simulation", "")


def test_a_simulation_that_contradicts_history_is_told_and_lowers_the_chance():
    refuted = rollback(simulated(0.61))
    assert refuted.confidence < 0.15
    assert refuted.disagreement.startswith("History and simulation disagree")


def test_few_samples_and_unlike_data_weigh_less():
    sure, few, unlike = (rollback(simulated(0.61, **each)) for each in ({}, {"judged": 20}, {"similarity": 0.4}))
    assert sure.confidence < 0.3 < min(few.confidence, unlike.confidence)


def test_partial_help_is_no_fix_but_lessens_the_loss():
    none, half = rollback(simulated(0.6)), rollback(simulated(0.77))
    assert half.confidence == none.confidence
    assert half.relief > 0.45
    assert half.expected_loss < none.expected_loss


def test_samples_that_show_no_harm_say_nothing_of_the_chance():
    assert rollback(simulated(0.95, before=0.95)).confidence == rollback().confidence


def test_a_simulation_lists_an_action_of_its_own_only_if_it_helps():
    helps, futile = (plan(diagnosis({}), simulated(after, "threshold")) for after in (0.94, 0.61))
    assert (helps.actions[0].action, helps.actions[0].source) == ("move the threshold", "simulation")
    assert names(futile) == ["restart the device"]
    assert "with little gain: “move the threshold”" in futile.method


def test_an_earlier_simulation_does_not_replace_a_later_one_and_the_next_diagnosis_keeps_it():
    later = diagnosis({"bad model": 0.9}, per_hour=300, age=3)
    assert rollback(simulated(0.95, serial=2), simulated(0.6), later).simulation.scores[0].after == 0.95


def test_an_action_that_was_not_simulated_says_why():
    (retrain,) = plan(diagnosis({"data drift": 0.9}), simulated(0.6)).actions
    assert retrain.not_simulated == "Not simulated: too few."


def test_a_repair_that_failed_on_this_incident_comes_last_whatever_the_simulation_says():
    undone = case(900, "", failed("Rollback model"), id="rollout-i900")
    before, after = (plan(*HISTORY, BAD_MODEL, simulated(0.95), *more, project=PRICED) for more in ([], [undone]))
    assert names(before) == names(after)[::-1] == ["Rollback model", "wipe"]
    assert (after.actions[1].failed_here, after.actions[1].confidence < 0.1) == (1, True)
    ended = diagnosis({"bad model": 0.95}, age=5, ended_at=at(900, 6), own=[undone.id])
    assert names(plan(*HISTORY, undone, ended))[0] == "Rollback model"


def test_without_cases_the_projection_is_that_of_healthy_peers():
    event = diagnosis({"dirty lens": 0.9})
    symptoms = [each.model_copy(update={"peers": 98.0, "objective": 99.0}) for each in event.incident.symptoms]
    event = event.model_copy(update={"incident": event.incident.model_copy(update={"symptoms": symptoms})})
    projection = plan(event).actions[0].projection
    assert (projection.kind, projection.objectives[0].value, projection.objectives[0].meets) == ("peers", 98, False)


def test_history_says_how_like_the_nearest_cases_with_that_action_are():
    near = [SimilarCase(id=key, start=at(0), hours=1, devices=1, similarity=x) for key, x in (("T0", 0.9), ("T9", 0.3))]
    best, unknown = BAD_MODEL.causal_factors
    factors = best.model_copy(update={"deployments": near}), unknown
    actions = plan(*HISTORY, BAD_MODEL.model_copy(update={"causal_factors": factors})).actions
    assert [each.history.similarity.score for each in actions] == [0.9, 0.3]


def test_a_simulation_on_few_samples_gives_a_rough_figure_and_leaves_the_chance_assumed():
    few, many = (plan(diagnosis({"bad model rollout": 0.9}), simulated(0.95, judged=n)).actions[0] for n in (20, 400))
    assert "an 80% range of 0.93 to 0.97 for accuracy" in many.projection.text
    assert [("rough" in each.projection.text, "confidence" in each.assumed) for each in (few, many)] == [
        (True, True),
        (False, False),
    ]
