"""What a release has stored opens in every later one. The files in `released` hold synthetic data, and never change."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy_edge import Agent
from fleetwhy_edge.delivery import predictions
from fleetwhy_edge.delivery.database import connect
from fleetwhy_explainer.live.explanations import Explanations
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import FILE_NAME, open_folder
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.rollouts import rollouts_of
from fleetwhy_schemas.project import Project
from tests.agent.support import Clock, Receiver, full
from tests.server.support import HOUR, PROJECT, Shell

RELEASED = Path(__file__).with_name("released")
KEPT = ("windows", "devices", "changes", "cases", "samples", "incidents", "plans", "journal", "tokens")
KEPT_SINCE_0009 = ("models", "jobs", "job_files", "decisions", "simulations", "rollouts", "commands", "replies")


def unpack(name, path):
    path.write_bytes(lzma.decompress((RELEASED / f"{name}.db.xz").read_bytes()))
    return path


def rows(path, columns=None, tables=KEPT):
    with closing(sqlite3.connect(path)) as connection:
        columns = columns or {
            name: [each[1] for each in connection.execute(f"PRAGMA table_info({name})")] for name in tables
        }
        return columns, {
            name: set(connection.execute(f"SELECT {', '.join(map(json.dumps, own))} FROM {name}"))
            for name, own in columns.items()
        }


def test_a_database_of_revision_0002_opens_whole_and_its_open_incident_goes_on(tmp_path):
    then = json.loads((RELEASED / "server-0002.json").read_text("utf-8"))
    columns, before = rows(path := unpack("server-0002", tmp_path / FILE_NAME))
    assert all(before.values())
    with open_folder(tmp_path) as database:
        assert rows(path, columns)[1] == before
        with database.writing() as connection:
            Explanations(PROJECT).update(connection)
        shell = Shell(database)
        shell.now = then.pop("now")
        [incident] = shell.incidents
        assert [each.cause for each in incident.causal_factors] == then.pop("causes")
        assert [each.action for each in incident.actions] == then.pop("actions")
        assert incident.model_dump(mode="json", include=set(then)) == then
        [approval] = shell.read(lambda connection: decisions_of(connection, incident.id))
        assert (approval.kind, approval.by, "looks right" in approval.text) == ("approved", "ada", True)
        assert not shell.read(lambda connection: rollouts_of(connection, incident.id))
        assert shell.read(tokens.holders) == [tokens.Holder("ada", "approver")]

        shell.live(6 * HOUR, devices=("a", "b", "c"))
        [ended] = shell.incidents
        assert (ended.id, ended.ended_at is not None) == (incident.id, True)


def cut_to(now, then):
    """An answer without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: cut_to(now[key], value) for key, value in then.items()}
    return [cut_to(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def test_a_database_of_revision_0009_opens_whole_with_its_rollout_models_and_job(tmp_path):
    then = json.loads((RELEASED / "server-0009.json").read_text("utf-8"))
    columns, before = rows(path := unpack("server-0009", tmp_path / FILE_NAME), tables=KEPT + KEPT_SINCE_0009)
    assert all(before.values())
    with open_folder(tmp_path):
        assert rows(path, columns)[1] == before
    project = Project(window="1h", metrics={"accuracy": {"better": "higher", "objective": 0.88, "samples": "labelled"}})
    with running(project, tmp_path, Address()) as url, httpx.Client(base_url=url, timeout=60) as client:
        assert {route: cut_to(client.get(route).json(), answer) for route, answer in then.items()} == then


def test_a_spool_of_format_1_keeps_all_its_predictions_through_an_upgrade_that_fails_once(tmp_path, monkeypatch):
    path, found = unpack("spool-1", tmp_path / "spool.db"), {}
    with closing(sqlite3.connect(path)) as connection:
        stored = {key: (time, answer) for _, key, time, answer in connection.execute("SELECT * FROM predictions")}
    with monkeypatch.context() as patched:
        patched.setattr(predictions, "save", full)
        with pytest.raises(sqlite3.Error, match="full"):
            connect(path)
    connect(path).close()
    with closing(connect(path)) as connection:
        predictions.Finder(connection).take(stored.keys(), found)
    assert found == stored != {}


@pytest.mark.parametrize("name", ["spool-1", "spool-2"])
def test_a_spool_of_each_format_is_sent_whole_and_its_predictions_still_take_labels(tmp_path, name):
    clock, spool = Clock(), unpack(name, tmp_path / "spool.db")
    clock.now += 600
    with Receiver() as server:
        with Agent("ipc-1", server.url, spool, clock=clock, background=False, strict=True) as agent:
            agent.label("OK", ids="p1")
        server.shutdown()
    windows = server.windows
    assert [each.inference.count for each in windows if each.inference and each.inference.count] == [2, 2, 2]
    assert [label.count for each in windows for label in each.labels] == [1]
