"""The PCs of a line that share their noise are one witness, not eight."""

import numpy as np
import pytest

from fleetwhy_schemas.fleet import Device
from tests.monitor.plant import Plant, at

LINES, EACH = 12, 8


def lines_that_share(share, names_lines=True):
    """Now and then a model reaches just one line, which makes a group of a kind that is seldom so alike."""
    plant = Plant(days=21, devices=LINES * EACH)
    common = plant.rng.standard_normal((len(plant.times), LINES, 3)).repeat(EACH, 1)
    plant.values = 100 + np.sqrt(share) * common + np.sqrt(1 - share) * (plant.values - 100)
    plant.devices = [
        Device(device=name, attributes={"model": "1", "line": f"L{i // EACH}" * names_lines, "board": "ab"[i % 2]})
        for i, name in enumerate(plant.names)
    ]
    for line, day in enumerate(range(3, 21, 3)):
        plant.change(range(line * EACH, (line + 1) * EACH), at(day), "model", "1", f"1.{day}", domain="ai")
    return plant


@pytest.mark.parametrize(("share", "names_lines"), [(0.7, True), (1, True), (1, False)])
def test_their_noise_does_not_page(share, names_lines):
    assert lines_that_share(share, names_lines).incidents() == []


def test_their_fault_pages_once():
    plant = lines_that_share(0.7)
    plant.move(range(EACH), plant.during(at(15), at(16)), quality=-3)
    [incident] = plant.incidents()
    assert incident.devices == plant.names[:EACH]
    assert incident.opened_at <= at(15, 4)


def test_counts_that_mostly_stay_the_same_are_not_in_lockstep():
    plant = Plant(days=11, seed=4, devices=LINES * EACH)
    errors = np.where(plant.during(at(10, 5)), 0.7, 0.2)[:, None]
    plant.values[..., 0] = 100 - plant.rng.poisson(errors, plant.present.shape)
    assert any(at(10, 5) < incident.opened_at <= at(10, 6) for incident in plant.incidents())
