"""The roll-ups say what the windows say, however and whenever those arrived."""

import json

import numpy as np
import pytest
from sqlalchemy import delete, select

from fleetwhy_explainer.live import evidence
from fleetwhy_runtime.store import rollups, tables
from fleetwhy_runtime.store.explained import summaries
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from tests.operator.support import drain, roll, scope_of
from tests.server.support import DAY, HOUR, PROJECT, START, WINDOW, window


def assert_in_step(shell):
    """Against means worked out from the stored events, one by one."""
    roll(shell)
    c, until, found = tables.windows.c, shell.judged_until, {}
    with scope_of(shell) as scope:
        for name, start, metrics in scope.connection.execute(
            select(c.device, c.start, c.metrics).where(c.start < until)
        ):
            hour = scope.rolled.floor(start, HOUR)
            found.setdefault((name, hour), []).append(json.loads(metrics)["speed"])
        values, _ = scope.read(scope.metric("speed"))
        names = list(scope.devices)
        rolled = {(names[row], scope.hours[at]): values[row, at] for row, at in np.argwhere(~np.isnan(values))}
        assert scope.connection.execute(select(rollups.late)).all() == []
    assert rolled == pytest.approx({key: np.mean(each) for key, each in found.items()}, rel=1e-6)


def test_they_follow_the_fleet_window_by_window_also_across_a_restart_and_with_a_new_device(shell):
    for devices in ("ab", "ab", "abc", "abc", "abc"):
        shell.live(WINDOW, devices)
        shell.wait(120)
        shell.now -= 120
        assert_in_step(shell)
        shell.restart()


def test_late_windows_are_counted_in_even_from_a_device_that_is_new(shell):
    shell.learn(days=2, devices="ab")
    cut = shell.now
    shell.live(3 * HOUR, "a")
    assert_in_step(shell)
    shell.send(*(window("b", start) for start in range(cut, shell.now, WINDOW)))
    shell.send(*(window("0", start) for start in range(START + DAY - HOUR, START + DAY + HOUR, WINDOW)))
    assert shell.status.late_windows == 10
    assert_in_step(shell)


def test_a_database_from_before_the_roll_ups_gets_them_for_more_devices_than_a_tile_holds(shell):
    shell.learn(days=1, devices=[f"d{n}" for n in range(rollups.TILE + 2)])
    roll(shell)
    with shell.database.writing() as connection:
        for table in (rollups.hours, rollups.days, rollups.state):
            connection.execute(delete(table))
    assert_in_step(shell)


def test_history_that_is_replayed_later_is_added_before_them(shell):
    shell.learn(days=1)
    assert_in_step(shell)
    past = [window(name, start) for start in range(START - 2 * DAY, START, WINDOW) for name in "abcd"]
    shell.send(*past, wire.Progress(until=utc(START), devices=4, done=True), source=wire.RECORDED)
    assert shell.read(fleet_time).origin == START - 2 * DAY
    assert_in_step(shell)


def test_another_zone_starts_them_anew_on_its_own_hours(shell):
    shell.learn(days=1)
    roll(shell)
    shell.restart(PROJECT.model_copy(update={"timezone": "Asia/Kolkata"}))
    assert_in_step(shell)
    assert {day % DAY for day in shell.read(lambda c: c.scalars(select(rollups.days.c.day)).all())} == {18.5 * HOUR}


def test_they_outlive_their_windows_through_a_late_one_and_another_zone_and_window(shell):
    def first_day():
        roll(shell)
        with scope_of(shell) as scope:
            return scope.read(scope.metric("speed"))[0][:4, scope.hours >= START][:, :22]

    shell.learn(days=2)
    before = first_day()
    with shell.database.writing() as connection:
        connection.execute(delete(tables.windows).where(tables.windows.c.start < START + DAY))
    shell.send(window("a", START + 20 * HOUR), window("b", START))
    shell.restart(Project(window="1h", timezone="Asia/Tokyo", metrics=PROJECT.metrics))
    shell.work()
    assert np.argwhere(first_day() != before).tolist() == [[0, 20], [1, 0]]


def test_a_value_counts_by_its_samples_in_the_hour_and_in_the_day(shell):
    shell.restart(Project(window="30m", metrics={"f1": {"better": "higher", "samples": "n"}}))
    told = {0: (1.0, 30), WINDOW: (0.0, 10), 2 * WINDOW: (0.5, 60), 3 * WINDOW: (0.0, 0)}
    drain(shell, 2 * HOUR, "a", lambda _, at: dict(zip(("f1", "n"), told[at], strict=True)))
    with scope_of(shell) as scope:
        assert scope.read(scope.metric("f1"))[0].tolist() == [[0.75, 0.5]]
        assert json.loads(scope.connection.scalar(select(rollups.days.c.metrics))) == {"f1": 0.6, "n": 25}


def test_a_window_longer_than_an_hour_fills_each_of_its_hours(shell):
    shell.restart(Project(window="4h"))
    drain(shell, 8 * HOUR, "a", lambda _, at: {"speed": at // HOUR})
    with scope_of(shell) as scope:
        assert scope.read(scope.metric("speed"))[0].tolist() == [[1.5] * 4 + [5.5] * 4]


@pytest.mark.parametrize("shape", ["step", "silence"])
def test_a_plot_that_would_read_too_many_or_deleted_windows_is_drawn_from_them(shell, monkeypatch, shape):
    fault, end = START + 8 * DAY, START + 8 * DAY + 14 * HOUR
    shell.work()
    shell.now = end
    cells = [(name, start) for start in range(START, end, WINDOW) for name in "abcd"]
    if shape == "silence":
        shell.send(*(window(name, start) for name, start in cells if name != "a" or start < fault))
    else:
        shell.send(*(window(name, start, drop=20 * (name == "a" and start >= fault)) for name, start in cells))
    shell.wait(600)
    roll(shell)
    [incident] = shell.incidents
    assert incident.shape == shape

    def drawn(c):
        return evidence.plot(c, incident, summaries(c), PROJECT, fleet_time(c))

    fine = shell.read(drawn)
    with monkeypatch.context() as patch:
        patch.setattr(evidence, "_EVENTS", 10)
        coarse = shell.read(drawn)
    with shell.database.writing() as connection:
        connection.execute(delete(tables.windows).where(tables.windows.c.start < fault))
    assert shell.read(drawn) == coarse
    assert (fine.point, coarse.point) == ("30 min", "1 h")
    for halves, hourly in zip(fine.data, coarse.data, strict=True):
        if hourly["name"] == "affected":
            assert hourly["y"][-20:] == pytest.approx(np.reshape(halves["y"][-40:], (-1, 2)).mean(axis=1), abs=0.02)
            assert hourly["y"][0] > 30
