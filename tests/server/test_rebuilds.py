"""Live windows are judged while the monitor learns again."""

import json
import random
from collections import Counter
from contextlib import suppress
from weakref import WeakSet

import numpy as np
import pytest
from sqlalchemy import select, text

from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy.shells.embedded import Embedded
from fleetwhy_monitor.live import told, watch, watches
from fleetwhy_monitor.live.fleet_step import PATIENCE, FleetStep
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_monitor.live.watermark import Wakefulness
from fleetwhy_runtime.shell.broker import BrokerError
from fleetwhy_runtime.shell.lead import Lead
from fleetwhy_runtime.store import checkpoints, edits, tables
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.objectives import Objectives
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import InferenceSummary, NumberInputs
from tests.grafana.conftest import new_database, postgres
from tests.server.support import DAY, DEVICES, HOUR, START, WINDOW, Shell, window

__all__ = ["new_database", "postgres"]

SPEED = {"speed": {"better": "higher", "cost_per_hour": 10}}
HEAT = {"heat": {"better": "lower"}}
on_both = pytest.mark.parametrize("fleet", ["sqlite", "postgres"], indirect=True)


class Fleet(Shell):
    """A rebuild gets one step for each window, so it takes about a day."""

    def __init__(self, database, monkeypatch):
        super().__init__(database, Project(window="30m", metrics=SPEED))
        self._patch = monkeypatch

    def edit(self, metrics):
        with self.database.writing() as connection:
            edits.save(connection, self.project, Objectives(metrics=metrics), "a", utc(self.now))

    def upgrade(self):
        self._patch.setattr(checkpoints, "_digest", lambda _: "another release")
        self.restart()

    def lose_patience(self):
        self._patch.setattr(watch, "_EVENTS_A_STEP", 8 * len(DEVICES))
        for _ in range(2):
            self.crawl()
            self.now += PATIENCE
        self.now -= 2 * PATIENCE

    def crawl(self):
        """Until the new monitor has got a step further."""
        reached = self.status.rebuilt_until
        while self.services.work():
            before, reached = reached, self.status.rebuilt_until
            if before and reached and reached > before:
                return

    def report_windows(self, count, slow="", hot="", **more):
        """Each has to be judged before the next."""
        for _ in range(count):
            start, self.now = self.now, self.now + WINDOW
            for each in DEVICES:
                heat = {"heat": 80.0} if each in hot else {}
                self.store(window(each, start, drop=30 * (each in slow), **heat, **more))
            self.crawl()
            assert self.judged_until == self.now

    @property
    def pages(self):
        return sorted((each.devices, each.metrics[0], each.ended_at is None) for each in self.incidents)


@pytest.fixture
def fleet(request, database, monkeypatch):
    if getattr(request, "param", None) == "postgres":
        database = request.getfixturevalue("new_database")()[0]
    fleet = Fleet(database, monkeypatch)
    fleet.learn()
    return fleet


def edit(fleet):
    fleet.edit(SPEED | HEAT)


def edit_and_restart(fleet):
    edit(fleet)
    fleet.restart()


def new_metric(fleet):
    fleet.store(wire.Column(name="vibration"))


@pytest.mark.parametrize("cause", [edit, edit_and_restart, new_metric, Fleet.upgrade])
def test_a_fault_pages_at_once_in_a_slow_rebuild_and_keeps_its_page_after_it(fleet, cause):
    cause(fleet)
    fleet.lose_patience()
    fleet.report_windows(3)
    fleet.report_windows(4, slow="a")
    [paged] = fleet.incidents
    assert fleet.status.rebuilt_until < utc(fleet.now - DAY)
    fleet.work()
    assert fleet.status.rebuilt_until is None
    assert [(each.id, each.opened_at, each.ended_at) for each in fleet.incidents] == [(paged.id, paged.opened_at, None)]
    fleet.report_windows(12)
    assert fleet.pages == [(("a",), "speed", False)]


def test_after_a_change_of_the_window_the_old_monitor_does_not_stand_in(fleet):
    fleet.report_windows(1)
    edit(fleet)
    fleet.lose_patience()
    fleet.report_windows(2)
    fleet.restart(Project(window="1h", metrics=SPEED))
    fleet.lose_patience()
    for _ in range(4):
        start, fleet.now = fleet.now, fleet.now + HOUR
        fleet.store(*(window(each, start, HOUR, drop=30 * (each == "a")) for each in DEVICES))
        fleet.crawl()
    assert fleet.status.rebuilt_until is not None
    assert (fleet.judged_until, fleet.pages) == (fleet.now, [(("a",), "speed", True)])


def test_a_window_waits_for_a_quick_rebuild_and_is_judged_by_the_new_objectives(fleet, monkeypatch):
    monkeypatch.setattr(watch, "_EVENTS_A_STEP", 200)
    fleet.edit(HEAT)
    start, fleet.now = fleet.now, fleet.now + 4 * WINDOW
    fleet.store(*(window(d, t, drop=30 * (d == "a")) for d in DEVICES for t in range(start, fleet.now, WINDOW)))
    while fleet.services.work():
        fleet.now += 2
    assert (fleet.judged_until, fleet.pages) == (start + 4 * WINDOW, [])


def test_a_quick_rebuild_holds_one_monitor_at_a_time(fleet, monkeypatch):
    alive, counts, feed = WeakSet(), [], Watch.feed

    def counted(self, *arguments):
        alive.add(self)
        counts.append(len(alive))
        return feed(self, *arguments)

    monkeypatch.setattr(Watch, "feed", counted)
    fleet.report_windows(1)
    edit(fleet)
    fleet.work()
    assert len(counts) > 1
    assert max(counts) == 1


def test_a_replay_waits_for_a_rebuild_however_slow(plant, database, monkeypatch):
    export, shell = read_export(plant[0]), Shell(database)
    events = list(recording(export, has_inferences=False))
    shell.restart(export.project)
    shell.send(*events[: len(events) // 2], source=wire.RECORDED)
    monkeypatch.setattr(checkpoints, "_digest", lambda _: "another release")
    monkeypatch.setattr(watch, "_EVENTS_A_STEP", 2000)
    shell.restart()
    shell.store(*events[len(events) // 2 :], source=wire.RECORDED)
    while shell.services.work():
        shell.now += PATIENCE
    assert shell.incidents == plant[1].incidents


def test_what_the_stand_in_could_not_see_is_told_afterwards(fleet):
    edit(fleet)
    fleet.lose_patience()
    began = fleet.now
    fleet.report_windows(4, hot="b")
    fleet.report_windows(12)
    fleet.report_windows(4, hot="c")
    assert fleet.pages == []
    fleet.work()
    assert fleet.pages == [(("b",), "heat", False), (("c",), "heat", True)]
    assert [each.ended_at for each in fleet.incidents if each.ended_at] == [utc(began + 4 * WINDOW)]


@pytest.mark.parametrize("windows", [3, 60])
def test_after_an_upgrade_the_stand_in_neither_ends_nor_repeats_what_had_paged(fleet, windows):
    fleet.report_windows(windows, slow="ab")
    [paged] = fleet.incidents
    fleet.upgrade()
    fleet.lose_patience()
    fleet.report_windows(10, slow="ab")
    mended = fleet.now
    fleet.report_windows(12)
    assert [(each.id, each.ended_at) for each in fleet.incidents] == [(paged.id, None)]
    fleet.work()
    assert [(each.id, each.ended_at) for each in fleet.incidents] == [(paged.id, utc(mended))]


def test_after_an_upgrade_on_sunday_night_the_stand_in_pages_for_a_fault_and_not_for_monday(database, monkeypatch):
    def windows(start, end, slow=""):
        drops = {at: 10 * np.sin(2 * np.pi * at / DAY) - 60 * (at in weekend) for at in range(start, end, 300)}
        return [window(d, at, 300, drop + 600 * (d in slow)) for at, drop in drops.items() for d in DEVICES]

    fleet, weekend = Fleet(database, monkeypatch), range(START + 4 * DAY, START + 6 * DAY)
    fleet.restart(Project(window="5m", metrics=SPEED))
    fleet.work()
    fleet.now = weekend.stop
    fleet.send(*windows(START, fleet.now))
    fleet.wait(120)
    fleet.upgrade()
    fleet.lose_patience()
    for start in range(weekend.stop, weekend.stop + DAY, HOUR):
        assert fleet.pages == []
        fleet.now = start + HOUR
        fleet.store(*windows(start, fleet.now, slow="a" * (fleet.now == weekend.stop + DAY)))
        fleet.crawl()
    assert fleet.status.rebuilt_until is not None
    assert fleet.pages == [(("a",), "speed", True)]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_stand_in_pages_for_a_silence_and_not_for_weekly_idle_hours(request, database, monkeypatch, kind):
    def windows(start, end):
        def is_away(device, at):
            return (device in "ab" and (at - cleaning) % (7 * DAY) < 6 * HOUR) or (device == "c" and at >= broken)

        return [window(each, at) for at in range(start, end, WINDOW) for each in "abcdefg" if not is_away(each, at)]

    fleet = Fleet(request.getfixturevalue("new_database")()[0] if kind == "postgres" else database, monkeypatch)
    cleaning = START + 14 * DAY + 14 * HOUR
    broken = cleaning + 2 * HOUR
    fleet.work()
    fleet.now = cleaning - HOUR
    fleet.send(*windows(START, fleet.now))
    fleet.wait(120)
    before = {each.id for each in fleet.incidents}
    fleet.upgrade()
    fleet.lose_patience()
    monkeypatch.setattr(Wakefulness, "tick", lambda *_: None)  # as if the server were awake between the windows
    for start in range(cleaning - HOUR, cleaning + 8 * HOUR, WINDOW):
        fleet.now = start + WINDOW
        fleet.store(*windows(start, fleet.now))
        fleet.crawl()
    assert fleet.status.rebuilt_until is not None
    assert [(each.shape, each.devices) for each in fleet.incidents if each.id not in before] == [("silence", ("c",))]


def test_the_stand_in_of_a_fleet_in_its_first_day_does_not_page_for_the_first_night(database, monkeypatch):
    fleet = Fleet(database, monkeypatch)
    fleet.restart(Project(window="5m", metrics=SPEED))
    fleet.work()
    fleet.now = START + 16 * HOUR
    fleet.send(*(window(each, start, 300) for start in range(START, fleet.now, 300) for each in DEVICES))
    fleet.wait(120)
    fleet.upgrade()
    fleet.lose_patience()
    night = range(START + 16 * HOUR, START + 18 * HOUR, 300)
    fleet.now = night.stop
    fleet.store(*(window(each, start, 300, drop=10) for start in night for each in DEVICES))
    fleet.crawl()
    assert fleet.status.rebuilt_until is not None
    assert (fleet.judged_until, fleet.pages) == (night.stop, [])


def test_after_an_upgrade_in_a_planned_stop_the_stand_in_is_quiet_until_its_end_and_then_pages(fleet):
    until = utc(fleet.now + 66 * WINDOW)
    fleet.send(*(Change(time=utc(fleet.now), until=until, device=each, component="maintenance") for each in DEVICES))
    fleet.report_windows(60)
    fleet.upgrade()
    fleet.lose_patience()
    fleet.report_windows(6, slow="b")
    fleet.report_windows(4, slow="a")
    assert fleet.status.rebuilt_until is not None
    assert fleet.pages == [(("a",), "speed", True)]


def test_a_pattern_outlasts_the_upgrade_of_a_large_fleet_and_does_not_page_meanwhile(database, monkeypatch):
    def windows(start, end, slow=""):
        def drop(device, at):
            return 30 * (device in slow or (device == "a" and (at - due) % (7 * DAY) < 2 * HOUR))

        return [window(each, at, drop=drop(each, at)) for at in range(start, end, WINDOW) for each in DEVICES]

    def report(count, slow=""):
        for _ in range(count):
            fleet.now += WINDOW
            fleet.store(*windows(fleet.now - WINDOW, fleet.now, slow))
            fleet.crawl()

    fleet, due = Fleet(database, monkeypatch), START + 35 * DAY + 23 * HOUR
    monkeypatch.setattr(watches, "REBUILT_FROM", 100)
    fleet.work()
    fleet.now = due - HOUR
    fleet.send(*windows(START, fleet.now))
    fleet.wait(120)
    fleet.now -= 120
    before = [(each.id, each.ended_at) for each in fleet.incidents]
    assert [bool(each.recurrence) for each in fleet.incidents if not each.ended_at] == [True]
    fleet.upgrade()
    fleet.lose_patience()
    report(18)
    assert [(each.id, each.ended_at) for each in fleet.incidents] == before
    report(4, slow="a")
    assert fleet.status.rebuilt_until is not None
    [fault] = {(each.id, each.ended_at) for each in fleet.incidents}.difference(before)
    fleet.work()
    assert {(each.id, each.ended_at) for each in fleet.incidents} == {fault, *before}


def test_a_fault_that_the_stand_in_missed_does_not_take_the_page_of_another(fleet):
    fleet.report_windows(4, slow="a")
    with fleet.database.writing() as connection:
        [paged] = told.still_open(connection)
        same = paged.model_copy(update={"id": "same"})
        wider = {"id": "missed", "devices": DEVICES, "joined_at": dict.fromkeys(DEVICES, paged.opened_at)}
        missed = paged.model_copy(update=wider | {"started_at": utc(fleet.now - DAY), "ended_at": paged.opened_at})
        news = told.reconcile(connection, [same], fleet.now, [missed])
    assert {each.id: (each.devices, each.ended_at) for each in news} == {
        paged.id: (("a",), None),
        "missed": (DEVICES, missed.ended_at),
    }


def test_a_device_that_a_rebuilt_monitor_leaves_out_of_a_silence_stops_costing(fleet):
    fleet.report_windows(4, slow="a")
    with fleet.database.writing() as connection:
        [paged] = told.still_open(connection)
        silence = paged.model_copy(update={"shape": "silence", "active_hours": 2})
        both = {"devices": ("a", "b"), "joined_at": dict.fromkeys("ab", paged.opened_at)}
        told.tell(connection, silence.model_copy(update=both))
        told.reconcile(connection, [silence.model_copy(update={"id": "rebuilt", "active_hours": 3})], fleet.now)
        later = told.tell(connection, silence.model_copy(update={"id": "rebuilt", "active_hours": 10}))
    assert (later.id, later.devices, later.affected, later.device_hours) == (paged.id, ("a", "b"), 1, 12)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_an_edit_that_is_undone_leaves_the_old_monitor_with_all_that_it_knows(fleet, monkeypatch, is_restarted):
    edit(fleet)
    fleet.lose_patience()
    fleet.report_windows(4, slow="a")
    fleet.edit(SPEED)
    if is_restarted:
        fleet.restart()
    monkeypatch.setattr(Watch, "__init__", None)
    fleet.report_windows(1, slow="a")
    assert fleet.status.rebuilt_until is None
    fleet.report_windows(12)
    assert fleet.pages == [(("a",), "speed", False)]


def test_a_further_metric_waits_for_the_rebuild_and_a_further_edit_begins_it_again(fleet):
    new_metric(fleet)
    fleet.lose_patience()
    fleet.report_windows(5)
    reached = fleet.status.rebuilt_until
    fleet.report_windows(1, noise=1.0)
    assert fleet.status.rebuilt_until > reached
    edit(fleet)
    fleet.report_windows(4, slow="a", hot="b")
    assert fleet.status.rebuilt_until < reached
    assert fleet.pages == [(("a",), "speed", True)]
    fleet.work()
    assert fleet.pages == [(("a",), "speed", True), (("b",), "heat", True)]


def test_retention_leaves_no_gap_that_a_rebuild_would_take_for_idle_hours(database, monkeypatch):
    fleet = Fleet(database, monkeypatch)
    fleet.learn(days=28)
    edit(fleet)
    fleet.lose_patience()
    fleet.report_windows(12)
    monkeypatch.setenv("FLEETWHY_KEEP_DAYS", "7")
    workers = Embedded(fleet.project, database, lambda: fleet.now).workers
    for name in ("rollups", "retention"):
        while workers[name]():
            pass
    fleet.work()
    fleet.live(6 * HOUR, devices="abc")
    assert [(each.shape, each.devices) for each in fleet.incidents] == [("silence", ("d",))]


class Killed(Exception):
    pass


@on_both
@pytest.mark.parametrize(("cause", "seed"), [(edit, 1), (new_metric, 2), (Fleet.upgrade, 3)])
def test_through_kills_at_any_step_a_rebuild_ends_and_each_fault_pages_once(fleet, monkeypatch, cause, seed):
    chance, step, read, starts = random.Random(seed), FleetStep.step, Watch.read, Counter()

    def step_and_die(self, connection, now):
        is_busy = step(self, connection, now)
        if chance.random() < 0.08:
            raise Killed
        return is_busy

    def work_or_restart(self, work=Embedded.work):
        with suppress(Killed):
            return work(self)
        fleet.restart()
        return True

    fleet.report_windows(4, slow="a")
    cause(fleet)
    fleet.lose_patience()
    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", property(lambda _: chance.random() < 0.4))
    monkeypatch.setattr(FleetStep, "step", step_and_die)
    monkeypatch.setattr(Embedded, "work", work_or_restart)
    monkeypatch.setattr(Watch, "read", lambda self, *more: starts.update([self.position]) or read(self, *more))
    for count, slow in ((3, "a"), (12, ""), (4, "b"), (12, ""), (4, "c")):
        fleet.report_windows(count, slow=slow)
    assert fleet.status.rebuilt_until is not None
    assert [each[0] for each in fleet.pages] == [("a",), ("b",), ("c",)]
    while fleet.status.rebuilt_until:
        fleet.report_windows(1, slow="c")
    assert fleet.pages == [(("a",), "speed", False), (("b",), "speed", False), (("c",), "speed", True)]
    assert max(count for start, count in starts.items() if start < START + 6 * DAY) <= 4


def summary(device, start):
    mean = np.random.default_rng([start, *device.encode()]).normal()
    figures = {"count": (99,), "missing": (0,), "squares": (98,), "lowest": (mean - 3,), "highest": (mean + 3,)}
    inference = InferenceSummary(count=99, numbers=NumberInputs(names=("x",), mean=(mean,), **figures))
    return wire.Window(device=device, start=utc(start), seconds=WINDOW, inference=inference)


def measures(fleet):
    rows = fleet.read(lambda connection: connection.execute(select(tables.measures)).all())
    return {(row.device, row.start): json.loads(row.metrics).get("input_drift") for row in rows}


@on_both
@pytest.mark.parametrize("cause", [edit, Fleet.upgrade])
def test_a_stand_in_leaves_nothing_of_its_own_in_the_measures(fleet, cause):
    def report(count):
        for _ in range(count):
            fleet.store(*(summary(each, fleet.now) for each in DEVICES))
            fleet.report_windows(1)

    starts, fleet.now = range(fleet.now, fleet.now + 40 * WINDOW, WINDOW), fleet.now + 40 * WINDOW
    fleet.send(*(event(each, start) for event in (summary, window) for each in DEVICES for start in starts))
    before = measures(fleet)
    cause(fleet)
    fleet.lose_patience()
    report(3)
    assert before.items() < measures(fleet).items()
    fleet.work()
    after = measures(fleet)
    fleet.restart(fleet.project.model_copy(update={"positive_label": "measures again"}))
    fleet.work()
    assert after == pytest.approx(measures(fleet))
    assert sum(map(bool, after.values())) > 100


def test_a_summary_that_arrives_while_its_window_waits_for_a_rebuild_is_measured(fleet):
    start, fleet.now = fleet.now, fleet.now + WINDOW
    fleet.store(summary("a", start), *(window(each, start) for each in DEVICES))
    fleet.crawl()
    fleet.send(summary("b", start))
    assert (measures(fleet).keys(), fleet.status.late_windows) == ({("a", start), ("b", start)}, 0)


@pytest.mark.parametrize("fleet", ["postgres"], indirect=True)
def test_learning_again_does_not_hold_up_the_intake(fleet, monkeypatch):
    def read(self, connection, *more, read=Watch.read):
        locks = "SELECT count(*) FROM pg_locks WHERE relation = 'fleet'::regclass AND mode = 'ExclusiveLock'"
        held.append(connection.scalar(text(locks)))
        return read(self, connection, *more)

    held = []
    monkeypatch.setattr(Watch, "read", read)
    edit(fleet)
    fleet.work()
    assert set(held) == {0}
    fleet.report_windows(1)
    assert held[-1] == 1


def test_on_kafka_the_clock_goes_on_while_a_step_is_busy(new_database):
    class Busy:
        def step(self, connection, now):
            times.append(now)
            return True

    class Broker:
        def ends(self, topic):
            return {0: next(waiting)}

    times, waiting, clock = [], iter([0, 0, 5]), iter(range(100, 200, 10))
    lead = Lead(Busy, new_database()[0], Broker(), lambda: next(clock))
    assert all(lead.turn() for _ in range(4))
    lead.close()
    assert times == [100, 110, 110, 110]  # the last two wait for events that are not stored yet


def test_on_kafka_a_busy_step_does_not_wake_from_an_outage_at_a_time_before_it(new_database):
    class Busy:
        def step(self, connection, now):
            times.append(now)
            return True

        def interrupt(self):
            times.clear()

    class Broker:
        def ends(self, topic):
            if (end := next(waiting)) is None:
                raise BrokerError("away")
            return {0: end}

    times, waiting, clock = [], iter([0, None, 5]), iter(range(100, 200, 30))
    lead = Lead(Busy, new_database()[0], Broker(), lambda: next(clock))
    lead.turn()
    with pytest.raises(BrokerError):
        lead.turn()
    lead.turn()
    lead.close()
    assert times == []  # told 100, it would hold the outage against the devices


def test_status_health_and_metrics_show_a_slow_rebuild(fleet, serve, monkeypatch):
    edit(fleet)
    fleet.lose_patience()
    reached = fleet.status.rebuilt_until
    monkeypatch.setattr(FleetStep, "step", lambda *_: False)
    http = serve(fleet.project, lambda: fleet.now)
    assert http.get("/api/v1/status").json()["rebuilt_until"] == reached.strftime("%Y-%m-%dT%H:%M:%SZ")
    assert "learning again" in http.get("/healthz").raise_for_status().json()["detail"]
    assert f"fleetwhy_rebuild_backlog_seconds {fleet.now - reached.timestamp()}\n" in http.get("/metrics").text
