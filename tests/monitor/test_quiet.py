"""What must not page."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fleetwhy_schemas.project import ReferencePeriod
from tests.monitor.plant import Plant, at

ALL = range(12)


@pytest.mark.parametrize("seed", range(3))
def test_strongly_autocorrelated_noise(seed):
    plant = Plant(days=28, seed=seed)
    plant.values = 100 + 0.3 * lfilter([1], [1, -0.95], plant.values - 100, axis=0)
    assert plant.incidents() == []


def test_lone_spikes():
    plant = Plant()
    plant.values[100::37, :3, 1] += 50 * plant.rng.random(plant.values[100::37, :3, 1].shape) ** 4
    assert plant.incidents() == []


def test_windows_better_than_usual():
    plant = Plant()
    plant.move(ALL, plant.during(at(8), at(9)), quality=8, delay=-8)
    assert plant.incidents() == []


def test_evidence_alone():
    plant = Plant()
    plant.move(range(4), plant.during(at(8), at(9)), heat=20)
    assert plant.incidents() == []


def test_a_night_shift_on_both_sides_of_a_clock_change():
    plant = Plant(days=35, timezone="Europe/Berlin")
    plant.move(ALL, plant.when(lambda time: not 6 <= time.hour < 22), delay=10)
    assert plant.incidents() == []


def test_the_first_night_of_a_new_device_though_not_its_death_after_a_whole_day():
    plant = Plant()
    plant.silence([0, 1], plant.during(at(0), at(8, 8)))
    plant.silence([0], plant.when(lambda time: time.hour < 8))
    plant.silence([1], plant.during(at(9, 10)))
    [incident] = plant.incidents()
    assert (incident.devices, incident.started_at) == (("d01",), at(9, 10))


def test_idle_weekends_from_the_first_one_on():
    plant = Plant(days=21)
    plant.silence(range(4), plant.when(lambda time: time.weekday() >= 5))
    plant.silence(ALL, plant.when(lambda time: time.weekday() == 6))
    assert plant.incidents() == []


def test_the_last_values_of_a_shift_are_not_judged_again_in_the_pause():
    plant = Plant(seed=1)
    plant.silence(range(4), plant.when(lambda time: time.hour >= 14))
    plant.values[plant.during(at(10, 10), at(10, 11)), 0, 1] = 97.7
    plant.values[plant.during(at(10, 11), at(10, 14)), 0, 1] = 102.3
    assert plant.incidents() == []


def test_a_planned_stop():
    plant = Plant()
    plant.change(range(4), at(9, 2), "maintenance", "", "planned", until=at(9, 9))
    plant.silence([0, 1], plant.during(at(9, 2), at(9, 9)))
    plant.move([2, 3], plant.during(at(9, 2), at(9, 9)), quality=-50)
    assert plant.incidents() == []


def test_the_reference_period():
    plant = Plant(days=7)
    plant.project = plant.project.model_copy(update={"reference": ReferencePeriod(until=at(5))})
    plant.move([0], plant.during(at(3), at(3, 3)), delay=8)
    assert plant.incidents() == []


def test_a_weekend_that_is_always_slower_pages_only_the_first_time():
    plant = Plant(days=35)
    plant.move(ALL, plant.when(lambda time: time.weekday() >= 5), delay=4)
    assert all(incident.opened_at < at(7) for incident in plant.incidents())


def test_changeovers_once_they_are_known_but_not_a_new_recipe():
    plant = Plant(days=28)
    for line in range(3):
        devices = range(4 * line, 4 * line + 4)
        for day in np.arange(1 + line / 3, 24, 2.5):
            plant.change(devices, at(day), "product", "A", "B", domain="application")
            plant.change(devices, at(day + 1), "product", "B", "A", domain="application")
            plant.move(devices, plant.during(at(day), at(day + 1)), delay=6)
    plant.change(range(4), at(27), "product", "A", "C", domain="application")
    plant.move(range(4), plant.during(at(27)), delay=6)
    [incident] = [incident for incident in plant.incidents() if incident.opened_at > at(10)]
    assert (incident.started_at, incident.changes[0].new) == (at(27), "C")


def test_a_new_device_is_not_held_to_the_product_that_it_began_with():
    plant = Plant(days=22)
    for day in range(1, 21, 3):
        plant.change(range(4), at(day), "product", "A", "B", domain="application")
        plant.change(range(4), at(day + 1.5), "product", "B", "A", domain="application")
        plant.move(range(4), plant.during(at(day), at(day + 1.5)), delay=12)
    plant.silence([0], plant.during(at(0), at(18.2)))
    assert [incident for incident in plant.incidents() if incident.opened_at > at(12)] == []
    assert plant.events(batch=7) == plant.events()


def test_each_decision_to_stay_quiet_has_its_reason():
    plant = Plant()
    plant.values = 100 + (plant.values - 100).clip(-3, 3)
    plant.move([0], plant.during(at(6), at(6, 0.5)), delay=20)
    plant.move([1], plant.during(at(7), at(7, 1)), quality=20)
    plant.move([2], plant.during(at(8), at(8, 1.5)), heat=20)
    plant.silence([3], plant.during(at(9), at(9, 0.5)))
    plant.change([4], at(10), "maintenance", "", "planned", until=at(10, 2))
    plant.move([5], plant.during(at(11), at(11, 5)), delay=20)
    assert len(plant.incidents()) == 1
    assert {quiet.reason: (quiet.windows, quiet.device) for quiet in plant.monitor.quiet()} == {
        "learning": (12 * 48, "d11"),
        "too_brief": (1, "d00"),
        "better_than_usual": (2, "d01"),
        "evidence_only": (3, "d02"),
        "short_gap": (1, "d03"),
        "planned_stop": (4, "d04"),
    }
