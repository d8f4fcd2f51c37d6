import pytest

from tests.rootcause.events import HOT, case, incident
from tests.rootcause.test_ranking import factors

HEAT_FIRST, LAG_FIRST = {"heat": (0, 5), "lag": (1, 5)}, {"lag": (0, 5), "heat": (1, 5)}
TWINS = [
    event
    for day, (cause, onsets) in enumerate([("fan", HEAT_FIRST), ("overload", LAG_FIRST)] * 3)
    for event in (incident(day, HOT, onsets=onsets), case(day, cause))
]


@pytest.mark.parametrize(("cause", "onsets"), [("fan", HEAT_FIRST), ("overload", LAG_FIRST)])
def test_the_order_tells_apart_causes_that_differ_in_nothing_else(cause, onsets):
    best = factors(*TWINS, incident(50, HOT, onsets=onsets))[0]
    assert best.cause == cause
    assert best.confidence > 0.8
    assert "the order in which its metrics moved" in best.above_next


def test_the_order_is_told_for_and_against():
    fan, overload, _ = factors(*TWINS, incident(50, HOT, onsets={"heat": (0, 5), "lag": (1.5, 5)}))
    told = "heat began to move 1.5 h before lag; the same held in {} of 3 comparable cases with both onsets."
    assert fan.evidence[0] == told.format(3)
    assert overload.evidence[-1] == "Against it: " + told.format(0)


@pytest.mark.parametrize("onsets", [None, {"heat": (0, 600), "lag": (1, 600)}])
def test_vague_or_missing_onsets_decide_nothing(onsets):
    first, second, _ = factors(*TWINS, incident(50, HOT, onsets=onsets))
    assert first.confidence == pytest.approx(second.confidence, abs=0.03)
    assert not any("began to move" in sentence for sentence in (*first.evidence, *second.evidence))
