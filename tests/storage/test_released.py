"""What a release has stored opens in every later one. The files in `released` hold synthetic data, and never change."""

import json
import lzma
import sqlite3
from array import array
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy_edge import Agent
from fleetwhy_edge.awaited import Awaited
from fleetwhy_edge.delivery import predictions
from fleetwhy_edge.delivery.database import connect
from fleetwhy_explainer.live.explanations import Explanations
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import FILE_NAME, open_folder
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.rollouts import rollouts_of
from fleetwhy_schemas.project import Project
from tests.agent.support import Clock, Receiver, output_of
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


@pytest.mark.parametrize("name", ["server-0009", "server-0010"])
def test_a_later_database_opens_whole_with_its_rollout_models_and_job(tmp_path, name):
    """The second is the first, migrated and with one more change."""
    then = json.loads((RELEASED / "server-0009.json").read_text("utf-8"))
    columns, before = rows(path := unpack(name, tmp_path / FILE_NAME), tables=KEPT + KEPT_SINCE_0009)
    assert all(before.values())
    with open_folder(tmp_path):
        assert rows(path, columns)[1] == before
    project = Project(window="1h", metrics={"accuracy": {"better": "higher", "objective": 0.88, "samples": "labelled"}})
    with running(project, tmp_path, Address()) as url, httpx.Client(base_url=url, timeout=60) as client:
        assert {route: cut_to(client.get(route).json(), answer) for route, answer in then.items()} == then


def with_many_ids(path):
    with closing(sqlite3.connect(unpack("spool-1", path))) as connection, connection:
        rows = ((f"part-{number}", number) for number in range(20_000))
        connection.executemany("INSERT INTO predictions VALUES (NULL, ?, ?, 'OK')", rows)
    return path


NEARLY_FULL = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
with Agent("ipc-1", url, spool, **simulated) as agent:
    agent.label("OK", "p1")
"""


def test_a_spool_of_format_1_is_sent_and_takes_labels_also_on_a_nearly_full_disk(tmp_path):
    with Receiver() as server:
        output_of(NEARLY_FULL, server.url, with_many_ids(tmp_path / "spool.db"))
        server.shutdown()
    assert server.rows == 6
    assert [label.count for each in server.windows for label in each.labels] == [1]


def test_the_ids_of_format_1_take_one_label_each_and_give_way_to_newer_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(predictions, "MOST_PREDICTIONS", 4)
    path, wanted = with_many_ids(tmp_path / "spool.db"), {f"part-{number}" for number in range(19_990, 20_000)}
    with closing(connect(path)) as connection, connection:
        predictions.save(connection, Awaited(["part-19999", "new"], array("d", [1, 2]), ["NOK", "NOK"]), 1e9)
    with closing(connect(path)) as connection:
        predictions.Finder(connection).take(wanted, first := {})
        predictions.Finder(connection).take(wanted, second := {})
    assert (first, second) == ({"part-19998": (19_998, "OK"), "part-19999": (1, "NOK")}, {})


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
