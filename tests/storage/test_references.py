"""A model that was stored with its reference is watched without days of learning."""

import numpy as np
import pytest

from fleetwhy_runtime.model_file import describe
from fleetwhy_runtime.store import models
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Reference
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary, NumberInputs
from tests.agent.models import classifier
from tests.server.support import WINDOW, Shell


def summaries(start, names, rows=200, offset=0, accuracy=0.95):
    """Synthetic."""
    random = np.random.default_rng([start, rows])
    values = random.normal([offset, offset], size=(rows, 2))
    numbers = NumberInputs(
        names=names,
        count=[rows] * 2,
        missing=[0] * 2,
        mean=values.mean(0).tolist(),
        squares=(values.var(0) * rows).tolist(),
        lowest=values.min(0).tolist(),
        highest=values.max(0).tolist(),
    )
    hits = int(random.binomial(rows, accuracy))
    classes = {"names": ["OK", "NOK"], "predicted": [rows, 0], "actual": [hits, rows - hits], "hits": [hits, 0]}
    return InferenceSummary(count=rows, numbers=numbers), LabelSummary(start=utc(start), count=rows, classes=classes)


@pytest.fixture
def plant(database):
    shell, (inferences, labels) = Shell(database, Project(window="30m")), summaries(0, ("width", "mass"), rows=2000)
    model = describe(classifier(), "m", "generated", "", utc(0), Reference(inferences=inferences, labels=labels))
    with database.writing() as connection:
        models.add(connection, model, classifier())
    shell.send(Device(device="a", attributes={"model": "v1", "model_hash": model.hash[:12]}))
    return shell


def run(shell, windows, **fault):
    for _ in range(windows):
        inference, labels = summaries(shell.now, ("x[0]", "x[1]"), **fault)
        window = wire.Window(device="a", start=utc(shell.now), seconds=WINDOW, inference=inference, labels=[labels])
        shell.wait(WINDOW)
        shell.send(window)


def test_a_model_that_does_as_in_validation_does_not_page(plant):
    run(plant, 12)
    assert plant.incidents == ()


@pytest.mark.parametrize(("fault", "metric"), [({"offset": 3}, "training_drift"), ({"accuracy": 0.6}, "excess_error")])
def test_a_fault_that_is_there_from_the_first_window_pages_within_hours(plant, fault, metric):
    run(plant, 8, **fault)
    [incident] = plant.incidents
    assert (incident.metrics[0], incident.symptoms[0].against) == (metric, "limit")
    assert ("x[0]" in str(incident.symptoms[0].remarks)) == (metric == "training_drift")


def test_the_reference_does_not_hold_for_the_next_model(plant):
    run(plant, 2)
    plant.send(Change(time=utc(plant.now), device="a", component="model_hash", new="0" * 12))
    run(plant, 8, offset=3, accuracy=0.6)
    assert plant.incidents == ()
