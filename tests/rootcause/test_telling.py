import re

import pytest

from fleetwhy_rootcause import Rootcause
from fleetwhy_schemas.fleet import Attempt
from tests.rootcause.events import BLURRED, DARK, HOT, PROJECT, at, case, change, incident, past

HISTORY = past(*[("lamp", DARK), ("lens", BLURRED), ("fan", HOT)] * 3)


def last(*events):
    return Rootcause(PROJECT).feed(events)[-1]


def test_the_first_evidence_is_what_tells_causes_apart():
    events = past(*[("lamp", {"recall": -9, "light": -3}), ("lens", {"recall": -9, "blur": 3})] * 3)
    assert last(*events, incident(50, {"recall": -9, "light": -3})).causal_factors[0].evidence[0].startswith("light")


def test_each_factor_says_why_it_is_above_the_next():
    events = past(*[("lamp", DARK), ("fuse", DARK | {"speed": -2})] * 4)
    first, *_, final = factors = last(*events, incident(50, DARK | {"speed": -0.6})).causal_factors
    assert factors[1].cause == "fuse"
    assert first.above_next.startswith("It ranks above “fuse” mainly given that speed fell to 98.8 (normal 100)")
    assert final.above_next == ""


def test_of_two_causes_that_look_alike_the_commoner_leads_and_a_repair_tells_them_apart():
    events = []
    for day, cause in enumerate(["lamp"] * 6 + ["fuse"] * 3):
        events += [incident(day, DARK), case(day, cause, Attempt(action=f"replace {cause}", outcome="fixed"))]
    diagnosis = last(*events, incident(50, DARK))
    assert diagnosis.causal_factors[0].above_next.endswith("6 cases against 3.")
    assert "try “replace lamp” on one device. It fixed “lamp” in 6 recent cases" in diagnosis.check


def test_the_lead_that_is_stated_is_the_lead_in_the_ranking():
    events = past(*[("lamp", DARK), ("fuse", DARK | {"speed": -2})] * 4)
    first, second, *_ = last(*events, incident(50, DARK | {"speed": -0.6})).causal_factors
    stated = float(re.search(r"fits it (\S+) times", first.above_next)[1])
    assert stated == pytest.approx(first.confidence / second.confidence, rel=0.3)  # the other terms differ a little


def test_a_slight_difference_is_not_given_as_the_reason_beside_a_long_record():
    events = past(*[("lamp", DARK)] * 12, *[("fuse", DARK | {"speed": -1})] * 2)
    assert last(*events, incident(50, DARK)).causal_factors[0].above_next.endswith("12 cases against 2.")


def test_a_suspect_change_is_checked_by_undoing_it_on_one_device():
    assert "undo model 1 → 2 on a alone" in last(incident(0, DARK, changes=[change(0)])).check


def test_an_unknown_cause_shows_even_a_weak_suspect():
    [unknown] = last(incident(9, DARK, changes=[change(9, -23, devices=("a",), healthy=9)])).causal_factors
    assert "model 1 → 2 came 23 h before the start, on 1 of the 4 affected devices" in unknown.evidence[-1]


def test_similar_cases_say_where_and_when():
    best = last(*HISTORY, incident(50, HOT)).causal_factors[0]
    assert {(each.id, each.start, each.hours, each.devices) for each in best.deployments} == {
        (f"T{day}", at(day), 8, 4) for day in (2, 5, 8)
    }


def test_the_course_and_the_cost_follow_how_past_cases_grew():
    events = []
    for day in range(3):
        events += [incident(day, HOT), incident(day, {"lag": 8, "heat": 10}, age=7), case(day, "fan")]
    now = incident(9, HOT)
    now = now.model_copy(update={"symptoms": [now.symptoms[0].model_copy(update={"cost_per_hour": 10})]})
    fan, unknown = last(*events, now).causal_factors
    assert fan.course == "3 cases lasted 8 h. Left alone, expect lag to move on, as it did in past cases, to about 116."
    assert (fan.no_action_cost, unknown.no_action_cost) == (480, 240)
