from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from fleetwhy.cli import main
from fleetwhy_runtime.store import jobs, tables
from fleetwhy_schemas.ranking import Request
from tests.server.support import DAY, HOUR, PROJECT, START
from tests.storage.support import every_row, live_through_a_fault


def tidy(shell, workers=("rollups", "retention")):
    shell.restart()
    for worker in workers:
        while shell.services.workers[worker]():
            pass
    return shell.read(lambda connection: connection.scalar(select(func.min(tables.windows.c.start))))


def test_nothing_is_deleted_unless_the_user_asks(shell):
    shell.learn(days=9)
    assert tidy(shell) == START


def test_old_windows_go_and_the_incidents_cases_and_changes_stay(shell, monkeypatch):
    live_through_a_fault(shell)
    shell.live(6 * HOUR)
    before, incidents = every_row(shell.database), shell.incidents
    monkeypatch.setenv("FLEETWHY_KEEP_DAYS", "7")
    assert tidy(shell, ["retention"]) == START  # they have not been rolled up yet
    assert tidy(shell) == shell.now - 7 * DAY
    after = every_row(shell.database)
    assert {name for name in before if before[name] != after[name] and "rollup" not in name} == {"windows"}

    shell.restart(PROJECT.model_copy(update={"name": "learns again from what is left"}))
    shell.live(2 * HOUR, drops={"b": 20})
    assert [each.devices for each in shell.incidents if each.id != incidents[0].id] == [("b",)]
    assert len(shell.incidents) == 2


def test_a_job_loses_its_data_when_it_ends_and_the_rest_only_to_retention(shell, monkeypatch):
    shell.learn(days=9)
    with shell.database.writing() as connection:
        for now in (START, shell.now):
            recent = jobs.submit(connection, b"x", "x.csv", Request(target="x"), "ada", now).id
            jobs.Hold.take(connection, now).finish(connection, SimpleNamespace(model_dump_json=str), {"c1.onnx": b"m"})
    tidy(shell)
    assert len(shell.read(jobs.latest)) == 2
    monkeypatch.setenv("FLEETWHY_KEEP_DAYS", "7")
    tidy(shell)
    assert [job.id for job in shell.read(jobs.latest)] == [recent]
    assert every_row(shell.database)["job_files"] == [(recent, "c1.onnx", b"m")]


@pytest.mark.parametrize("days", ["0", "6", "a week"])
def test_a_span_too_short_to_learn_from_is_refused_at_the_start(tmp_path, monkeypatch, capsys, days):
    monkeypatch.setenv("FLEETWHY_KEEP_DAYS", days)
    assert main(["serve", "--data", str(tmp_path / "data"), "--port", "0"]) == 2
    assert "FLEETWHY_KEEP_DAYS" in capsys.readouterr().err
