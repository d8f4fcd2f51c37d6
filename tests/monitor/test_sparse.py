"""An objective with a value only every so many hours, as labels from a batch give."""

from datetime import timedelta

import numpy as np
import pytest

from tests.monitor.plant import Plant, at


def thinned(plant, hours):
    plant.values[plant.when(lambda time: bool(time.hour % hours or time.minute)), :, 0] = np.nan
    return plant


def faulty(hours, seed=0, devices=4):
    plant = Plant(days=28, seed=seed)
    plant.move(range(devices), plant.during(at(12), at(22)), quality=-8)
    return thinned(plant, hours)


@pytest.mark.parametrize("hours", [8, 24])
def test_a_lasting_fault_is_no_pattern_and_ends_at_the_first_healthy_value(hours):
    [incident] = faulty(hours, seed=1).incidents()
    assert (incident.recurrence, incident.started_at, incident.ended_at) == (None, at(12), at(22))


def test_one_bad_value_in_three_each_day_is_a_pattern():
    plant = Plant(days=28)
    plant.move(range(4), plant.when(lambda time: time.hour == 8) & plant.during(at(12)), quality=-8)
    [pattern] = [incident for incident in thinned(plant, 8).incidents() if incident.recurrence]
    assert (pattern.recurrence.start, len(pattern.devices), pattern.ended_at) == ("08:00", 4, None)


def test_blanks_between_faulty_values_are_no_flicker_to_wait_for():
    [incident] = faulty(8).incidents()
    assert incident.ended_at == at(22)
    assert incident.as_of <= at(22, 2)


@pytest.mark.parametrize(("hours", "seed"), [(24, 0), (24, 4), (8, 2), (8, 4)])
def test_one_device_is_not_kept_in_an_incident_by_the_noise_of_single_values(hours, seed):
    [incident] = faulty(hours, seed, devices=1).incidents()
    assert incident.ended_at == at(22)
    assert incident.as_of <= at(23, 2)


def test_the_events_are_the_same_for_any_batch_size():
    plant = faulty(24)
    assert plant.events(batch=7) == plant.events()


@pytest.mark.parametrize(("minutes", "every"), [(30, 12), (5, 24), (2, 30)])
def test_a_fault_pages_although_no_value_follows_another_at_once(minutes, every):
    plant = Plant(days=14, window=timedelta(minutes=minutes))
    plant.move([2], plant.during(at(12)), quality=-8)
    plant.values[np.arange(len(plant.times)) % every > 0, :, 0] = np.nan
    [incident] = [each for each in plant.incidents() if each.opened_at > at(10)]
    assert incident.devices == ("d02",)
    assert incident.opened_at <= at(12) + 3 * every * timedelta(minutes=minutes)
