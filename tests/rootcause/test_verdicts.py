from datetime import timedelta

import pytest

from fleetwhy_actions.live.plans import Plans
from fleetwhy_explainer import Explainer
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_schemas.fleet import OUTCOME_CASE, Attempt, Case, Verdict
from tests.rootcause.events import DARK, HOT, PROJECT, at, case, incident, past

FAR = ("w", "x", "y", "z")


def explained(*events):
    diagnoses, plans, explainer = Diagnoses(PROJECT), Plans(PROJECT), Explainer(PROJECT)
    for event in events:
        for message in diagnoses.feed(event):
            explainer.feed(plans.feed(message))
    return {each.id: each for each in explainer.report().incidents}


def verdict(day, cause, time):
    return case(day, cause, id=f"v{day}", end=time, verdict=Verdict(incident=f"i{day}", by="ada", time=time))


def outcome(day, cause, *attempts):
    return case(day, cause, *attempts, id=f"{OUTCOME_CASE}i{day}")


def leaders(explained):
    return [ranking.confidences[0][0] for ranking in explained.rankings]


def test_a_new_case_ranks_other_open_incidents_again_and_leaves_their_first_diagnosis():
    events = incident(0, DARK), incident(1, DARK, devices=FAR), incident(2, HOT), verdict(0, "lamp", at(3))
    own, alike, other = (explained(*events)[f"i{day}"] for day in range(3))
    assert (own.closed_as, own.verdict.by, leaders(own)) == ("lamp", "ada", ["unknown"])
    assert (leaders(alike), alike.rankings[-1].time) == (["unknown", "lamp"], at(3))
    assert alike.first_diagnosis.causal_factors[0].cause == "unknown"
    assert other.causal_factors[0].cause == "unknown"


@pytest.mark.parametrize(("lamps", "is_ranked_again"), [(0, True), (5, False)])
def test_an_odd_ticket_of_a_common_cause_ranks_again_only_what_is_in_doubt(lamps, is_ranked_again):
    history = past(*[("fan", HOT)] * 13, *[("lamp", DARK)] * lamps)
    events = incident(20, DARK), incident(20, DARK, id="open", devices=FAR), case(20, "fan")
    assert (len(explained(*history, *events)["open"].rankings) > 1) == is_ranked_again


@pytest.mark.parametrize("ticket_first", [True, False])
def test_a_persons_word_overrules_the_ticket(ticket_first):
    cases = [case(0, "fan"), verdict(0, "lamp", at(0, 8))][:: 1 if ticket_first else -1]
    report = explained(incident(0, DARK), *cases, incident(9, DARK))
    assert report["i0"].closed_as == "lamp"
    assert [factor.cause for factor in report["i9"].causal_factors] == ["lamp", "unknown"]


@pytest.mark.parametrize("ticket_first", [True, False])
def test_an_overruled_tickets_repairs_count_under_the_corrected_cause(ticket_first):
    ticket = case(0, "fan", Attempt(action="swap the bulb", outcome="fixed"))
    cases = [ticket, verdict(0, "lamp", at(0, 8))][:: 1 if ticket_first else -1]
    best, wanted = (
        explained(incident(0, DARK), *own, incident(9, DARK))["i9"].actions[0]
        for own in (cases, [ticket.model_copy(update={"cause": "lamp"})])
    )
    assert (best.action, best.confidence) == ("swap the bulb", wanted.confidence)


def test_each_correction_of_a_ticket_is_passed_on_once_and_differs_from_all_before():
    """The journal of the next service drops a message that it has seen before."""
    words = [verdict(0, cause, at(day)) for day, cause in enumerate(["lamp", "fan", "lamp"], 1)]
    events = incident(0, DARK), case(0, "fan"), *words, incident(0, DARK, age=99), case(0, "fan")
    stage = Diagnoses(PROJECT)
    sent = [each for event in events for each in stage.feed(event) if isinstance(each, Case) and each.id == "T0"]
    assert [each.cause for each in sent] == ["fan", "lamp", "fan", "lamp"]
    assert len({each.model_dump_json() for each in sent}) == len(sent)


def test_only_a_person_closes_a_pattern():
    pattern = incident(0, HOT, age=24 * 15, shape="pattern", occurrences=[at(0), at(7), at(14)])
    ticketed = explained(pattern, case(14, "backup", end=at(16)))["i0"]
    assert (ticketed.closed_as, ticketed.causal_factors[0].cause) == (None, "backup")
    assert explained(pattern, verdict(0, "backup", at(16)))["i0"].closed_as == "backup"


def test_a_ticket_without_an_end_is_not_shown_as_closed_at_a_time():
    moment = explained(incident(0, DARK), case(0, "lamp", end=None))["i0"].timeline[-1]
    assert moment.time == at(0) + timedelta(days=1)
    assert "no closing time" in moment.text


@pytest.mark.parametrize("guess", ["", "fan", "lamp"])
@pytest.mark.parametrize("ticket_first", [True, False])
def test_the_outcome_of_a_rollout_neither_hides_nor_doubles_the_ticket(guess, ticket_first):
    ticket = case(0, "lamp", devices=("a", "b", "c"))
    cases = [ticket, outcome(0, guess)][:: 1 if ticket_first else -1]
    ended = incident(0, DARK, age=9, ended_at=at(0, 8))
    for more in [], [ended]:
        both, alone = (explained(incident(0, DARK), *own, *more, incident(9, DARK)) for own in (cases, [ticket]))
        assert both["i0"].closed_as == "lamp"
        assert both["i9"].causal_factors == alone["i9"].causal_factors


def test_failed_tries_count_under_the_cause_that_a_ticket_names_later():
    stage, tried = Diagnoses(PROJECT), outcome(0, "", Attempt(action="restart", outcome="not fixed"))
    sent = [each for event in (incident(0, DARK), tried, case(0, "lamp")) for each in stage.feed(event)]
    assert [each.cause for each in sent if isinstance(each, Case) and each.id == tried.id] == ["", "lamp"]


def test_an_outcome_teaches_its_cause_but_does_not_close_the_next_incident_on_its_devices():
    again = incident(0.375, DARK)  # an hour after the repair
    report = explained(incident(0, DARK, ended_at=at(0, 8), age=7), outcome(0, "lamp"), again)
    assert (report["i0"].closed_as, report[again.id].closed_as) == ("lamp", None)
    assert report[again.id].causal_factors[0].cause == "lamp"


def test_a_pattern_is_not_confirmed_by_its_own_rollout():
    pattern = {"shape": "pattern", "occurrences": [at(0), at(7), at(14)]}
    events = incident(0, HOT, age=24 * 15, **pattern), outcome(0, "fan"), incident(0, HOT, age=24 * 16, **pattern)
    assert explained(*events)["i0"].causal_factors[0].cause == "unknown"


def test_a_false_alarm_teaches_no_cause_whatever_its_cases_say():
    report = explained(incident(0, DARK), case(0, "fan"), outcome(0, "fan"), verdict(0, "", at(1)), incident(9, DARK))
    assert (report["i0"].closed_as, [each.cause for each in report["i9"].causal_factors]) == (None, ["unknown"])
