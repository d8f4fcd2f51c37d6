"""Windows under ten minutes are not kept for a whole day, but learnt from as blocks."""

import pickle
import zlib
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import delete, select

from fleetwhy_monitor import arrays
from fleetwhy_runtime.store import checkpoints, tables
from fleetwhy_runtime.store.database import open_folder
from tests.monitor.plant import Plant, at


def short(days, minutes=2, **more):
    return Plant(days=days, window=timedelta(minutes=minutes), **more)


@pytest.mark.parametrize("minutes", [1, 7])
def test_the_normal_has_the_spread_of_one_window_and_follows_the_shifts(minutes):
    plant = short(days=6, minutes=minutes, devices=4)
    plant.move(range(4), plant.when(lambda time: time.hour < 12), heat=10)
    plant.move([1], plant.during(at(5, 6)), quality=-5, heat=5)
    [incident] = plant.incidents()
    assert (incident.devices, len(incident.symptoms)) == (("d01",), 2)
    assert abs(incident.started_at - at(5, 6)) <= timedelta(minutes=minutes)
    assert incident.symptoms[0].high - incident.symptoms[0].low == pytest.approx(4, abs=0.5)
    assert incident.symptoms[1].observed - incident.symptoms[1].expected == pytest.approx(5, abs=0.5)


def test_a_long_fault_stays_out_of_the_normal_and_its_idle_hours_cost_nothing():
    plant = short(days=9)
    plant.silence(range(12), plant.when(lambda time: time.hour >= 18))
    plant.move([2], plant.during(at(3, 6), at(8, 6)), delay=5)
    [incident] = [each for each in plant.incidents() if each.shape != "silence"]
    assert abs(incident.ended_at - at(8, 6)) <= timedelta(minutes=4)
    assert incident.active_hours == pytest.approx(5 * 18, abs=0.5)


@pytest.mark.parametrize("hour", [3, 22])
def test_a_pattern_has_all_its_symptoms_though_its_windows_are_gone(hour):
    plant = short(days=12)
    plant.move([1, 8], plant.when(lambda time: time.hour == hour) & plant.during(at(3)), delay=5, quality=-4)
    incidents = plant.incidents()
    [pattern] = [each for each in incidents if each.recurrence]
    assert (pattern.devices, pattern.recurrence.start) == (("d01", "d08"), f"{hour:02}:00")
    assert {each.metric: round(each.observed) for each in pattern.symptoms} == {"delay": 105, "quality": 96}
    assert all(each.opened_at <= pattern.opened_at for each in incidents)


def test_changeovers_are_learnt_though_their_windows_are_gone():
    plant = short(days=9)
    for day in np.arange(1.3, 8.5, 0.9):
        plant.change(range(4), at(day), "product", "A", "B", domain="application")
        plant.change(range(4), at(day + 0.3), "product", "B", "A", domain="application")
        plant.move(range(4), plant.during(at(day), at(day + 0.3)), delay=6)
    assert at(1) < max(each.opened_at for each in plant.incidents()) < at(5)


@pytest.fixture(scope="module")
def troubled():
    plant = short(days=4, minutes=3, timezone="Asia/Kathmandu")
    plant.silence([11], plant.during(at(0), at(1, 7.2)))
    plant.silence([5], plant.during(at(2, 22), at(3, 3)))
    plant.move([4, 6, 7], plant.during(at(2, 5), at(3, 1)), delay=4, heat=3)
    plant.move([0], plant.during(at(3, 9)), quality=-6)
    events = plant.events()
    assert len({event.id for event in events}) == 3
    return plant, events, plant.monitor.quiet()


@pytest.mark.parametrize("batch", [1, 47])
def test_any_batch_size_gives_the_same_events(troubled, batch):
    plant, events, quiet = troubled
    assert (plant.events(batch=batch), plant.monitor.quiet()) == (events, quiet)


def test_learning_in_parts_as_a_large_fleet_does_gives_the_same_incidents(troubled, monkeypatch):
    plant, events, _ = troubled
    monkeypatch.setattr(arrays, "_AT_ONCE", 1)
    for again, event in zip(plant.events(), events, strict=True):
        assert (again.id, again.as_of, again.signature) == (event.id, event.as_of, pytest.approx(event.signature, 0.01))


def test_the_state_grows_neither_with_shorter_windows_nor_with_the_days():
    def size(days, minutes):
        plant = short(days, minutes, devices=24)
        plant.incidents()
        return len(pickle.dumps(plant.monitor))

    assert size(days=4.9, minutes=1) < 1.02 * size(days=2.9, minutes=1) < 1.1 * size(days=2.9, minutes=5)


def test_a_checkpoint_of_many_parts_comes_back_whole_or_not_at_all(troubled, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PART", 20_000)
    store, monitor = checkpoints.Checkpoints("test", ["fleetwhy_monitor", "fleetwhy_schemas"]), troubled[0].monitor
    with open_folder(tmp_path) as database, database.writing() as connection:
        for _ in range(2):
            store.save(connection, "", monitor)
        size = sum(len(zlib.decompress(each)) for each in connection.scalars(select(tables.checkpoints.c.state)))
        names = sorted(connection.scalars(select(tables.checkpoints.c.name)))
        assert len(names) == -(-size // 20_000) > 10
        assert store.load(connection, "").snapshot() == monitor.snapshot() != []
        connection.execute(delete(tables.checkpoints).filter_by(name=names[5]))
        assert store.load(connection, "") is None
