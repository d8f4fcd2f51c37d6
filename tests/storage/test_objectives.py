"""Objectives that are edited on a running server."""

import pytest

from fleetwhy_runtime import tokens
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store import edits
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.objectives import Objectives
from fleetwhy_schemas.project import Project
from tests.server.support import HOUR, PROJECT, WINDOW

ROUTE = "/api/v1/objectives"


@pytest.fixture
def client(serve, database):
    client = serve()
    with database.writing() as connection:
        client.headers["Authorization"] = f"Bearer {tokens.create(connection, tokens.Holder('ada', 'approver'), 0)}"
    return client


def edit(database, file, **wanted):
    with database.writing() as connection:
        edits.save(connection, file, Objectives(**wanted), "ada", utc(0))


def test_a_metric_that_is_made_an_objective_pages_without_a_restart(shell):
    shell.learn()
    shell.live(2 * HOUR, heat=60)
    assert shell.incidents == ()
    edit(shell.database, PROJECT, metrics=PROJECT.metrics | {"heat": {"better": "lower"}})
    shell.live(2 * HOUR, heat=60)
    assert [each.metrics for each in shell.incidents] == [("heat",)]


def test_an_open_silence_is_ranked_at_a_new_price_of_downtime_with_the_next_window(shell):
    shell.learn(4)
    shell.live(4 * HOUR, devices="bcd")
    for price in (5000, 12, None):
        edit(shell.database, PROJECT, metrics=PROJECT.metrics, downtime_cost_per_hour=price)
        shell.live(WINDOW, devices="bcd")
        [silence] = shell.incidents
        assert (silence.no_action.ranked_per_hour, silence.actions[0].loss is None) == (price, price is None)


def test_an_edit_holds_until_the_file_says_something_new_about_the_same_key(database):
    file = Project(metrics={"a": {"priority": 1}, "b": {"priority": 2}, "c": {}}, causes={"heat": {"weight": 1}})
    edit(database, file, metrics={"a": {"priority": 5}, "b": {"priority": 6}}, downtime_cost_per_hour=9)
    later = Project(metrics={"a": {"priority": 1}, "b": {"priority": 3}, "c": {}, "d": {}}, causes=file.causes)
    with database.reading() as connection:
        project = edits.in_force(connection, later)
    assert {name: each.priority for name, each in project.metrics.items()} == {"a": 5, "b": 3, "d": None}
    assert project.downtime_cost_per_hour == 9
    assert project.causes["heat"].model_fields_set == {"weight"}


def test_an_edit_made_in_between_is_not_lost(client):
    read = client.get(ROUTE).json()
    first = client.put(ROUTE, json=read | {"downtime_cost_per_hour": 700})
    assert first.json() == read | {"downtime_cost_per_hour": 700, "revision": 1}
    assert client.put(ROUTE, json=read | {"task": {"industry": "Food"}}).status_code == 409
    assert client.put(ROUTE, json=first.json()).json() == first.json()
    assert client.get(ROUTE).json() == first.json()


def test_a_wrong_objective_is_refused_with_its_cause(client):
    read = client.get(ROUTE).json()
    response = client.put(ROUTE, json=read | {"metrics": {"speed": {"objective": 3}}})
    assert (response.status_code, "better: higher" in response.json()["detail"]) == (422, True)
    assert client.get(ROUTE).json() == read


def test_the_download_is_a_project_file_with_the_edits(client, tmp_path):
    client.put(ROUTE, json=client.get(ROUTE).json() | {"ranges": {"no": [1, 2.5]}, "task": {"industry": "<i>007"}})
    (tmp_path / "project.yaml").write_bytes(client.get("/objectives/project.yaml").content)
    project = load_project(tmp_path / "project.yaml").project
    assert project == Project(**dict(PROJECT) | {"ranges": {"no": (1, 2.5)}, "task": {"industry": "<i>007"}})
    assert ">&lt;i&gt;007</textarea>" in client.get("/objectives").text
