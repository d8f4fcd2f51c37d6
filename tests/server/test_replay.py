"""A replay gives the report of `analyze`, whatever happens on the way."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import islice

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from fleetwhy.cli import main
from fleetwhy.client import connect
from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy.shells.pipeline import explain
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.checkpoints import Checkpoints
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Change
from tests.server.support import DAY, DEVICES, HOUR, START, WINDOW, Shell, window
from tests.test_inference_pages import LATER, from_fault, healthy
from tests.waiting import until


@contextmanager
def server_process(folder, data):
    arguments = ["serve", "--project", folder / "project.yaml", "--data", data, "--port", "0"]
    with subprocess.Popen([sys.executable, "-m", "fleetwhy", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def test_a_replay_equals_analyze_after_a_kill_midway_and_when_repeated(plant, tmp_path):
    folder, analysed = plant
    with server_process(folder, tmp_path) as (process, url), connect(url) as server:
        server.send(islice(recording(read_export(folder), has_inferences=False), 9000))
        until(lambda: server.status().incidents)
        process.kill()
    with server_process(folder, tmp_path) as (process, url), connect(url) as server:
        assert 0 < server.status().incidents < len(analysed.incidents)
        for _ in range(2):
            assert main(["replay", str(folder), "--to", url]) == 0
            assert server.report().incidents == analysed.incidents
        assert server.report().quiet == analysed.quiet != ()
        assert server.status().late_windows == 0
    assert process.returncode == 0


@settings(max_examples=3)
@given(
    size=st.integers(300, 3000),
    crashes=st.sets(st.integers(0, 40), min_size=3, max_size=6),
    today=st.integers(0, 2**32),
)
def test_neither_batches_nor_crashes_nor_todays_date_change_the_report(plant, tmp_path_factory, size, crashes, today):
    export = read_export(plant[0])
    events = recording(export, has_inferences=False)
    with open_folder(tmp_path_factory.mktemp("data")) as database, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "is_due", property(lambda _: turn % 3 == 0))
        shell = Shell(database, export.project)
        shell.now, turn = today, 0
        while (batch := list(islice(events, size))) or shell.status.replaying:
            shell.store(*batch, source=wire.RECORDED)
            shell.services.work()
            if (turn := turn + 1) in crashes:
                shell.restart()
        shell.work()
        assert shell.incidents == plant[1].incidents


def test_late_labels_give_the_pages_of_analyze(tmp_path, serve):
    log = healthy(days=6).with_columns(
        from_fault("prediction", "OK", LATER), label_time=pl.col("time") + timedelta(hours=5)
    )
    log.filter(pl.col("time").dt.hour() < 21).write_parquet(tmp_path / "inferences.parquet")
    (tmp_path / "project.yaml").write_text("positive_label: NOK\nmetrics: {f1: {better: higher}}\n")
    export = read_export(tmp_path)
    [analysed] = explain(export).incidents
    assert analysed.opened_at - analysed.started_at >= timedelta(hours=5)
    url = str(serve(export.project.model_copy(update={"window": None})).base_url)
    assert main(["replay", str(tmp_path), "--to", url]) == 0
    with connect(url) as server:
        assert server.report().incidents == (analysed,)


def test_analyze_shows_a_ticket_that_closes_after_the_last_event_and_changes_nothing_else(plant):
    export = replace(read_export(plant[0]), cases=())
    before = sorted(explain(export).incidents, key=lambda incident: incident.opened_at)[0]
    end = before.as_of + timedelta(days=3)
    case = Case(id="T-1", start=before.started_at, end=end, devices=before.devices, cause="belt")
    [after] = [each for each in explain(replace(export, cases=(case,))).incidents if each.id == before.id]
    assert (before.closed_as, after.closed_as, after.timeline[-1].time) == (None, "belt", end)
    assert (after.first_diagnosis, after.causal_factors) == (before.first_diagnosis, before.causal_factors)


def replay(shell, start, end, devices=DEVICES, fault=range(0)):
    windows = [window(d, t, drop=20 * (t in fault and d == "a")) for t in range(start, end, WINDOW) for d in devices]
    shell.send(wire.Progress(until=utc(start), devices=len(devices)), *windows, source=wire.RECORDED)
    shell.send(wire.Progress(until=utc(end), devices=len(devices), done=True), source=wire.RECORDED)


def test_an_export_that_ends_now_does_not_fall_silent_afterwards(shell):
    shell.now = START + 9 * DAY
    replay(shell, START, shell.now)
    shell.wait(6 * HOUR)
    assert shell.judged_until == START + 9 * DAY
    assert shell.incidents == ()


def test_one_devices_export_from_the_future_does_not_move_the_fleet(shell):
    replay(shell, START, START + 8 * DAY)
    replay(shell, START + 900 * DAY, START + 901 * DAY, devices=["b"])
    replay(shell, START + 8 * DAY, START + 10 * DAY, fault=range(START + 9 * DAY, START + 10 * DAY))
    [incident] = shell.incidents
    assert (incident.devices, shell.status.late_windows) == (("a",), 0)


def test_an_export_from_the_future_does_not_make_a_live_fleet_late(shell):
    shell.learn()
    for days in (900, 901):
        shell.send(wire.Progress(until=utc(START + days * DAY), devices=4, done=days > 900), source=wire.RECORDED)
    shell.live(2 * HOUR, drops={"a": 20})
    assert (shell.judged_until, shell.status.late_windows, shell.status.replaying) == (shell.now, 0, False)
    assert [each.devices for each in shell.incidents] == [("a",)]


def test_nothing_of_an_export_from_the_future_is_taken_for_the_live_devices(shell):
    shell.learn()
    times = range(shell.now + WINDOW, shell.now + 3 * HOUR, WINDOW)
    first = utc(times[0])
    stop = Change(time=first, until=utc(times[-1]), device="b", component="maintenance")
    told = [Change(time=first, device="a", component="os"), Case(id="1", start=first, devices=("a",), cause="belt")]
    events = [stop, *told, *(window("a", start, drop=40) for start in times)]
    refused = shell.store(wire.Progress(until=first, devices=4), *events, source=wire.RECORDED)
    assert list(refused) == list(range(1, 1 + len(events)))
    shell.live(4 * HOUR)
    assert shell.incidents == ()
    to_come = stop.model_copy(update={"time": utc(shell.now + HOUR), "until": utc(shell.now + DAY)})
    assert shell.store(wire.Progress(until=utc(START), devices=4), to_come, source=wire.RECORDED) == {}


def test_a_replay_up_to_now_keeps_its_stops_when_another_partition_is_at_its_end_already(shell):
    shell.learn(days=1)
    shell.store(wire.Progress(until=utc(shell.now + WINDOW), devices=4, done=True, parts=2), source=wire.RECORDED)
    stops = [
        Change(time=utc(start), until=utc(start + HOUR), device="b", component="maintenance")
        for start in (START, shell.now + DAY)
    ]
    assert shell.store(wire.Progress(until=utc(START), devices=4, part=1, parts=2), *stops, source=wire.RECORDED) == {}


def test_live_devices_may_follow_a_replay_after_a_long_gap(shell):
    replay(shell, START, START + 15 * DAY)
    shell.now = START + 50 * DAY
    shell.live(2 * HOUR)
    assert shell.incidents == ()
    shell.live(2 * HOUR, drops={"a": 20})
    [incident] = shell.incidents
    assert (incident.devices, incident.changes) == (("a",), ())


def test_history_may_be_replayed_after_the_fleet_has_begun(shell):
    shell.live(2 * HOUR)
    replay(shell, START - 20 * DAY, START - 5 * DAY, fault=range(START - 9 * DAY, START - 8 * DAY))
    [past] = shell.incidents
    assert (past.started_at, past.ended_at) == (utc(START - 9 * DAY), utc(START - 8 * DAY))
    shell.live(2 * HOUR, drops={"b": 20})
    assert [incident.devices for incident in shell.incidents] == [("b",), ("a",)]
    assert shell.read(lambda c: c.scalar(select(func.count()).where(tables.windows.c.late))) == 0


def test_a_replay_says_when_its_windows_came_too_late(shell, serve, tmp_path, capsys):
    replay(shell, START, START + 2 * DAY)
    (tmp_path / "metrics.csv").write_text(f"time,device,speed\n{utc(START)},z,1\n{utc(START + WINDOW)},z,2\n")
    assert main(["replay", str(tmp_path), "--to", str(serve().base_url)]) == 0
    assert "2 windows came after" in capsys.readouterr().out


def test_a_replay_into_a_live_fleet_fails_if_it_lies_in_the_future(shell, serve, tmp_path, capsys):
    shell.learn(days=1)
    rows = [f"2100-01-01T00:{minute}:00Z,{device},1\n" for minute in ("00", "30") for device in DEVICES]
    (tmp_path / "metrics.csv").write_text("time,device,speed\n" + "".join(rows))
    assert main(["replay", str(tmp_path), "--to", str(serve(clock=lambda: shell.now).base_url)]) == 2
    said = capsys.readouterr()
    assert ("8 events refused" in said.err, "time zone" in said.err, "waits" in said.out) == (True, True, False)


@pytest.mark.parametrize("end", [START + 2 * DAY, START + 900 * DAY], ids=["judged", "never judged"])
def test_a_replay_that_is_sent_twice_ends_though_a_partition_lags_by_a_whole_one(shell, end):
    replay(shell, START, START + DAY)
    devices = DEVICES if end < START + 9 * DAY else ["b"]

    def on(part):
        own = {"devices": len(devices), "part": part, "parts": 2}
        shell.send(wire.Progress(until=utc(end - DAY), **own), source=wire.RECORDED)
        assert shell.status.replaying
        windows = [window(device, start) for start in range(end - DAY, end, WINDOW) for device in devices[part::2]]
        shell.send(*windows, wire.Progress(until=utc(end), done=True, **own), source=wire.RECORDED)
        return shell.status.replaying

    assert [on(part) for part in (0, 0, 1, 1)] == [True, True, False, False]
    assert (shell.judged_until, shell.status.late_windows) == (end if devices == DEVICES else START + DAY, 0)
