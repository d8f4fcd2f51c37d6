"""In a large fleet only some devices and groups are looked at for each alarm, and that loses nothing."""

import numpy as np
import pytest

from fleetwhy_monitor.alarms import scan
from tests.monitor.plant import Plant, at

DEVICES = 300


def named(devices):
    return tuple(sorted(f"d{device:02}" for device in devices))


def test_a_fault_on_more_devices_than_are_first_suspected_has_them_all_in_its_first_page():
    plant = Plant(days=6, devices=DEVICES)
    hit = plant.rng.choice(DEVICES, 40, replace=False)
    plant.move(hit, plant.during(at(5, 6)), delay=7, heat=7)
    events = plant.events()
    assert {event.id for event in events} == {events[0].id}
    assert events[0].devices == events[-1].devices == named(hit)


def test_a_strong_fault_on_a_scattered_quarter_is_not_taken_for_a_weak_one_on_all():
    plant = Plant(days=6, devices=DEVICES)
    hit = plant.rng.choice(DEVICES, 70, replace=False)
    plant.move(hit, plant.during(at(5, 6)), delay=7, heat=7)
    events = plant.events()
    assert all(set(event.devices) <= set(named(hit)) for event in events)
    assert (events[-1].id, events[-1].devices) == (events[0].id, named(hit))


def test_a_faint_device_is_counted_in_with_its_line():
    plant = Plant(days=6, devices=DEVICES)
    plant.move(range(280, 283), plant.during(at(5, 6)), delay=4)
    plant.move([283], plant.during(at(5, 6)), delay=2.5)
    [incident] = plant.incidents()
    assert (incident.devices, incident.shared) == (named(range(280, 284)), {"line": "L70"})


def test_a_device_that_a_bad_rollout_reaches_days_later_joins_its_incident():
    plant = Plant(days=6, devices=DEVICES)
    for devices, time in ((range(144, DEVICES), at(4)), ([1], at(5, 12))):
        plant.change(devices, time, "os", "1", "2")
        plant.move(devices, plant.during(time), delay=7)
    [incident] = plant.incidents()
    assert incident.devices == named([1, *range(144, DEVICES)])


def test_a_bad_rollout_that_takes_days_pages_once_and_is_named_on_all_its_devices():
    plant = Plant(days=6, devices=DEVICES)
    hit = plant.rng.choice(DEVICES, 60, replace=False)
    for hours, device in enumerate(hit):
        plant.change([device], at(3, hours), "os", "1", "2")
        plant.move([device], plant.during(at(3, hours)), delay=6)
    [incident] = plant.incidents()
    [change] = incident.changes
    assert incident.devices == change.devices == named(hit)
    assert (incident.shared, change.time, change.healthy_devices) == ({"os": "2"}, at(3), 0)


def test_a_long_fault_on_the_whole_fleet_has_its_true_size_in_a_metric_with_a_high_level():
    plant = Plant(days=6, devices=DEVICES)
    plant.values[..., 1] += 100_000
    plant.move(range(DEVICES), plant.during(at(4, 6)), delay=5)
    [incident] = plant.incidents()
    [symptom] = incident.symptoms
    assert (symptom.observed, symptom.expected) == (100_105, 100_100)


def test_peers_are_given_for_a_metric_that_few_devices_have():
    plant = Plant(days=6, devices=DEVICES)
    plant.values[:, np.isin(range(DEVICES), [1, 2, 3, 5], invert=True), 1] = np.nan
    plant.move([1], plant.during(at(5, 6)), delay=8)
    [incident] = plant.incidents()
    assert incident.symptoms[0].peers == pytest.approx(100, abs=1)


@pytest.fixture(scope="module")
def troubled():
    plant = Plant(days=5, devices=DEVICES)
    plant.move(range(8, 12), plant.during(at(3, 6), at(3, 20)), delay=6)
    plant.move([150], plant.during(at(3, 6), at(4, 2)), quality=-9)
    plant.change(range(7, 200, 30), at(3, 12), "os", "1", "2")
    plant.move(range(7, 200, 30), plant.during(at(3, 13)), delay=2, heat=-3)
    return plant, plant.events()


def test_faults_that_begin_together_in_different_metrics_page_apart(troubled):
    latest = {event.id: event for event in troubled[1]}
    assert {each.devices for each in latest.values()} == {named(range(8, 12)), named([150]), named(range(7, 200, 30))}


@pytest.mark.parametrize("batch", [1, 13])
def test_any_batch_size_gives_the_same_events(troubled, batch):
    plant, events = troubled
    assert plant.events(batch=batch) == events


def test_weighing_every_group_gives_the_same_events(troubled, monkeypatch):
    plant, events = troubled
    monkeypatch.setattr(scan, "_ROUNDING", -1)
    assert plant.events() == events
