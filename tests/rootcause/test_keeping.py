"""What rootcause and actions keep, and what they may leave undone."""

import pickle

from hypothesis import given, settings

from fleetwhy.shells.answering import answer
from fleetwhy_actions.live.plans import Plans
from fleetwhy_explainer import Explainer
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.messages import Figures
from fleetwhy_runtime.ordering import in_order
from fleetwhy_schemas.fleet import Attempt, Case
from fleetwhy_schemas.incident import Incident
from tests.actions.events import PRICED, fixed
from tests.rootcause.events import DARK, PROJECT, at, case, incident
from tests.rootcause.test_history import streams


def plans_for(diagnoses, plans, *events):
    return [plan for event in events for message in diagnoses.feed(event) for plan in plans.feed(message)]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(streams())
def test_leaving_out_the_words_of_unread_diagnoses_changes_no_report(events):
    incidents = sorted((each for each in events if isinstance(each, Incident)), key=lambda each: each.as_of)
    incidents += [each.model_copy(update={"as_of": at(20), "ended_at": at(19)}) for each in incidents[2::6]]
    tries = (Attempt(action="wipe", outcome="fixed", cost=day + 0.15) for day in range(99))
    cases = [each.model_copy(update={"attempts": (next(tries),)}) for each in events if isinstance(each, Case)]
    explainer = Explainer(PROJECT)
    explainer.feed(plans_for(Diagnoses(PROJECT), Plans(PROJECT), *in_order(incidents, cases)))
    assert answer(PROJECT, incidents, cases).report() == explainer.report()


def test_an_incident_that_is_reported_again_without_news_still_shows_its_last_diagnosis():
    last = incident(0, DARK, age=9)
    [shown] = answer(PROJECT, [incident(0, DARK), last, last], []).report().incidents
    assert shown.as_of == last.as_of


def test_an_ended_incident_with_its_case_is_kept_in_a_few_kilobytes():
    stages, sizes = (Diagnoses(PRICED), Plans(PRICED)), []
    for day in range(14):
        ticket, ended = case(day, "lamp", fixed("swap", cost=9)), incident(day, DARK, age=9, ended_at=at(day, 8))
        plans_for(*stages, incident(day, DARK), Figures(incident=incident(day, DARK, age=3)), ended, ticket)
        sizes.append([len(pickle.dumps(stage)) for stage in stages])
    assert all((late - early) / 8 < 5000 for early, late in zip(sizes[5], sizes[13], strict=True))


def test_open_incidents_follow_a_new_price_of_downtime():
    dear, silent = PRICED.model_copy(update={"downtime_cost_per_hour": 9000}), incident(0, {})
    following, fresh = (Diagnoses(PRICED), Plans(PRICED)), (Diagnoses(dear), Plans(dear))
    assert plans_for(*following, silent) != plans_for(*fresh, silent)
    for stage in following:
        stage.follow(dear)
    later = Figures(incident=incident(0, {}, age=3))
    assert plans_for(*following, later) == plans_for(*fresh, later)
