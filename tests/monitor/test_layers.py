"""One incident on top of another, in the same metric."""

from datetime import timedelta

import numpy as np
import pytest

from tests.monitor.plant import Plant, at


def with_a_collapse(size, devices, until=None):
    plant = Plant(days=15)
    plant.move(range(4), plant.during(at(8)), quality=-size)
    plant.move(devices, plant.during(at(11), until), quality=-70)
    return plant


@pytest.mark.parametrize("devices", [[1], [0, 1, 2, 3]])
@pytest.mark.parametrize("size", [3, 5, 6, 8, 12, 30])
def test_a_collapse_within_an_old_incident_is_one_of_its_own(size, devices):
    plant = with_a_collapse(size, devices, until=at(13))
    old, new = plant.incidents()
    assert (len(old.devices), old.ended_at) == (4, None)
    assert at(11) < new.opened_at <= at(11, 4)
    assert new.devices == tuple(plant.names[each] for each in devices)
    assert at(13) <= new.ended_at <= at(13, 1)
    assert new.symptoms[0].observed == pytest.approx(100 - size - 70, abs=2)


@pytest.mark.parametrize("until", [None, at(12), at(14)])
@pytest.mark.parametrize("size", [3, 30])
def test_the_old_incident_is_not_charged_for_it(size, until):
    old, _ = with_a_collapse(size, [1], until).incidents()
    assert old.symptoms[0].observed == pytest.approx(100 - size, abs=0.6)
    assert old.summed_loss == pytest.approx(10 * size * 4 * 7 * 24, rel=0.1)


@pytest.mark.parametrize("minutes", [5, 30])
@pytest.mark.parametrize("hours", [8, 72])
def test_one_that_begins_after_a_stop_pages_and_ends(minutes, hours):
    plant = Plant(days=15, window=timedelta(minutes=minutes))
    plant.move(range(4), plant.during(at(7)), quality=-15)
    plant.stop([1], at(12, -hours), at(12))
    plant.move([1], plant.during(at(12), at(13)), quality=-60)
    _, new = plant.incidents()
    assert at(12) < new.opened_at <= at(12, 4)
    assert at(13) <= new.ended_at <= at(13, 1)


def test_it_stays_open_when_the_old_one_ends():
    plant = Plant(days=15)
    plant.move(range(4, 12), plant.during(at(8), at(13)), quality=-8)
    plant.move([5], plant.during(at(11)), quality=-70)
    old, new = plant.incidents()
    assert old.ended_at is not None
    assert (new.devices, new.ended_at) == (("d05",), None)


def test_the_events_are_the_same_in_any_batches():
    plant = with_a_collapse(30, [1], until=at(13))
    assert plant.events(batch=1) == plant.events(batch=7) == plant.events()


def test_a_fault_that_grows_with_the_days_load_is_no_collapse():
    plant = Plant(days=15)
    plant.move(range(12), plant.when(lambda time: 6 <= time.hour < 22), delay=200)
    plant.values[plant.during(at(8, 23)), :4, 1] *= 1.2
    assert len(plant.incidents()) == 1


def test_nor_is_a_steep_ramp_or_a_metric_that_got_far_better():
    plant = Plant(days=15)
    rows = plant.during(at(8))
    plant.move(range(4), rows, quality=np.linspace(-5, -300, rows.sum()), delay=-30)
    assert len(plant.incidents()) == 1
