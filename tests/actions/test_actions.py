import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_actions import Actions
from fleetwhy_actions.live.plans import Plans
from fleetwhy_runtime.messages import Revision
from fleetwhy_schemas.expected_loss import repriced
from fleetwhy_schemas.fleet import Attempt
from fleetwhy_schemas.incident import Recurrence
from tests.actions.events import PRICED, cases, diagnosis, failed, fixed, names, plan
from tests.rootcause.events import PROJECT, at, case


def test_with_no_history_it_says_so_and_invents_no_figure():
    result = plan(case(0, "lamp"), diagnosis({"lamp": 0.9}), project=PRICED)
    assert result.actions == ()
    assert result.method == "Nothing in the catalogue is likely to fix this."
    assert (result.no_action.cost_per_hour, result.no_action.cost_so_far) == (None, None)


def test_a_suspect_change_can_be_undone_with_an_assumed_chance_and_no_figures():
    (undo,) = plan(diagnosis({"speed 1 → 2": 0.8}, source="change")).actions
    assert (undo.action, undo.assumed) == ("undo speed 1 → 2", ("confidence",))
    assert (undo.cost, undo.downtime_minutes, undo.repair_minutes) == (None,) * 3


def test_failed_tries_count():
    history = cases("lamp", *[(failed("reboot"), fixed("new lamp"))] * 4, *[fixed("reboot")] * 2)
    result = plan(*history, diagnosis({"lamp": 0.95}))
    assert names(result) == ["new lamp", "reboot"]
    assert result.actions[1].evidence == ("It fixed “lamp” (95% likely) in 2 of 6 tries.",)
    tries = result.actions[1].history.tries
    assert [(each.case, each.outcome) for each in tries[:3]] == [("T5", "fixed"), ("T4", "fixed"), ("T3", "not fixed")]


def test_a_few_lucky_tries_do_not_outweigh_a_poor_record_on_other_causes():
    lucky = cases("lamp", *[fixed("kick"), (failed("kick"), fixed("swap"))] * 3)
    others = [each for n in range(1, 9) for each in cases(f"cause {n}", *[failed("kick")] * 4, first=10 * n)]
    alone, among = (plan(*history, diagnosis({"lamp": 1})).actions for history in (lucky, lucky + others))
    assert among[1].action == alone[1].action == "kick"
    assert among[1].confidence < 0.35 < 0.5 < alone[1].confidence


def test_two_out_of_two_is_weaker_than_eighteen_out_of_twenty():
    history = cases("lamp", *[fixed("wipe")] * 2, *[fixed("swap")] * 18, *[failed("swap")] * 2)
    swap, wipe = plan(*history, diagnosis({"lamp": 1})).actions
    assert (swap.action, wipe.action) == ("swap", "wipe")
    assert plan(*cases("lamp", *[fixed("wipe")] * 2), diagnosis({"lamp": 1})).actions[0].confidence < 0.8


def test_one_success_among_cases_that_never_tried_it_may_be_a_misfiled_case():
    history = [*cases("lamp", *[fixed("swap")] * 9, fixed("patch")), *cases("leak", *[fixed("patch")] * 3, first=20)]
    stray = plan(*history, diagnosis({"lamp": 1})).actions[1]
    assert stray.action == "patch"
    assert stray.confidence < 1 / 3


def test_misfiled_cases_make_no_repair_however_they_mount_up():
    history = [
        *cases("lamp", *[fixed("swap")] * 96, *[fixed("patch")] * 3, fixed("rewire")),
        *cases("leak", *[fixed("patch")] * 96, *[fixed("swap")] * 4, first=100),
    ]
    assert names(plan(*history, diagnosis({"lamp": 1}))) == ["swap", "rewire"]
    assert {"swap", "patch"}.isdisjoint(names(plan(*history, diagnosis({}))))


def test_the_chance_is_taken_over_the_whole_ranking():
    history = [
        *cases("lamp", *[fixed("new lamp")] * 4),
        *cases("fuse", *[fixed("rewire")] * 4, first=10),
        *cases("cable", *[fixed("rewire")] * 4, first=20),
    ]
    best = plan(*history, diagnosis({"lamp": 0.4, "fuse": 0.3, "cable": 0.28})).actions[0]
    assert (best.action, best.addresses) == ("rewire", ("fuse", "cable"))


def test_an_unknown_cause_gets_only_what_has_helped_with_several():
    history = [
        *cases("lamp", fixed("reboot"), *[fixed("new lamp")] * 5),
        *cases("leak", fixed("reboot"), fixed("patch"), first=10),
    ]
    assert names(plan(*history, diagnosis({}))) == ["reboot"]


def test_a_cheap_repair_leads_only_while_failing_costs_little():
    cheap, dear = {"cost": 5, "downtime_minutes": 1}, {"cost": 900, "downtime_minutes": 30}
    history = cases("lamp", *[fixed("wipe", **cheap), (failed("wipe", **cheap), fixed("swap", **dear))] * 6)
    mild, grave, unpriced = (plan(*history, diagnosis({"lamp": 1}, per_hour=x), project=PRICED) for x in (9, 9e4, None))
    assert names(mild) == ["wipe", "swap"]
    assert names(grave) == names(unpriced) == ["swap", "wipe"]
    outlay = 4 * (900 + 300)
    swap = grave.actions[0]
    failure = (grave.no_action.retry_hours * 9e4 + outlay) / swap.confidence
    assert grave.no_action.retry_hours == pytest.approx((8 * 4) ** 0.5, rel=1e-3)
    assert swap.expected_loss == pytest.approx(outlay + (1 - swap.confidence) * failure, rel=1e-3)
    assert unpriced.actions[0].expected_loss is None


def test_return_and_payback_follow_from_the_figures_that_are_shown():
    history = cases("lamp", *[fixed("swap", cost=100, downtime_minutes=10, repair_minutes=40)] * 5)
    result = plan(*history, diagnosis({"lamp": 1}, per_hour=200), project=PRICED)
    (swap,), alone = result.actions, result.no_action
    assert (swap.loss.cost, swap.loss.downtime, swap.loss.waiting, alone.expected_loss) == (400, 400, 100, 200 * 168)
    assert swap.saving == pytest.approx(swap.confidence * (200 * 168 - 100) - 800, rel=1e-3)
    assert swap.return_on_investment == pytest.approx(swap.saving / 800, rel=1e-3)
    assert swap.payback_hours == pytest.approx(800 / (swap.confidence * 200), rel=1e-3)
    assert swap.loss.arithmetic.startswith("400 EUR for the work + 400 EUR of downtime + 100 EUR of the incident")
    assert not alone.is_cheaper


def test_doing_nothing_is_cheaper_where_a_pattern_is_seldom_present():
    history = cases("lamp", *[fixed("swap", cost=100)] * 5)
    weekly = {"recurrence": Recurrence(weekdays=["mon"], start="06:00", end="07:00"), "started_at": at(879)}
    steady, seldom = (plan(*history, diagnosis({"lamp": 1}, per_hour=50, **fields)) for fields in ({}, weekly))
    assert (steady.no_action.is_cheaper, seldom.no_action.is_cheaper) == (False, True)
    assert seldom.no_action.horizon_hours == pytest.approx(1, rel=0.01)
    assert seldom.no_action.comparison.startswith("Doing nothing is cheaper")


@pytest.mark.parametrize("shifts", [{"recall": -4}, {}], ids=["worse", "silent"])
@pytest.mark.parametrize("price", [None, 0, 60_000])
def test_trying_another_price_gives_what_the_project_would_with_that_price(shifts, price):
    quick, slow = fixed("wipe", cost=500, downtime_minutes=1), fixed("swap", cost=5, downtime_minutes=90)
    events = [*cases("lamp", *[quick] * 4, *[slow] * 5), diagnosis({"lamp": 1}, per_hour=900, shifts=shifts)]
    usual = plan(*events, project=PRICED)
    other = plan(*events, project=PRICED.model_copy(update={"downtime_cost_per_hour": price}))
    actions, no_action = repriced(usual.actions, usual.no_action, price)
    assert (set(actions), no_action) == (set(other.actions), other.no_action)
    assert names(other) == [action.action for action in actions] == (["wipe", "swap"] if price else ["swap", "wipe"])


def test_the_ranking_follows_a_cost_that_has_moved_far_and_no_other():
    plans = Plans(PRICED)
    for event in cases("lamp", *[fixed("swap", cost=100)] * 5):
        plans.feed(event)
    (first,) = plans.feed(diagnosis({"lamp": 1}, per_hour=2))
    (near,), (far,) = (plans.feed(Revision(diagnosis=diagnosis({"lamp": 1}, per_hour=x))) for x in (2.2, 90))
    assert (near.actions, near.no_action.cost_per_hour) == (first.actions, 2.2)
    assert (first.no_action.is_cheaper, far.no_action.is_cheaper) == (True, False)


def test_a_repair_without_a_price_does_not_pass_for_free():
    history = cases("lamp", *[fixed("swap", cost=900)] * 6, fixed("wipe"))
    assert names(plan(*history, diagnosis({"lamp": 1}, per_hour=1))) == ["swap", "wipe"]


def test_cost_scales_with_devices_and_times_do_not():
    (swap,) = plan(case(0, "lamp", fixed("swap", cost=50, downtime_minutes=10)), diagnosis({"lamp": 1})).actions
    assert (swap.cost.expected, swap.downtime_minutes.expected, swap.repair_minutes) == (200, 10, None)
    assert swap.downtime_minutes.low < 10 < swap.downtime_minutes.high


def test_a_repair_that_never_stopped_a_device_is_not_expected_to():
    history = cases("lamp", *[fixed("tune", downtime_minutes=0)] * 3)
    assert plan(*history, diagnosis({"lamp": 1})).actions[0].downtime_minutes.high == 0


@pytest.mark.parametrize("spread", [0.2, 0.8])
def test_ranges_hold_about_80_percent_of_next_tries(spread):
    rng, stage = np.random.default_rng(0), Actions(PROJECT)
    medians = rng.lognormal(3, 1, 150)
    for n, median in enumerate(medians):
        tries = [fixed(f"fix {n}", downtime_minutes=x) for x in median * rng.lognormal(0, spread, 1 + n % 4)]
        stage.feed(cases(f"cause {n}", *tries, first=5 * n))
    spans = [p.actions[0].downtime_minutes for p in stage.feed(diagnosis({f"cause {n}": 1}) for n in range(150))]
    real = medians[:, None] * rng.lognormal(0, spread, (150, 50))
    assert 0.72 < np.mean([(span.low <= x) & (x <= span.high) for span, x in zip(spans, real, strict=True)]) < 0.88


def test_without_outcomes_use_ranks_the_actions_but_gives_no_chance():
    history = cases("lamp", Attempt(action="wipe"), *[Attempt(action=name) for name in ("SWAP", "Swap", "Swap")])
    result = plan(*history, diagnosis({"Lamp": 1}))
    assert [(action.action, action.confidence) for action in result.actions] == [("Swap", None), ("wipe", None)]


def test_an_incidents_own_ticket_is_no_evidence_for_it_but_is_for_the_next():
    history = cases("lamp", fixed("swap"), fixed("wipe"))
    own, later = Actions(PROJECT).feed([*history, diagnosis({"lamp": 1}, own=["T1"]), diagnosis({"lamp": 1}, day=901)])
    assert (names(own), names(later)) == (["swap"], ["swap", "wipe"])


def test_a_corrected_ticket_replaces_the_earlier_one():
    events = [case(0, "lamp", fixed("wipe")), case(0, "lamp", fixed("swap")), diagnosis({"lamp": 1})]
    assert names(plan(*events)) == ["swap"]


def test_doing_nothing_costs_what_the_symptoms_do_and_silence_what_downtime_does():
    worse = plan(diagnosis({}, per_hour=70, shifts={"recall": -3, "lag": 3, "heat": 2})).no_action
    silent = plan(diagnosis({}, shifts={}), project=PRICED).no_action
    assert (worse.cost_per_hour, worse.cost_so_far) == (140, 420)
    assert (silent.cost_per_hour, silent.cost_so_far) == (2400, 7200)


FIGURES = st.none() | st.floats(0, 1e12)
ATTEMPTS = st.builds(
    Attempt,
    action=st.sampled_from(["wipe", "WIPE", "swap", " "]),
    cost=FIGURES,
    downtime_minutes=FIGURES,
    repair_minutes=FIGURES,
    outcome=st.sampled_from(["fixed", "not fixed", None]),
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["lamp", "fan"]), st.lists(ATTEMPTS, max_size=3)), max_size=6))
def test_batching_and_redelivery_change_nothing_and_ranges_are_ordered(tickets):
    events = []
    for day, (cause, attempts) in enumerate(tickets):
        own = [f"T{day}"] * (day % 2)
        events += [case(day, cause, *attempts), diagnosis({"lamp": 0.6, "fan": 0.3}, per_hour=50, day=day, own=own)]
    batch = Actions(PRICED).feed(events)
    stage, singly = Actions(PRICED), []
    for index, event in enumerate(events):
        singly += stage.feed([event])
        stage.feed([event, events[index // 2]])
    assert singly == batch
    for action in (action for result in batch for action in result.actions):
        assert action.confidence is None or 0 < action.confidence < 1
        for span in filter(None, (action.cost, action.downtime_minutes, action.repair_minutes)):
            assert 0 <= span.low <= span.expected <= span.high


def test_the_method_follows_when_an_incident_gets_its_price_later():
    plans = Plans(PRICED)
    (first,) = plans.feed(diagnosis({"dirty lens": 0.9}))
    (later,) = plans.feed(Revision(diagnosis=diagnosis({"dirty lens": 0.9}, per_hour=90)))
    assert "no price" in first.method
    assert later.method == plan(diagnosis({"dirty lens": 0.9}, per_hour=90), project=PRICED).method != first.method


def test_what_has_no_price_is_not_told_as_if_it_had():
    result = plan(diagnosis({"dirty lens": 0.9}, per_hour=90))
    assert "of downtime" not in result.actions[0].loss.arithmetic
    assert result.no_action.comparison.endswith("though nothing prices its work.")


def test_the_arithmetic_says_where_a_time_is_borrowed():
    history = cases("lamp", *[fixed("swap", cost=9, downtime_minutes=30)] * 3, *[fixed("wipe", cost=9)] * 3)
    actions = plan(*history, diagnosis({"lamp": 1}, per_hour=90), project=PRICED).actions
    assert [each.action for each in actions if "the longest listed" in each.loss.arithmetic] == ["wipe"]


@pytest.mark.parametrize("cost", [1e12, 1e308])
def test_a_mistyped_cost_never_pays_back_and_breaks_nothing(cost):
    (swap,) = plan(case(0, "lamp", fixed("swap", cost=cost)), diagnosis({"lamp": 1}, per_hour=5)).actions
    assert (swap.payback_hours, swap.saving < 0) == (None, True)


def test_tries_on_other_causes_are_marked_as_such():
    history = [*cases("lamp", fixed("reboot")), *cases("leak", fixed("reboot"), first=10)]
    unknown, lamp = (plan(*history, diagnosis(chances)).actions[0].history for chances in ({}, {"lamp": 1}))
    assert (unknown.on_other_causes, lamp.on_other_causes) == (True, False)
