import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from fleetwhy_rootcause import Rootcause, learning
from tests.rootcause.events import BLURRED, DARK, HOT, METRICS, PROJECT, case, change, incident

LOOKS = {"lamp": DARK, "lens": BLURRED, "fan": HOT}


def plant(days, misfiled=0):
    """A lamp, a lens and a fan in turn, with some noise."""
    rng, events = np.random.default_rng(0), []
    for day in range(days):
        cause = list(LOOKS)[day % 3]
        signature = {metric: LOOKS[cause].get(metric, 0) + rng.normal(0, 0.3) for metric in METRICS}
        named = rng.choice(list(LOOKS)) if rng.random() < misfiled else cause
        events += [incident(day, LOOKS[cause], signature=signature), case(day, named)]
    return events


def last(*events):
    return Rootcause(PROJECT).feed(events)[-1]


def test_where_only_the_change_tells_causes_apart_it_comes_to_outweigh_a_stray_metric(monkeypatch):
    rng, events = np.random.default_rng(0), []
    for day in range(60):
        cause, component = [("bad model", "model"), ("bad batch", "lot")][day % 2]
        stray = {str(rng.choice(METRICS[2:])): rng.choice([-3, 3])}
        events += [incident(day, {"recall": -4} | stray, changes=[change(day, component=component)]), case(day, cause)]
    asked = [
        incident(100 + 10 * n, {"recall": -4, a: 3, b: -3}, changes=[change(100 + 10 * n, component="lot")])
        for n, (a, b) in enumerate(pairwise(METRICS[2:]))
    ]

    def confidence():
        diagnoses = Rootcause(PROJECT).feed([*events, *asked])[-len(asked) :]
        return sum(f.confidence for each in diagnoses for f in each.causal_factors if f.cause == "bad batch") / len(
            asked
        )

    learnt = confidence()
    monkeypatch.setattr(learning, "_FEWEST", 10**6)
    assert learnt > confidence() + 0.1


def test_misfiled_tickets_do_not_teach_that_evidence_is_worthless():
    events = plant(60, misfiled=0.3)
    best = last(*events, incident(99, DARK)).causal_factors[0]
    assert best.cause == "lamp"
    assert best.confidence >= np.mean([ticket.cause == "lamp" for ticket in events[1::6]])


def test_a_long_run_of_known_causes_leaves_room_for_a_new_one():
    diagnosis = last(*plant(90), incident(99, {"lag": 4, "ping": 5}))
    assert "A logistic regression on 90 of them" in diagnosis.method
    assert diagnosis.causal_factors[0].cause == "unknown"


def test_an_incidents_own_ticket_teaches_its_ranking_nothing():
    seen = [*plant(19), incident(50, DARK)]
    later = incident(50, DARK, age=1.5), incident(50, DARK, age=2, reason="Again.")
    plain, ticketed = last(*seen, *later), last(*seen, case(50, "fan"), *later)
    assert "logistic regression" in plain.method
    assert (ticketed.method, ticketed.causal_factors) == (plain.method, plain.causal_factors)


def test_the_evidence_shown_is_scaled_as_the_ranking_is():
    stage = Rootcause(PROJECT)
    stage.feed([*plant(30), asked := incident(99, DARK | {"heat": 3})])
    library, features = stage.history.library(asked), stage.open[asked.id].features
    plain, learnt = library.match(features), library.weigh(features)
    assert learnt.terms[:, :-2] == pytest.approx((plain.terms * library.learning.factors())[:, :-2])
    assert learnt.total() != pytest.approx(plain.total(), abs=0.5)


def test_scikit_learn_is_not_loaded_before_there_is_something_to_learn():
    script = (
        "import sys; from tests.rootcause.test_learning import last, plant\n"
        "last(*plant(10)); assert 'sklearn' not in sys.modules\n"
        "last(*plant(20)); assert 'sklearn' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_service_loads_scikit_learn_before_a_case_has_to_wait_for_it():
    script = "import sys, fleetwhy_rootcause.live.handler; assert 'sklearn.linear_model' in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
