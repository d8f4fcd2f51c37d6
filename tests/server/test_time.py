"""The fleet's event time: who moves it, and who cannot."""

import pytest

from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from tests.server.support import DAY, DEVICES, HOUR, START, WINDOW, Shell, window


def spool(devices, start, end):
    return [window(device, time) for time in range(start, end, WINDOW) for device in devices]


@pytest.mark.parametrize("devices", [("a", "b"), DEVICES])
@pytest.mark.parametrize("error", [10 * 365 * DAY, 3 * HOUR, -2 * DAY, -20 * 365 * DAY])
def test_one_wrong_clock_neither_stalls_nor_skews_the_others(shell, devices, error):
    right = [device for device in devices if device != "b"]
    shell.learn(devices=right)
    shell.live(2 * HOUR, ["b", *right], clocks={"b": error}, drops={"a": 20})
    assert shell.judged_until == shell.now
    assert [incident.devices for incident in shell.incidents] == [("a",)]
    assert shell.devices["b"].stale
    assert not shell.devices["a"].stale
    assert "'b'" in " ".join(shell.report.notices)


@pytest.mark.parametrize("error", [10 * 365 * DAY, -20 * 365 * DAY])
def test_a_wrong_clock_that_speaks_first_does_not_set_the_fleets_time(shell, error):
    shell.live(2 * HOUR, ["b", "a"], clocks={"b": error})
    assert shell.judged_until == shell.now
    assert "'a'" not in " ".join(shell.report.notices)


def test_a_lone_device_is_judged_again_once_its_clock_is_put_right(shell):
    shell.learn(devices=["a"])
    shell.live(WINDOW, ["a"], clocks={"a": 400 * DAY})
    shell.live(2 * HOUR, ["a"], drops={"a": 20})
    assert shell.judged_until == shell.now
    assert [incident.metrics for incident in shell.incidents] == [("speed",)]


def test_a_dead_link_pages_once_and_its_spool_is_stored_but_not_judged(shell):
    shell.learn()
    cut = shell.now
    shell.live(6 * HOUR, ["a", "c", "d"])
    assert shell.judged_until == shell.now
    assert shell.devices["b"].status == "failure"
    shell.send(*(window("b", time, drop=50) for time in range(cut, shell.now, WINDOW)))
    shell.live(2 * HOUR)
    [incident] = shell.incidents
    assert (incident.shape, incident.devices, incident.ended_at is None) == ("silence", ("b",), False)
    assert shell.status.late_windows == 12
    assert shell.devices["b"].status == "normal"


@pytest.mark.parametrize("devices", [("a",), DEVICES])
def test_the_shells_clock_notices_a_live_fleet_falling_silent(shell, devices):
    shell.learn(devices=devices)
    shell.wait(6 * HOUR)
    [incident] = shell.incidents
    assert (incident.shape, incident.devices) == ("silence", devices)


def test_the_shells_clock_leaves_a_fleet_alone_that_was_never_live(shell):
    shell.now = START + 300 * DAY
    shell.send(*spool(DEVICES, START, START + 9 * DAY))
    shell.wait(3 * HOUR)
    assert shell.judged_until == START + 9 * DAY
    assert shell.incidents == ()


def test_spools_that_drain_one_after_another_after_downtime_are_all_judged(shell):
    shell.learn()
    down, shell.now = shell.now, shell.now + 2 * DAY
    shell.restart()
    shell.work()
    for part in range(8):
        for speed, device in enumerate(DEVICES, 1):
            first, last = (min(down + n * speed * 6 * HOUR, down + 2 * DAY) for n in (part, part + 1))
            shell.send(*spool([device], first, last))
        shell.now += 30
    assert shell.judged_until == down + 2 * DAY
    assert (shell.incidents, shell.status.late_windows) == ((), 0)


def test_the_present_may_be_sent_ahead_of_a_backlog(shell):
    shell.learn()
    down, shell.now = shell.now, shell.now + 2 * DAY
    shell.restart()
    for first, last in [(0, 6), (6, 12), (47, 48), (12, 47)]:
        shell.send(*spool(DEVICES, down + first * HOUR, down + last * HOUR))
    assert (shell.incidents, shell.status.late_windows) == ((), 0)


@pytest.mark.parametrize("restarts", [True, False], ids=["power cut", "suspend"])
def test_a_time_in_which_nothing_ran_pages_only_for_the_device_that_stays_away(shell, restarts):
    shell.learn()
    shell.now += DAY
    if restarts:
        shell.restart()
    shell.live(WINDOW, ["a", "b", "c"])
    assert shell.incidents == ()
    shell.live(6 * HOUR, ["a", "b", "c"])
    assert [(each.shape, each.devices, each.changes) for each in shell.incidents] == [("silence", ("d",), ())]


def test_a_duplicate_changes_nothing_and_is_no_sign_of_life(shell):
    shell.learn()
    again = spool(DEVICES, shell.now - DAY, shell.now)
    for _ in range(6):
        shell.wait(HOUR)
        shell.send(*again)
    assert shell.status.late_windows == 0
    assert [incident.shape for incident in shell.incidents] == ["silence"]


def test_short_windows_are_merged_by_their_samples(database):
    shell = Shell(
        database, Project(window="1h", metrics={"f1": {"better": "higher", "objective": 0.9, "samples": "n"}})
    )
    shell.now = START + 400 * DAY
    for start in range(START, START + 9 * DAY, DAY):
        # The plain mean is the same all along. From the eighth day, the bad half has nearly all the samples.
        sizes = (99, 1) if start < START + 7 * DAY else (1, 99)
        shell.send(
            *(
                wire.Window(
                    device="a", start=utc(time + half * 1800), seconds=1800, metrics={"f1": f1, "n": sizes[half]}
                )
                for time in range(start, start + DAY, HOUR)
                for half, f1 in enumerate((1, 0.5))
            )
        )
        shell.wait(120)
    [incident] = shell.incidents
    assert (incident.symptoms[0].observed, incident.symptoms[0].expected) == pytest.approx((0.505, 0.995), abs=0.001)


def test_without_a_window_in_the_project_it_is_that_of_the_data(database):
    shell = Shell(database, Project())
    shell.learn()
    shell.live(2 * HOUR, drops={"a": 20})
    assert [incident.opened_at.timestamp() % WINDOW for incident in shell.incidents] == [0]
