"""A fault must not become the normal, or hide behind a pattern."""

import pickle
from datetime import timedelta

import numpy as np
import pytest

from tests.monitor.plant import Plant, at


@pytest.mark.parametrize("devices", [6, 12])
def test_a_long_fault_of_half_or_all_the_fleet_leaves_the_normal_as_it_was(devices):
    plant = Plant(days=35)
    plant.move(range(devices), plant.during(at(8), at(18)), quality=-8)
    [incident] = plant.incidents()
    assert (incident.started_at, incident.ended_at) == (at(8), at(18))


def test_one_good_weekend_does_not_make_the_next_one_bad():
    plant = Plant(days=21)
    plant.move(range(12), plant.during(at(5), at(7)), quality=8)
    assert plant.incidents() == []


@pytest.mark.parametrize("devices", [1, 4, 12])
def test_a_ramp_over_weeks_pages(devices):
    plant = Plant(days=35)
    rows = plant.during(at(8))
    plant.move(range(devices), rows, quality=np.linspace(0, -8, rows.sum()))
    paged = {device for incident in plant.incidents() if incident.ended_at is None for device in incident.devices}
    assert paged == set(plant.names[:devices])


@pytest.mark.parametrize("every", [2, 3, 4])
def test_single_bad_windows_that_keep_coming_are_one_incident(every):
    plant = Plant()
    plant.move([3], plant.during(at(8), at(12)) & (np.arange(len(plant.times)) % every == 0), quality=-50)
    [incident] = plant.incidents()
    assert incident.opened_at < at(8, 8)
    assert at(11, 20) < incident.ended_at <= at(12, 2)


def test_a_known_pattern_does_not_hide_a_far_larger_fault():
    plant = Plant(days=17)
    plant.move([0, 1, 2], plant.when(lambda time: 6 <= time.hour < 9), quality=-5)
    plant.move([0, 1, 2], plant.during(at(15, 6), at(15, 9)), quality=-90)
    [incident] = [each for each in plant.incidents() if each.opened_at > at(12)]
    assert (incident.started_at, incident.recurrence) == (at(15, 6), None)


@pytest.mark.parametrize("hours", [48, 53, 58, 63, 90])
def test_a_symptom_keeps_its_onset_when_the_start_has_passed_out_of_reach(hours):
    plant = Plant(days=11)
    plant.move([2], plant.during(at(8, -hours), at(8)), delay=8)
    [incident] = plant.incidents()
    assert incident.symptoms[0].onset.time == at(8, -hours)


def with_a_new_lot_each_hour(days):
    plant = Plant(days=days)
    for hour in range(24 * days):
        for device in range(12):
            plant.change([device], at(0, hour), "lot", f"{device}-{hour + 999}", f"{device}-{hour + 1000}")
    return plant


def test_values_that_never_come_back_are_forgotten():
    def size(days):
        (plant := with_a_new_lot_each_hour(days)).incidents()
        return len(pickle.dumps(plant.monitor))

    assert size(days=36) < 1.05 * size(days=16)


def test_an_old_incident_still_names_a_value_that_no_device_has_any_more():
    plant = with_a_new_lot_each_hour(days=24)
    plant.change([0, 1, 2, 5, 9], at(7), "os", "1", "2", domain="system")
    plant.change([0, 1, 2, 5, 9], at(9), "os", "2", "1", domain="system")
    plant.move([0, 1, 2, 5, 9], plant.during(at(7)), quality=-8)
    plant.change([3], at(22), "os", "1", "2", domain="system")
    plant.move([3], plant.during(at(22)), quality=-8)
    [incident] = plant.incidents()
    assert (len(incident.devices), incident.shared) == (6, {"os": "2"})


@pytest.mark.parametrize("devices", [1, 4, 12])
@pytest.mark.parametrize("gain", [2, 30])
def test_a_change_for_the_better_does_not_hide_next_weeks_fault(devices, gain):
    plant = Plant(days=21)
    plant.move(range(devices), plant.during(at(10, 7)), quality=gain)
    plant.move(range(devices), plant.during(at(17, 5)), quality=-3)
    [incident] = plant.incidents()
    assert at(17, 5) < incident.opened_at <= at(17, 11 if devices == 1 else 7)


@pytest.mark.parametrize("spell", [(at(8, 7), at(10, 7)), (at(8, 15), at(10, 4))])
def test_the_old_level_does_not_page_after_two_good_days(spell):
    plant = Plant(days=15)
    plant.move(range(12), plant.during(*spell), quality=8)
    assert plant.incidents() == []


@pytest.mark.parametrize("devices", [1, 4, 12])
def test_the_page_for_the_old_level_after_a_holiday_ends_within_two_days(devices):
    plant = Plant(days=30)
    plant.move(range(devices), plant.during(at(15), at(19, 6)), delay=-15, heat=-8)
    [incident] = plant.incidents()
    assert at(19, 6) < incident.opened_at < incident.ended_at <= at(21, 6)


@pytest.mark.parametrize(("changed", "heat"), [(4, 0), (3, 0), (0, 10)])
def test_a_fall_back_to_the_old_level_stays_open_after_a_change_or_with_other_news(changed, heat):
    plant = Plant(days=30)
    plant.move(range(4), plant.during(at(15), at(19, 6)), delay=-15)
    plant.move(range(4), plant.during(at(19, 6)), heat=heat)
    plant.change(range(changed), at(19, 6), "os", "1", "2", domain="system")
    [incident] = plant.incidents()
    assert incident.ended_at is None


@pytest.mark.parametrize("minutes", [2, 10, 30])
@pytest.mark.parametrize("days", [12, 14])
def test_an_incident_keeps_its_symptom_over_a_long_stop(minutes, days):
    plant = Plant(days=days, window=timedelta(minutes=minutes))
    plant.move([2], plant.during(at(9, 1), at(9, 5)), quality=-8)
    plant.stop([2], at(9, 5), at(13))
    [incident] = plant.incidents()
    assert (incident.ended_at is None) == (days == 12)
    assert incident.symptoms[0].observed == pytest.approx(92, abs=1)


def test_a_good_first_day_is_no_level_to_have_crept_from():
    plant = Plant(days=24)
    plant.silence([0], plant.during(at(0), at(8)))
    plant.move([0], plant.during(at(8), at(9)), delay=-3)
    assert [incident for incident in plant.incidents() if incident.opened_at > at(14) or not incident.ended_at] == []
