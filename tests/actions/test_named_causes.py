"""Repairs, once a person has said what the cause is."""

import pytest

from fleetwhy_schemas.fleet import Verdict
from fleetwhy_schemas.incident import RecentChange
from tests.actions.events import cases, diagnosis, fixed, names, plan
from tests.rootcause.events import at

GUESSED = diagnosis({"dim lighting": 0.6}, source="catalogue")
HISTORY = cases("worn belt", *[fixed("replace the belt")] * 3)


def named(cause, event=GUESSED):
    verdict = Verdict(incident=event.incident.id, by="ada", time=event.incident.as_of)
    return event.model_copy(update={"closed_as": cause, "verdict": verdict})


@pytest.mark.parametrize(("cause", "repair"), [("worn belt", "replace the belt"), ("Dirty lens", "clean the lens")])
def test_a_corrected_cause_gets_its_own_repair_and_the_diagnosis_stays(cause, repair):
    result = plan(*HISTORY, named(cause))
    assert (result.actions[0].action, result.actions[0].addresses) == (repair, (cause,))
    assert "repair the lighting" not in names(result)
    assert result.diagnosis.causal_factors == GUESSED.causal_factors


def test_a_confirmed_cause_is_certain():
    assert plan(named("dim lighting")).actions[0].confidence == pytest.approx(plan(GUESSED).actions[0].confidence / 0.6)


@pytest.mark.parametrize("words", ["change of valve", "Valve 1 → 2", "valve 1 -> 2"])
def test_a_named_change_is_undone(words):
    change = RecentChange(time=at(900), component="valve", old="1", new="2", devices=("a",), healthy_devices=0)
    event = diagnosis({"valve 1 → 2": 0.5}, source="change", changes=(change,))
    event = event.model_copy(update={"causal_factors": (event.causal_factors[0].model_copy(update={"change": 0}),)})
    [undoing] = plan(named(words, event)).actions
    assert (undoing.action, undoing.addresses) == ("undo the change of valve", (words,))


@pytest.mark.parametrize("cause", ["lamp out", "unknown", None])
def test_without_a_known_repair_the_ranking_stands(cause):
    assert plan(*HISTORY, named(cause)).actions == plan(*HISTORY, GUESSED).actions


def test_the_incidents_own_ticket_changes_no_repair():
    assert (
        plan(*HISTORY, GUESSED.model_copy(update={"closed_as": "worn belt"})).actions == plan(*HISTORY, GUESSED).actions
    )
