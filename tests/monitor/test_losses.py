"""The loss is what was planted: each unit of quality costs 10 for each device-hour."""

from datetime import timedelta

import numpy as np
import pytest

from fleetwhy_actions.losses import doing_nothing
from fleetwhy_schemas.project import Project
from tests.monitor.plant import Plant, at


def planted(*parts):
    return pytest.approx(sum(10 * size * devices * days * 24 for size, devices, days in parts), rel=0.03)


def deviation(plant):
    [incident] = [each for each in plant.incidents() if each.shape in ("step", "ramp")]
    return incident


@pytest.mark.parametrize("minutes", [5, 30, 60])
def test_a_partial_recovery_does_not_lower_it(minutes):
    plant = Plant(days=21, window=timedelta(minutes=minutes))
    plant.move(range(4), plant.during(at(8), at(14)), quality=-15)
    plant.move(range(4), plant.during(at(14), at(20)), quality=-5)
    incident = deviation(plant)
    assert doing_nothing(incident, plant.project, None).cost_so_far == planted((15, 4, 6), (5, 4, 6))
    assert incident.symptoms[0].observed == pytest.approx(90, abs=0.5)


def test_devices_that_stand_or_are_gone_add_nothing():
    plant = Plant(days=20)
    plant.move(range(4), plant.during(at(8)), quality=-8)
    plant.stop([1, 2], at(10), at(200))
    plant.silence([3], plant.during(at(11)))
    assert deviation(plant).summed_loss == planted((8, 1, 12), (8, 2, 2), (8, 1, 3))


def test_nor_does_a_shutdown_of_weeks():
    plant = Plant(days=36)
    plant.move(range(4), plant.during(at(8), at(34)), quality=-8)
    plant.stop(range(12), at(10), at(31))
    incident = deviation(plant)
    assert (incident.active_hours, incident.summed_loss) == (5 * 24, planted((8, 4, 5)))


@pytest.mark.parametrize("minutes", [5, 30])
def test_a_metric_that_is_no_longer_reported_stands_in_for_one_day(minutes):
    plant = Plant(days=18, window=timedelta(minutes=minutes))
    plant.move(range(4), plant.during(at(8)), quality=-8)
    plant.values[plant.during(at(10)), :, 0] = np.nan
    assert deviation(plant).summed_loss == planted((8, 4, 3))


def test_a_silence_counts_each_device_until_it_is_back():
    plant = Plant(days=12)
    plant.silence(range(4), plant.during(at(9), at(9, 3)))
    plant.silence([0], plant.during(at(9)))
    [incident] = plant.incidents()
    stakes = doing_nothing(incident, Project(downtime_cost_per_hour=100), None)
    assert (stakes.cost_per_hour, stakes.cost_so_far) == (100, 100 * (72 + 3 * 3))


@pytest.mark.parametrize("minutes", [1, 5, 10])
def test_an_incident_that_reopens_keeps_what_it_had_lost(minutes):
    plant = Plant(days=5, devices=4, window=timedelta(minutes=minutes))
    plant.move([1], plant.during(at(3), at(3, 22.5)) | plant.during(at(4), at(4, 6)), quality=-10)
    assert deviation(plant).summed_loss == planted((10, 1, 28.5 / 24))


@pytest.mark.parametrize("hour", [4, 4.2, 4.4])
def test_a_start_that_has_left_the_trail_by_the_end_is_counted(hour):
    plant = Plant(days=4, devices=4, window=timedelta(minutes=1))
    plant.move([1], plant.during(at(3, hour), at(3, hour + 1.5)), quality=-10)
    assert deviation(plant).summed_loss == planted((10, 1, 1.5 / 24))


def test_healthy_windows_before_midnight_do_not_dilute_the_symptom():
    plant = Plant(days=5, devices=4, window=timedelta(minutes=1))
    plant.move([1], plant.during(at(3, 21.4), at(3, 23.1)), quality=-10)
    assert deviation(plant).symptoms[0].observed == pytest.approx(90, abs=0.3)


def test_a_stop_from_after_its_end_over_midnight_does_not_shorten_it():
    plant = Plant(days=12)
    plant.move([1], plant.during(at(9, 10), at(9, 16)), quality=-10)
    plant.stop([1], at(9, 16.5), at(10, 8))
    assert deviation(plant).active_hours == 6


@pytest.mark.parametrize(("stopped", "days"), [(1, 5), (12, 21)])
def test_a_silence_costs_nothing_while_the_last_silent_device_is_meant_to_stand(stopped, days):
    plant = Plant(days=19 + days)
    plant.silence(range(4), plant.during(at(16), at(16, 3)))
    plant.silence([0], plant.during(at(16)))
    plant.stop(range(stopped), at(17), at(17 + days))
    [incident] = plant.incidents()
    assert incident.device_hours == 3 * 24 + 3 * 3


def test_a_silence_of_the_whole_fleet_counts_however_long_it_is():
    plant = Plant(days=39)
    plant.silence(range(12), plant.during(at(17), at(38)))
    [incident] = plant.incidents()
    assert incident.active_hours == 21 * 24
