from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy_rootcause import Rootcause
from tests.rootcause.events import BLURRED, DARK, HOT, LINE, METRICS, PROJECT, at, case, change, incident, past


def last(*events):
    return Rootcause(PROJECT).feed(events)[-1]


def causes(diagnosis):
    return [factor.cause for factor in diagnosis.causal_factors]


def test_an_incidents_own_ticket_is_no_evidence_for_it():
    ended = incident(0, DARK, age=9, ended_at=at(0, 8))
    diagnosis = last(incident(0, DARK), case(0, "lamp"), ended)
    assert causes(diagnosis) == ["unknown"]
    assert (diagnosis.closed_as, diagnosis.own_cases) == ("lamp", ("T0",))


def test_a_case_may_close_before_the_page_or_before_or_after_the_end():
    opened, ended, ticket = incident(0, DARK), incident(0, DARK, age=9, ended_at=at(0, 8)), case(0, "lamp")
    orders = [(ticket, opened, ended), (opened, ticket, ended), (opened, ended, ticket)]
    first, *others = (last(*events, incident(9, DARK)) for events in orders)
    assert causes(first)[0] == "lamp"
    assert all(other == first for other in others)


def test_early_snapshots_are_compared_with_early_ones():
    events = []
    for day in range(3):
        events += [incident(day, HOT), incident(day, DARK, age=7), case(day, "fan")]
    assert causes(last(*events, incident(9, HOT)))[0] == "fan"
    assert causes(last(*events, incident(9, DARK)))[0] == "unknown"
    assert causes(last(*events, incident(9, DARK, age=7)))[0] == "fan"


def test_a_case_takes_the_incident_on_its_own_devices():
    other = incident(0, HOT, id="other", devices=("d", "e", "f"))
    events = [other, incident(0, DARK), case(0, "lamp")]
    assert causes(last(*events, incident(9, DARK)))[0] == "lamp"
    assert causes(last(*events, incident(9, HOT)))[0] == "unknown"


HALL = tuple(f"d{n}" for n in range(30))


def test_a_ticket_for_one_device_of_many_is_about_their_incident_if_it_starts_with_it():
    prompt, later = (case(0, "lamp", devices=HALL[:1], start=at(0, hours), end=at(0, 9)) for hours in (1.5, 6))
    ended = incident(0, DARK, devices=HALL, age=9, ended_at=at(0, 9))
    assert (last(prompt, ended).closed_as, last(later, ended).closed_as) == ("lamp", None)
    assert causes(last(prompt, ended, incident(9, DARK, devices=HALL)))[0] == "lamp"


def test_a_ticket_for_each_device_makes_one_case_and_another_stands_in_if_that_is_corrected():
    tickets = [case(0, "lamp", id=name, devices=(name,)) for name in LINE]
    one, all_four = (last(incident(0, DARK), *own, incident(9, DARK)) for own in (tickets[:1], tickets))
    assert one == all_four
    withdrawn = case(0, "", id="a", devices=("a",))
    assert last(incident(0, DARK), *tickets, withdrawn, incident(9, DARK)).causal_factors[0].cases == ("b",)


def test_hyphens_and_the_encoding_of_accents_make_no_new_cause():
    events = past(("d\u00e9faut lampe", DARK), ("De\u0301faut-lampe", DARK))
    assert causes(last(*events, incident(9, DARK))) == ["d\u00e9faut lampe", "unknown"]


def test_a_pattern_takes_tickets_from_its_occurrences_as_evidence_and_stays_open():
    pattern = incident(0, HOT, age=24 * 15, shape="pattern", occurrences=[at(0), at(7), at(14)])
    assert causes(last(case(3, "lamp"), pattern))[0] == "unknown"
    diagnosis = last(case(7, "cleaning"), pattern)
    assert causes(diagnosis)[0] == "cleaning"
    assert "single occurrences" in diagnosis.causal_factors[0].evidence[0]
    assert diagnosis.closed_as is None


def test_cases_without_an_incident_still_name_causes():
    diagnosis = last(case(0, "lamp"), case(1, "lamp"), case(2, "fan", end=None), incident(9, DARK))
    assert causes(diagnosis) == ["unknown", "lamp", "fan"]
    assert diagnosis.causal_factors[1].cases == ("T1", "T0")


def test_a_corrected_ticket_replaces_the_earlier_one():
    assert causes(last(*past(("fan", DARK)), case(0, "lamp"), incident(9, DARK))) == ["lamp", "unknown"]


def test_a_redelivered_incident_gains_no_hindsight():
    first = incident(0, BLURRED)
    diagnoses = Rootcause(PROJECT).feed([first, incident(1, BLURRED), case(1, "lens"), first])
    assert diagnoses[-1] == diagnoses[0]


@st.composite
def streams(draw):
    events = []
    for day in range(draw(st.integers(1, 8))):
        devices = draw(st.sampled_from([LINE, LINE[:1], LINE[1:]]))
        story = [case(day, draw(st.sampled_from(["lamp", "LAMP", "fan", "unknown", ""])), devices=devices)]
        for age in (0, 2, 9):
            shifts = draw(st.dictionaries(st.sampled_from([*METRICS, "newer"]), st.floats(-1e9, 1e9), max_size=3))
            changes = [change(day, hours, devices=devices) for hours in draw(st.lists(st.integers(-99, 9), max_size=2))]
            story.append(incident(day, shifts, age=age, devices=devices, changes=changes))
        events += draw(st.permutations(story))
    return events


@settings(derandomize=True, max_examples=40, deadline=None)
@given(streams())
def test_batching_and_redelivery_change_nothing_and_confidences_are_probabilities(events):
    batch = Rootcause(PROJECT).feed(events)
    stage, singly = Rootcause(PROJECT), []
    for event in events:
        singly += stage.feed([event])
        stage.feed([event])
    assert singly == batch
    for diagnosis in batch:
        confidences = [factor.confidence for factor in diagnosis.causal_factors]
        assert confidences == sorted(confidences, reverse=True)
        assert min(confidences) >= 0
        assert sum(confidences) <= 1 + 1e-9
        assert causes(diagnosis).count("unknown") == 1
        assert all(factor.evidence for factor in diagnosis.causal_factors)
