import numpy as np
import pytest

from fleetwhy_actions.rollout.evidence import measure
from fleetwhy_runtime.derived import DERIVED
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.rollout import Target
from tests.explainer.events import START, plan, symptom
from tests.rollout.test_machine import Run

HOUR, BEGIN = 3600, int(START.timestamp())
CHANGED = BEGIN + 12 * HOUR
INCIDENT = plan(devices=("a",), symptoms=(symptom("accuracy"),)).diagnosis.incident


@pytest.fixture
def effects(shell):
    """On one device that was changed after 12 hours. `metrics` takes the time of a window."""

    def effects(hours, metrics, label_delay=0, incident=INCIDENT):
        shell.store(*(wire.Column(name=name, measure=name) for name in DERIVED))
        rng, times = np.random.default_rng(0), range(BEGIN, BEGIN + hours * HOUR, HOUR)
        for time in times:
            own = metrics(time) | {"labelled": 200, "count": 200}
            own["accuracy"] = rng.binomial(200, own["accuracy"]) / 200
            shell.store(wire.Window(device="a", start=utc(time), seconds=HOUR, metrics=own, label_delay=label_delay))
        target = Target(state="changed", changed_at=utc(CHANGED))
        rollout, time = (
            Run().rollout.model_copy(update={"devices": {"a": target}}),
            FleetTime(HOUR, BEGIN, BEGIN, times.stop),
        )
        found = shell.read(lambda connection: measure(connection, Project(), time, incident, rollout))
        return {each.metric: (each.verdict, each.windows) for each in found}

    return effects


@pytest.mark.parametrize(("hours", "found"), [(18, {}), (22, {"accuracy": ("better", 4)})])
def test_a_label_counts_for_the_time_of_its_inference(effects, hours, found):
    def metrics(time):
        return {"accuracy": 0.7 if BEGIN <= time - 6 * HOUR < CHANGED else 0.95}

    assert effects(hours, metrics, label_delay=6 * HOUR) == found


def test_a_change_that_mends_the_symptom_but_makes_calls_fail_is_worse(effects):
    found = effects(
        16,
        lambda time: {"accuracy": 0.95, "error_rate": 0.3} if time >= CHANGED else {"accuracy": 0.7, "error_rate": 0},
    )
    assert found == {"accuracy": ("better", 4), "error_rate": ("worse", 4)}


def test_without_objectives_wrong_answers_are_a_harm_and_what_any_other_model_changes_is_not(effects):
    def metrics(time):
        own = dict.fromkeys(("latency_p50_ms", "training_drift", "excess_error"), 0.9 if time >= CHANGED else 0.1)
        return own | ({"accuracy": 0.7, "yield": 0.95} if time >= CHANGED else {"accuracy": 0.95, "yield": 0.7})

    found = effects(16, metrics, incident=plan(devices=("a",), symptoms=(symptom("yield"),)).diagnosis.incident)
    assert found == {"yield": ("better", 4), "accuracy": ("worse", 4)}
