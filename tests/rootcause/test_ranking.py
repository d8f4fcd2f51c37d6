import pytest

from fleetwhy_rootcause import Rootcause
from tests.rootcause.events import BLURRED, DARK, HOT, LINE, PROJECT, case, change, incident, past

HISTORY = past(*[("lamp", DARK), ("lens", BLURRED), ("fan", HOT)] * 3)


def factors(*events):
    return Rootcause(PROJECT).feed(events)[-1].causal_factors


@pytest.mark.parametrize("scale", [0.5, 1, 2.5])
@pytest.mark.parametrize(("cause", "shifts"), [("lamp", DARK), ("lens", BLURRED), ("fan", HOT)])
def test_the_cause_whose_cases_looked_alike_leads_at_any_severity(cause, shifts, scale):
    best = factors(*HISTORY, incident(50, {metric: scale * shift for metric, shift in shifts.items()}))[0]
    assert (best.cause, best.source) == (cause, "cases")
    assert 0.7 < best.confidence < 1


@pytest.mark.parametrize("shifts", [{"lag": 4, "ping": 5}, {"recall": -4, "light": 5}, {"speed": -6}, {}])
def test_unknown_leads_for_a_signature_that_no_case_resembles(shifts):
    best = factors(*HISTORY, incident(50, shifts))[0]
    assert best.cause == "unknown"
    assert best.confidence > 0.5


def test_unknown_says_how_the_nearest_cause_differs():
    unknown = factors(*HISTORY, incident(50, {"lag": 4, "ping": 5}))[0]
    assert "“fan”" in unknown.evidence[0]
    assert "Unlike “fan”: ping rose to 110 (normal 100); in 3 comparable cases it hardly moved." in unknown.evidence
    assert set(unknown.cases) == {"T2", "T5", "T8"}


def test_evidence_gives_absolute_values_here_and_in_a_case():
    best = factors(*HISTORY, incident(50, {"recall": -3, "light": -4}))[0]
    assert set(best.cases) == {"T0", "T3", "T6"}
    assert (
        "light fell to 92 (normal 100); it fell too in 3 comparable cases: in case T6 it fell to 90 (normal 100)."
        in best.evidence
    )


def test_more_cases_give_more_confidence():
    one, four = (factors(*past(*[("lamp", DARK)] * n, ("fan", HOT)), incident(50, DARK))[0] for n in (1, 4))
    assert one.cause == four.cause == "lamp"
    assert one.confidence < 0.9 < four.confidence


def test_causes_that_look_the_same_share_the_confidence():
    first, second, *_ = factors(*past(*[("lamp", DARK), ("fuse", DARK)] * 3), incident(50, DARK))
    assert first.confidence == pytest.approx(second.confidence, abs=0.01)


def test_a_misfiled_case_misleads_about_neither_cause():
    events = [*HISTORY, incident(20, DARK), case(20, "fan")]
    for cause, shifts in ("lamp", DARK), ("fan", HOT):
        best = factors(*events, incident(50, shifts))[0]
        assert best.cause == cause
        assert best.confidence > 0.85


def test_a_metric_that_has_often_strayed_no_longer_rules_a_cause_out():
    faults = [("lamp", DARK), ("lens", BLURRED), ("fan", HOT)]
    strayed = past(*faults * 3, *[(cause, shifts | {"speed": x}) for cause, shifts in faults for x in (-3, -7)])
    now = incident(50, DARK | {"speed": 9})
    assert factors(*HISTORY, now)[0].cause == "unknown"
    assert factors(*strayed, now)[0].cause == "lamp"


def test_a_cause_may_show_in_two_ways():
    events = past(*[("power", DARK), ("power", HOT), ("lens", BLURRED)] * 2)
    assert [factors(*events, incident(50, shifts))[0].cause for shifts in (DARK, HOT)] == ["power", "power"]


def test_spellings_are_one_cause_in_the_most_common_wording():
    ranked = factors(
        *past(*[(name, DARK) for name in ("LED OUT", "LED out", "led  out", "LED out")]), incident(9, DARK)
    )
    assert [factor.cause for factor in ranked] == ["LED out", "unknown"]


def test_a_ticket_closed_as_unknown_names_no_cause():
    assert [factor.source for factor in factors(*past(("Unknown", DARK)), incident(9, DARK))] == ["unknown"]


@pytest.mark.parametrize(
    "trait",
    [
        lambda day: {"shape": "ramp"},
        lambda day: {"shared": {"site": f"s{day}"}},
        lambda day: {"changes": [change(day)]},
        lambda day: {"devices": ("a",)},
    ],
    ids=["shape", "shared", "change", "size"],
)
def test_context_tells_apart_causes_with_one_signature(trait):
    events = []
    for day in range(0, 8, 2):
        marked = incident(day, DARK, **trait(day))
        events += [marked, case(day, "marked", devices=marked.devices), incident(day + 1, DARK), case(day + 1, "plain")]
    assert factors(*events, incident(50, DARK, **trait(50)))[0].cause == "marked"
    assert factors(*events, incident(50, DARK))[0].cause == "plain"


def test_a_cause_that_follows_a_change_points_at_this_incidents_change():
    events = [e for day in range(3) for e in (incident(day, DARK, changes=[change(day)]), case(day, "bad model"))]
    best = factors(*events, incident(50, DARK, changes=[change(50, -9, component="lot"), change(50)]))[0]
    assert (best.cause, best.change) == ("bad model", 1)


def test_silence_is_explained_by_earlier_silences():
    assert factors(*HISTORY, incident(20, {}), case(20, "power cut"), incident(50, {}))[0].cause == "power cut"


def test_without_tickets_a_change_that_fits_is_a_factor_by_itself():
    changes = [change(9, 0, component="lot", devices=LINE[:1]), change(9, -0.5)]
    best = factors(incident(9, DARK, changes=changes))[0]
    assert (best.cause, best.source, best.change) == ("model 1 → 2", "change", 1)
    assert best.evidence[0] == "The change model 1 → 2 came 30 min before the start, on 4 of the 4 affected devices."


@pytest.mark.parametrize(
    "harmless",
    [change(9, -20), change(9, -2, healthy=36), change(9, devices=LINE[:2])],
    ids=["long before", "others stayed healthy", "only some got it"],
)
def test_most_changes_are_harmless(harmless):
    assert factors(incident(9, DARK, changes=[harmless]))[0].cause == "unknown"


def test_a_metric_that_turns_up_later_counts_for_nothing_in_earlier_cases():
    assert factors(*HISTORY, incident(50, DARK | {"newer": 3}))[0].cause == "lamp"


def test_the_nearest_cause_is_the_likest_and_no_check_goes_after_one_whose_metrics_do_not_fit():
    alone = [
        event for day in range(8) for event in (incident(day, DARK, devices=["a"]), case(day, "lamp", devices=["a"]))
    ]
    asked = incident(50, {"lag": 4, "ping": 5, "speed": -6}, devices=["a"])
    diagnosis = Rootcause(PROJECT).feed([*alone, incident(20, HOT), case(20, "fan"), asked])[-1]
    unknown, common, *_ = diagnosis.causal_factors
    assert (unknown.cause, common.cause, unknown.cases) == ("unknown", "lamp", ("T20",))
    assert common.confidence > 0.05
    assert diagnosis.check.startswith("No known cause fits")


def test_cases_are_counted_whole_where_devices_share_two_attributes():
    shared = {"os": "2", "board": "b"}
    events = [event for day in range(20, 24) for event in (incident(day, HOT, shared=shared), case(day, "driver"))]
    best = factors(*HISTORY, *events, incident(50, HOT, shared=shared))[0]
    assert "The devices share os 2; one os was shared in 4 of 4 comparable cases." in best.evidence
