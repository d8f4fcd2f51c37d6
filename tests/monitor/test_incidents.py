import numpy as np
import pytest

from tests.monitor.plant import WINDOW, Plant, at

LINE = range(4, 8)


def test_a_fault_on_a_line_is_one_incident_with_its_whole_story():
    plant = Plant()
    plant.move(LINE, plant.during(at(8, 10), at(8, 20)), quality=-4, heat=6)
    [incident] = plant.incidents()
    assert incident.devices == ("d04", "d05", "d06", "d07")
    assert incident.shared == {"line": "L1"}
    assert (incident.started_at, incident.ended_at) == (at(8, 10), at(8, 20))
    assert incident.opened_at <= at(8, 10) + 2 * WINDOW
    quality, heat = incident.symptoms
    assert (heat.metric, heat.worse, heat.cost_per_hour) == ("heat", False, None)
    assert (quality.observed, quality.expected) == pytest.approx((96, 100), abs=0.4)
    assert quality.cost_per_hour == pytest.approx(4 * 10 * 4, rel=0.1)


def test_a_rollout_that_harms_one_board_names_both_and_the_change():
    plant = Plant()
    plant.change(range(8), at(8, 9), "os", "1", "2")
    plant.move([0, 2, 4, 6], plant.during(at(8, 9), at(8, 18)), delay=5)
    plant.change(range(8), at(8, 18), "os", "2", "1")
    [incident] = plant.incidents()
    assert incident.shared == {"os": "2", "board": "a"}
    [change] = incident.changes
    assert (change.new, len(change.devices), change.healthy_devices) == ("2", 4, 4)


def test_a_shift_too_weak_for_one_device_shows_on_the_group():
    plant = Plant()
    plant.move(range(0, 12, 2), plant.during(at(9, 2), at(9, 12)), quality=-1.2)
    [incident] = plant.incidents()
    assert incident.shared == {"board": "a"}


def test_a_ramp_is_called_a_ramp():
    plant = Plant()
    rows = plant.during(at(8), at(9))
    plant.move([3], rows, delay=np.linspace(0, 6, rows.sum()), heat=np.linspace(0, 20, rows.sum()))
    [incident] = plant.incidents()
    assert (incident.devices, incident.shape) == (("d03",), "ramp")
    assert abs(incident.started_at - at(8)) <= 6 * WINDOW


def test_two_problems_at_once_stay_two_even_on_one_device():
    plant = Plant()
    plant.move(LINE, plant.during(at(8), at(9, 12)), quality=-4)
    plant.move([5], plant.during(at(8, 14), at(9)), delay=6, heat=6)
    assert [incident.devices for incident in plant.incidents()] == [("d04", "d05", "d06", "d07"), ("d05",)]


def test_an_incident_grows_as_a_fault_spreads():
    plant = Plant()
    for device in LINE:
        plant.move([device], plant.during(at(8, device), at(9)), quality=-6, heat=6)
    [incident] = plant.incidents()
    assert incident.shared == {"line": "L1"}
    assert incident.joined_at["d04"] < incident.joined_at["d07"]


def test_a_fault_that_lasts_is_not_learnt_as_normal():
    plant = Plant(days=21)
    plant.move([1], plant.during(at(6)), quality=-4)
    [incident] = plant.incidents()
    assert incident.ended_at is None
    assert incident.symptoms[0].expected == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize("level", [60, 79.3])
def test_a_normal_beyond_the_objective_pages_once(level):
    plant = Plant()
    plant.move([2], plant.during(at(0)), quality=level - 100)
    [incident] = plant.incidents()
    assert (incident.devices, incident.ended_at, incident.symptoms[0].expected) == (("d02",), None, 80)


def test_a_device_is_watched_from_its_third_day():
    plant = Plant(days=10)
    plant.silence([11], plant.during(at(0), at(5, 13)))
    plant.move([11], plant.during(at(7, 14)), delay=12)
    [incident] = plant.incidents()
    assert (incident.devices, incident.started_at) == (("d11",), at(7, 14))


def test_silence_pages_and_ends_when_the_devices_are_back():
    plant = Plant()
    plant.silence(LINE, plant.during(at(9, 3), at(9, 9)))
    [incident] = plant.incidents()
    assert (incident.shape, incident.shared) == ("silence", {"line": "L1"})
    assert (incident.started_at, incident.ended_at) == (at(9, 3), at(9, 9))


def test_a_gap_of_years_is_crossed_and_what_follows_is_watched():
    plant = Plant()
    plant.times[-200:] = [time.replace(year=2055) for time in plant.times[-200:]]  # the same weekdays
    plant.move([0], plant.during(plant.times[-20]), delay=8)
    assert [incident.shape for incident in plant.incidents()] == ["silence", "step"]


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-12), (0, 1e25), (50_000, 1)])
def test_units_do_not_matter(origin, unit):
    plant = Plant(days=10)
    plant.move(LINE, plant.during(at(8, 10), at(8, 20)), delay=4)
    plant.values[..., 1] = origin + unit * plant.values[..., 1]
    [incident] = plant.incidents()
    assert incident.symptoms[0].shift == pytest.approx(4, abs=0.5)


def test_a_metric_that_is_mostly_zero_keeps_a_normal_near_zero():
    plant = Plant(days=70)
    plant.values[..., 2] = 0.004 * (plant.rng.random(plant.present.shape) < 0.06)
    plant.move(LINE, plant.during(at(68), at(68, 8)), delay=4, heat=0.02)
    [incident] = plant.incidents()
    assert 0 <= incident.symptoms[1].expected < 0.001


def test_idle_hours_within_an_incident_cost_nothing():
    plant = Plant(days=21)
    plant.silence(range(12), plant.when(lambda time: time.weekday() >= 5))
    plant.move(LINE, plant.during(at(11, 14), at(14, 10)), quality=-5)
    [incident] = plant.incidents()
    assert incident.active_hours == 20


def test_one_device_that_dies_on_its_first_saturday_pages_that_day():
    plant = Plant(days=8, devices=5)
    plant.silence([1], plant.during(at(5)))
    [incident] = plant.incidents()
    assert incident.started_at == at(5)


def test_a_flickering_fault_pages_once():
    plant = Plant()
    plant.move(LINE, plant.during(at(8), at(9)) & plant.when(lambda time: time.hour % 3 == 0), delay=7, heat=7)
    [incident] = plant.incidents()
    assert incident.ended_at >= at(8, 22)


def test_a_faint_fault_pages_only_if_evidence_bears_it_out():
    def pages(heat):
        plant = Plant()
        rows = plant.during(at(9), at(9, 2))
        plant.values[rows, 3, 1] = 102.7
        plant.move([3], rows, heat=heat)
        return plant.incidents()

    assert pages(heat=0) == []
    assert "other metrics" in pages(heat=8)[0].reason


def test_the_sensitivity_setting_trades_misses_for_false_pages():
    def pages(rate):
        plant = Plant()
        plant.project = plant.project.model_copy(update={"false_pages_per_1000_device_days": rate})
        for device in range(12):
            plant.move([device], plant.during(at(3 + device * 0.9), at(3 + device * 0.9, 3)), delay=2.5 + device / 4)
        return len(plant.incidents())

    assert pages(0.001) < pages(1) < pages(100)


def test_the_first_device_may_come_days_after_the_first_window():
    plant = Plant(days=8)
    plant.silence(range(12), plant.during(at(0), at(2, 5)))
    plant.move([3], plant.during(at(7)), delay=8)
    [incident] = plant.incidents(origin=at(0))
    assert incident.started_at == at(7)


@pytest.mark.parametrize("devices", [1, 4])
def test_a_whole_fleet_that_dies_in_its_first_week_pages(devices):
    plant = Plant(days=4, devices=devices)
    plant.silence(range(devices), plant.during(at(1, 10), at(3, 20)))
    [incident] = plant.incidents()
    assert (incident.shape, incident.started_at, len(incident.devices)) == ("silence", at(1, 10), devices)


def test_a_step_beyond_the_objective_pages_on_the_first_day():
    plant = Plant(days=3)
    plant.move([2], plant.during(at(0, 10), at(0, 19)), quality=-35)
    [incident] = plant.incidents()
    assert (incident.devices, incident.started_at, incident.ended_at) == (("d02",), at(0, 10), at(0, 19))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("hours", "shape"), [(24, "step"), (2, "pattern")])
def test_a_sensor_that_reports_the_largest_float_is_reported_like_any_fault(hours, shape):
    plant = Plant()
    plant.values[plant.when(lambda time: time >= at(4) and time.hour < hours), 2, 1] = np.finfo(np.float32).max
    incident = next(each for each in plant.incidents() if each.shape == shape)
    assert (incident.devices, incident.symptoms[0].metric) == (("d02",), "delay")
