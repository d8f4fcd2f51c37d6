from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_explainer import words
from fleetwhy_explainer.chain import STEP_NAMES
from fleetwhy_schemas.plan import Action, NoAction, Projected, Projection, Range
from tests.explainer.events import PAGE, PATTERN, PROJECT, REPAIR, SILENCE, plan, report, symptom, with_verdict


def chain(**fields):
    return {link.step: link for link in report(plan(**fields)).incidents[0].chain}


def test_the_chain_gives_absolute_values_in_plant_time():
    links = chain(cost=1680)
    assert list(links) == list(STEP_NAMES)
    assert "08:00 CEST the change os 12.0 → 12.4 reached all of them, and 1 other device" in links["context"].text
    assert "09:00 CEST, recall fell to 0.81 (normal 0.95)" in links["symptom"].text
    assert "“dim lamp” (86%)" in links["causal_factors"].text
    assert "630 EUR (400–950) in all, and 18 min (11–28) of downtime" in links["responsive_action"].text
    assert "about 0.95 (meeting the objective of 0.9)" in links["projected_objectives"].text
    assert "1,680 EUR" in links["projected_objectives"].text


def test_links_without_support_say_so_and_give_no_figure():
    links = chain(cause=None, actions=(), **SILENCE)
    assert [step for step, link in links.items() if link.known] == ["context", "symptom"]
    assert "unknown" in links["causal_factors"].text
    assert not any("EUR" in link.text for link in links.values())


def test_an_action_without_history_gets_no_figure():
    text = chain(actions=(Action(action="undo it", confidence=None),))["responsive_action"].text
    assert text == "Try “undo it” first. No case says what it costs."


@pytest.mark.parametrize(
    ("named", "opening"), [("dim lamp", "Try"), ("Unknown", "Try"), ("worn belt", "No repair is known to fix “worn")]
)
def test_repairs_for_another_cause_than_the_named_one_say_so(named, opening):
    actions = (REPAIR.model_copy(update={"addresses": ("dim lamp",)}),)
    [incident] = report(with_verdict(plan(actions=actions, closed_as=named))).incidents
    assert next(link.text for link in incident.chain if link.step == "responsive_action").startswith(opening)


def test_a_long_shot_is_not_recommended():
    link = chain(actions=(Action(action="kick it", confidence=0.05),))["responsive_action"]
    assert link.text.startswith("No known repair is likely to help")
    assert not link.known


def test_a_closed_ticket_is_told_before_the_diagnosis():
    link = chain(cause=None, closed_as="loose cable")["causal_factors"]
    assert link.text.startswith("Its ticket was closed as “loose cable”")
    assert link.known


@pytest.mark.parametrize(("shift", "objective"), [(-14, 0.99), (14, 0.9)])
def test_a_normal_that_misses_the_objective_is_not_promised_to_meet_it(shift, objective):
    links = chain(symptoms=(symptom(shift=shift, objective=objective),))
    assert "still short of" in links["projected_objectives"].text


def test_an_ended_incident_projects_nothing():
    assert chain(ended_at=PAGE, cost=50)["projected_objectives"].text.endswith("10:00 CEST. It cost about 50 EUR.")


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({}, "recall fell on 2 devices (line L1)"),
        (SILENCE | {"devices": ("cam-3",)}, "No data from cam-3"),
        (PATTERN | {"fleet_size": 2}, "recall fell on all 2 devices every Tue 09:00–12:00"),
    ],
)
def test_the_title_names_the_objective_and_the_place(fields, title):
    assert report(plan(**fields)).incidents[0].title == title


def test_a_small_deviation_keeps_the_digits_that_show_it():
    links = chain(symptoms=(symptom(observed=0.99951, expected=0.99987),))
    assert "0.9995 (normal 0.9999)" in links["symptom"].text


def test_the_repeated_autumn_hour_reads_as_two_times():
    times = [words.Words(PROJECT).time(datetime(2026, 10, 25, hour, 30, tzinfo=UTC)) for hour in (0, 1)]
    assert times == ["Sun 2026-10-25 02:30 CEST", "Sun 2026-10-25 02:30 CET"]


@settings(derandomize=True)
@given(st.floats(-1e38, 1e38, allow_subnormal=False))
def test_a_written_number_is_within_half_a_percent(value):
    assert float(words.number(value).replace(",", "")) == pytest.approx(value, rel=0.0051, abs=0)


def test_an_objective_that_was_never_met_is_not_told_as_the_normal():
    incident = report(plan(symptoms=(symptom(expected=0.9, against="objective"),))).incidents[0]
    links = {link.step: link.text for link in incident.chain}
    assert incident.title.startswith("recall missed its objective on")
    assert "recall averaged 0.81 (objective 0.9)" in links["symptom"]
    assert "recall is still short of the objective of 0.9" in links["projected_objectives"]


def test_a_fleet_of_one_is_not_counted():
    assert chain(devices=("cam-1",), fleet_size=1)["context"].text.startswith("It affects the only device: cam-1.")


def links_of(**news):
    return {link.step: link.text for link in report(plan(cost=100).model_copy(update=news)).incidents[0].chain}


def test_containment_and_the_check_come_before_the_repair():
    check = Action(action="check", confidence=None, addresses=("unknown",), description="Look at the lamp.")
    links = links_of(immediate_actions=(Action(action="sort by hand", confidence=None), check))
    assert links["immediate_action"] == "Until a repair holds: sort by hand. Look at the lamp."


def test_assumptions_and_a_cheaper_nothing_are_told():
    minutes = Range(low=1, expected=2, high=3)
    guess = Action(action="wipe", confidence=0.6, downtime_minutes=minutes, assumed=("confidence", "downtime_minutes"))
    text = links_of(actions=(guess,), no_action=NoAction(is_cheaper=True))["responsive_action"]
    assert text.startswith("Doing nothing is cheaper")
    assert "Its chance and downtime are assumed." in text


def test_the_projection_is_that_of_the_best_repair_and_names_its_kind():
    projection = Projection(kind="peers", text="From healthy peers.", objectives=[Projected.of(symptom(), 0.88)])
    best = Action(action="wipe", confidence=0.6, projection=projection, payback_hours=2, disagreement="They differ.")
    links = links_of(actions=(best,))
    assert "about 0.88 (still short of the objective of 0.9). From healthy peers." in links["projected_objectives"]
    assert "pay for itself in 2 h" in links["projected_objectives"]
    assert "They differ." in links["responsive_action"]
