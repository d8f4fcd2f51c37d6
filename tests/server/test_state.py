"""What survives a restart, a rebuild and a new release."""

import gc
import itertools
import json
import pickle
import weakref
import zlib

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, func, select, text, update

from fleetwhy.cli import main
from fleetwhy_actions.live.handler import ActionsHandler
from fleetwhy_explainer.live.handler import ExplainerHandler
from fleetwhy_monitor.live import watches
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_monitor.measures.measurer import Measurer
from fleetwhy_rootcause.live.handler import RootcauseHandler
from fleetwhy_runtime import store
from fleetwhy_runtime.messages import decode
from fleetwhy_runtime.outbox import take
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.checkpoints import Checkpoints
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Change
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import InferenceSummary, NumberInputs
from tests.server.support import HOUR, PROJECT, WINDOW

FAULT = {"a": 20}


@pytest.fixture
def paged(shell):
    shell.learn()
    shell.live(3 * HOUR, drops=FAULT)
    [incident] = shell.incidents
    return incident


def count(shell, table):
    return shell.read(lambda connection: connection.scalar(select(func.count()).select_from(table)))


def test_an_open_incident_has_current_figures_and_its_first_diagnosis_in_bounded_space(shell, paged):
    plans = count(shell, tables.plans)
    shell.live(5 * HOUR, drops=FAULT)
    [later] = shell.incidents
    assert (later.as_of, later.active_hours) == (utc(shell.now), 8)
    assert later.no_action.cost_so_far > 2 * paged.no_action.cost_so_far
    assert later.first_diagnosis == paged.first_diagnosis
    assert count(shell, tables.plans) <= plans + 3  # it was ranked once more, when it had grown
    plans = count(shell, tables.plans)
    shell.live(5 * HOUR, drops=FAULT)
    assert count(shell, tables.plans) == plans


def test_a_ticket_written_long_after_closes_its_incident_and_changes_no_ranking(shell, paged):
    shell.live(6 * HOUR)
    [ended] = shell.incidents
    case = Case(id="T-1", start=ended.started_at, end=ended.ended_at, devices=("a",), cause="belt")
    for cause in ("belt", "motor"):
        shell.send(case.model_copy(update={"cause": cause}))
        [closed] = shell.incidents
        assert (closed.closed_as, closed.causal_factors) == (cause, ended.causal_factors)
    shell.send(case)
    assert shell.incidents == (closed,)


def test_a_change_that_is_reported_late_still_explains_what_follows(shell):
    shell.learn()
    shell.send(Change(time=utc(shell.now - HOUR), device="a", component="firmware", old="1", new="2"))
    shell.live(2 * HOUR, drops=FAULT)
    assert [change.new for change in shell.incidents[0].changes] == ["2"]


@pytest.mark.parametrize(
    "news", [{}, {"window": 2 * PROJECT.window}, {"window": PROJECT.window, "timezone": "Asia/Tokyo"}], ids=str
)
def test_a_rebuilt_monitor_carries_an_open_incident_on_to_its_end(shell, paged, news):
    shell.restart(PROJECT.model_copy(update=news))
    shell.live(2 * HOUR, drops=FAULT, vibration=1.0)
    [same] = shell.incidents
    assert (same.id, same.opened_at, same.ended_at) == (paged.id, paged.opened_at, None)
    assert same.active_hours > paged.active_hours
    shell.live(12 * HOUR)
    assert [(each.id, each.ended_at is not None) for each in shell.incidents] == [(paged.id, True)]


def test_an_incident_that_a_new_project_file_no_longer_sees_ends(shell, paged):
    shell.restart(Project(window="30m", metrics={"heat": {"better": "lower"}}))
    shell.work()
    assert [(each.id, each.ended_at) for each in shell.incidents] == [(paged.id, utc(shell.now))]


def test_a_new_objective_pages_for_what_is_wrong_now_and_not_for_the_past(shell):
    shell.restart(Project(window="30m", metrics={"heat": {"better": "lower"}}))
    shell.learn()
    for drops in ({"b": 20}, {}, {}, FAULT):
        shell.live(3 * HOUR, drops=drops)
    assert shell.incidents == ()
    shell.restart(PROJECT)
    shell.work()
    assert [(each.devices, each.ended_at) for each in shell.incidents] == [(("a",), None)]


def test_a_rebuild_reads_a_bounded_history(shell, paged, monkeypatch):
    with shell.database.writing() as connection:
        connection.execute(delete(tables.checkpoints))
    monkeypatch.setattr(watches, "REBUILT_FROM", 100)
    monkeypatch.setattr(watches, "SHORTEST_REBUILD", 72 * HOUR)
    starts, read = [], Watch.read
    monkeypatch.setattr(Watch, "read", lambda self, *more: starts.append(self.position) or read(self, *more))
    shell.restart()
    shell.work()
    assert min(starts) == shell.now - watches.SHORTEST_REBUILD
    assert [(each.id, each.ended_at) for each in shell.incidents] == [(paged.id, None)]


def test_a_restart_resumes_from_the_checkpoint(shell, always_saving, monkeypatch, caplog):
    shell.learn()
    numbers = NumberInputs(names=("x",), count=(9,), missing=(0,), mean=(1,), squares=(2,), lowest=(0,), highest=(2,))
    summary = InferenceSummary(count=9, numbers=numbers)
    shell.store(wire.Window(device="a", start=utc(shell.now), seconds=60, inference=summary))
    shell.store(Change(time=utc(shell.now), device="a", component="recipe", new="2"))
    shell.live(3 * HOUR, drops=FAULT)
    monkeypatch.setattr(Watch, "__init__", None)
    shell.restart(PROJECT.model_copy(update={"downtime_cost_per_hour": 5.0}))
    shell.live(HOUR, drops=FAULT)
    assert [each.active_hours for each in shell.incidents] == [4]
    assert not caplog.records


def test_services_that_start_again_do_not_hold_the_old_monitor_beside_the_new(shell, always_saving, monkeypatch):
    watching, read = weakref.WeakSet(), Watch.read
    monkeypatch.setattr(Watch, "read", lambda self, *more: watching.add(self) or read(self, *more))
    shell.learn(days=2)
    gc.disable()
    try:
        shell.restart()
        shell.live(WINDOW)
        assert len(watching) == 1
    finally:
        gc.enable()


def test_a_rebuild_for_a_new_metric_measures_nothing_again_and_keeps_the_reference(shell, always_saving, monkeypatch):
    def report(mean, **more):
        numbers = {"count": (99,), "missing": (0,), "squares": (98,), "lowest": (mean - 3,), "highest": (mean + 3,)}
        summary = InferenceSummary(count=99, numbers=NumberInputs(names=("x",), mean=(mean,), **numbers))
        shell.store(wire.Window(device="a", start=utc(shell.now), seconds=WINDOW, inference=summary))
        shell.live(WINDOW, **more)
        query = select(tables.measures.c.metrics).filter_by(start=shell.now - WINDOW)
        return json.loads(shell.read(lambda connection: connection.scalar(query))).get("input_drift")

    shell.learn(days=2)
    for _ in range(50):
        report(0)
    drift, measured, measure = report(5), [], Measurer.measure
    monkeypatch.setattr(
        Measurer, "measure", lambda self, batch: measured.extend(own := list(batch)) or measure(self, own)
    )
    monkeypatch.setattr(watches, "_rebuild_from", lambda *_: shell.now - 2 * WINDOW)
    assert report(5, vibration=1.0) > 0.9 * drift > 0.5
    assert [each.start for each in measured] == [shell.now - WINDOW]


@pytest.mark.parametrize("damage", [delete(tables.checkpoints), update(tables.checkpoints).values(state=b"rubbish")])
def test_the_database_is_whole_without_its_checkpoint(shell, always_saving, damage):
    shell.learn()
    shell.live(3 * HOUR, drops=FAULT)
    before = shell.incidents
    with shell.database.writing() as connection:
        assert connection.execute(damage).rowcount == 3
    shell.restart()
    shell.work()
    assert shell.incidents == before


def test_a_checkpoint_is_due_after_many_times_the_work_that_it_takes(database, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("fleetwhy_runtime.store.checkpoints.LEAST_WORK", 3)
    monkeypatch.setattr("fleetwhy_runtime.store.checkpoints.perf_counter", lambda: next(ticks))
    checkpoints, saved = Checkpoints("test", []), []
    with database.writing() as connection:
        for second in range(1, 50):
            with checkpoints.working():
                pass
            if checkpoints.is_due:
                saved += [second]
                checkpoints.save(connection, "", second)
    assert saved == [3, 23, 43]


@pytest.mark.parametrize("name", ["builtins\nprint", "fleetwhy_schemas.base\nutc", "fleetwhy_schemas.base\nBaseModel"])
def test_a_checkpoint_loads_no_function_and_no_foreign_class(database, name, caplog):
    checkpoints = Checkpoints("test", ["fleetwhy_schemas"])
    with database.writing() as connection:
        checkpoints.save(connection, "settings", PROJECT)
        assert checkpoints.load(connection, "settings") == PROJECT
        assert checkpoints.load(connection, "other settings") is None
        state = zlib.compress(pickle.GLOBAL + f"{name}\n".encode() + pickle.STOP)
        connection.execute(update(tables.checkpoints).values(state=state))
        assert checkpoints.load(connection, "settings") is None
    assert "is not allowed" in caplog.text


def test_a_checkpoint_is_not_loaded_under_another_release_of_scipy(database, monkeypatch):
    with database.writing() as connection:
        Checkpoints("test", []).save(connection, "", 1)
        assert Checkpoints("test", []).load(connection, "") == 1
        release = store.checkpoints._release
        monkeypatch.setattr(store.checkpoints, "_release", lambda name: "99" if name == "scipy" else release(name))
        assert Checkpoints("test", []).load(connection, "") is None


def test_the_statuses_of_devices_are_kept_only_until_the_next_window(shell):
    shell.live(WINDOW)
    earlier = weakref.ref(shell.devices["a"])
    assert shell.devices["b"] is earlier()
    shell.live(WINDOW)
    assert shell.devices["a"].updated_at == utc(shell.now)
    assert earlier() is None


def test_each_service_takes_redelivered_messages_after_a_restart_without_a_change(shell, paged):
    shell.live(6 * HOUR)
    before = shell.incidents
    with shell.database.writing() as connection:
        for handler in (RootcauseHandler(PROJECT), ActionsHandler(PROJECT)):
            seen = connection.scalars(select(tables.journal.c.event).filter_by(topic=handler.topic)).all()
            assert len(seen) > 1
            handler.handle(connection, [decode(event) for event in seen])
            assert take(connection, handler.answers_on, 10) == []
        plans = connection.scalars(select(tables.plans.c.data).order_by(tables.plans.c.seq)).all()
        ExplainerHandler(PROJECT).handle(connection, [Plan.model_validate_json(each) for each in plans])
    assert (shell.incidents, count(shell, tables.plans)) == (before, len(plans))


def test_a_failing_service_loses_no_message(shell, monkeypatch):
    shell.learn()
    with monkeypatch.context() as patch:
        patch.setattr(ActionsHandler, "handle", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shell.live(3 * HOUR, drops=FAULT)
    shell.restart()
    shell.work()
    assert [each.devices for each in shell.incidents] == [("a",)]


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_a_database_of_a_later_release_is_refused(database, tmp_path, capsys):
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert main(["serve", "--data", str(tmp_path / "data"), "--port", "0"]) == 2
    assert "later release" in capsys.readouterr().err


def test_two_servers_cannot_share_a_folder_or_a_port(serve, tmp_path, capsys):
    port = serve().base_url.port
    assert main(["serve", "--data", str(tmp_path / "data"), "--port", "0"]) == 2
    assert "another server" in capsys.readouterr().err
    assert main(["serve", "--data", str(tmp_path / "other"), "--port", str(port)]) == 2
    assert "cannot listen" in capsys.readouterr().err
