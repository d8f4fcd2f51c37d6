"""Every SQL query of the dashboards, as the read-only role, on what the services made of a synthetic plant."""

import re
import time
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from numbers import Number
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy.shells.embedded import Embedded
from fleetwhy_explainer.live.explanations import decide
from fleetwhy_explainer.operator.rolling import Roller
from fleetwhy_runtime.store import views
from fleetwhy_runtime.store.explained import explained_incidents, put_explained
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.decision import Decision
from fleetwhy_schemas.fleet import Change
from tests.grafana.support import DASHBOARDS, FOLDER, PASSWORD, Board, as_reader
from tests.simulator import simulate

HOSTILE = """o'brien "7" \\ $x(1) $__interval ${metric} -- /* <b>ü</b>, %s"""
ON_POSTGRES = ("fleet", "comparison", "incident")
DAY = timedelta(days=1)


def with_hostile_names(export):
    """One more device, with two changes, and one more metric."""
    old = export.windows
    values = np.pad(old.values, ((0, 0), (0, 1), (0, 1)), mode="edge")
    present = np.pad(old.present, ((0, 0), (0, 1)), mode="edge")
    windows = type(old)(old.seconds, old.times, (*old.devices, HOSTILE), (*old.columns, HOSTILE), values, present)
    device = export.devices[-1].model_copy(update={"device": HOSTILE, "attributes": {HOSTILE: "a\0b"}})
    change = Change(time=utc(int(old.times[len(old.times) // 2])), device=HOSTILE, component=HOSTILE, new="<i>")
    update = change.model_copy(update={"component": "undescribed", "old": "v7", "new": "v8"})
    changes = [*export.changes, change, update]
    return replace(export, windows=windows, devices=[*export.devices, device], changes=changes)


@pytest.fixture(scope="module")
def plant(postgres, new_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    simulate(folder, seed=7, devices=12, weeks=4, kind="rough", window_minutes=60)
    export, (database, _) = with_hostile_names(read_export(folder)), new_database()
    services = Embedded(export.project, database, time.time)
    events = (wire.ANY_EVENT.validate_json(wire.encode(each, wire.RECORDED)) for each in recording(export, False))
    while batch := list(islice(events, 2000)):
        assert services.accept(batch) == {}
    while services.work():
        pass
    rollups = Roller(Surroundings(export.project, database, time.time, Event()))
    while rollups.turn():
        pass
    with database.writing() as connection:
        role = views.set_up(connection, PASSWORD).role
        incidents = explained_incidents(connection)
        told = next(each for each in incidents if each.symptoms and each.actions and each.actions[0].cost)
        for each, cause in zip(incidents[-2:], ("Loose  belt", "LOOSE BELT"), strict=True):
            put_explained(connection, each.model_copy(update={"closed_as": cause}))
        decide(connection, told, Decision(incident=told.id, time=told.as_of, kind="acknowledged", by="Ada", text="<b>"))
    start, end = utc(int(export.windows.times[0])), utc(int(export.windows.times[-1]))
    with as_reader(postgres, role) as reader:

        def board(name, start=start, end=end, **picked):
            return Board(name, reader, start, end, **{"incident": [told.id], "devices": [HOSTILE]} | picked)

        yield SimpleNamespace(board=board, incidents=incidents, told=told, windows=export.windows)


def is_time(value):
    return isinstance(value, datetime) or 1e9 < value < 1e10


def check_series(A):
    """Sorted by time, with numbers; and named by `metric`, if that is there."""
    times = [row["time"] for row in A]
    assert all(map(is_time, times))
    assert times == sorted(times)
    assert len({(row["time"], row.get("metric")) for row in A}) == len(A)
    assert all(isinstance(row.get("metric", ""), str) for row in A)
    values = [value for row in A for name, value in row.items() if name not in ("time", "metric") and value is not None]
    assert values
    assert all(isinstance(value, Number) for value in values)


def check_graph(nodes, edges):
    ids = {node["id"] for node in nodes}
    assert len(ids) == len(nodes) > 6
    assert all(node["title"] and "source" not in node for node in nodes)
    assert len({edge["id"] for edge in edges}) == len(edges)
    assert {edge[end] for edge in edges for end in ("source", "target")} == ids


def check_stat(A):
    (row,) = A
    assert all(isinstance(value, Number) for value in row.values())


def check_bars(A):
    assert all(isinstance(name, str) and isinstance(size, Number) for name, size in map(dict.values, A))


def check_table(A):
    assert all(isinstance(value, str | Number | datetime | None) for row in A for value in row.values())


SHAPES = {
    "timeseries": check_series,
    "nodeGraph": check_graph,
    "stat": check_stat,
    "barchart": check_bars,
    "table": check_table,
}


@pytest.mark.parametrize(
    ("name", "panel"),
    [
        pytest.param(name, panel, id=f"{name}: {panel['title']}")
        for name in ON_POSTGRES
        for panel in DASHBOARDS[name]["panels"]
    ],
)
def test_each_panel_gets_the_shape_and_the_fields_that_it_needs(plant, name, panel):
    answers = plant.board(name).answers(panel)
    assert all(answers.values())
    SHAPES[panel["type"]](**answers)
    kind = "time_series" if panel["type"] == "timeseries" else "table"
    assert {target["format"] for target in panel["targets"]} == {kind}
    fields = {field for rows in answers.values() for field in rows[0]}
    assert set(re.findall(r"__data\.fields\.(\w+)", str(panel))) <= fields
    for matcher in (each["matcher"] for each in panel.get("fieldConfig", {}).get("overrides", ())):
        pattern = re.escape(matcher["options"]) if matcher["id"] == "byName" else matcher["options"]
        assert any(re.fullmatch(pattern, field) for field in fields)


@pytest.mark.parametrize("name", ON_POSTGRES)
def test_annotations_have_a_time_and_a_text_without_markup(plant, name):
    (marks,) = plant.board(name).marks()
    assert marks
    assert all(isinstance(mark["time"], datetime) and "<" not in mark["text"] for mark in marks)


def test_every_incident_can_be_chosen_and_shows_what_the_report_says(plant):
    assert len(plant.incidents) > 5
    for incident in plant.incidents:
        board = plant.board("incident", incident.started_at - DAY, incident.as_of, incident=[incident.id])
        assert [row["Claim"] for row in board.panel("In words")] == [link.text for link in incident.chain]
        causes = [(row["Cause"], row["Confidence"]) for row in board.panel("Causal factors")]
        assert causes == [(each.cause, each.confidence) for each in incident.causal_factors]
        actions = [(row["Action"], row["Cost"]) for row in board.panel("Actions")]
        assert actions == [(each.action, each.cost and round(each.cost.expected)) for each in incident.actions]
        check_graph(**board.answers(next(each for each in board.json["panels"] if each["type"] == "nodeGraph")))
    assert ("<b>", "Ada") in [(row["What"], row["Who"]) for row in plant.board("incident").panel("Timeline")]


def test_no_name_of_a_device_a_metric_or_an_attribute_breaks_a_query(plant):
    first = plant.windows.devices[0]
    board = plant.board("comparison", devices=[HOSTILE, first], metric=[HOSTILE], attribute=[HOSTILE])
    means = {row["Device"]: row["Mean"] for row in board.panel("Against the other devices")}
    expected = np.nanmean(plant.windows.values[:, [-1, 0], -1].astype(float), axis=0)
    assert means == pytest.approx(dict(zip((HOSTILE, first), expected, strict=True)))
    assert {row["Group"] for row in board.panel("Groups by ${attribute:text}")} == {"a\ufffdb", "<i>"}


def test_a_component_that_only_changes_tell_of_makes_groups_as_on_the_pages(plant):
    groups = plant.board("comparison", attribute=["undescribed"]).panel("Groups by ${attribute:text}")
    assert {(row["Group"], row["Devices"]) for row in groups} == {("v7", 1), ("v8", 1)}


def test_the_changes_of_chosen_devices_can_be_found_without_reading_those_of_the_fleet(plant):
    board = plant.board("comparison")
    (marks,) = board.json["annotations"]["list"]
    board.rows("SELECT set_config('enable_seqscan', 'off', false)")
    plan = board.rows(f"EXPLAIN {marks['target']['rawSql']}")
    board.rows("SELECT set_config('enable_seqscan', 'on', false)")
    assert "Index Cond: (device =" in str(plan)


def test_spellings_of_one_cause_count_together(plant):
    assert sum("belt" in row["Cause"].lower() for row in plant.board("fleet").panel("Loss by cause")) == 1


@pytest.mark.parametrize("name", ON_POSTGRES)
def test_no_query_fails_before_there_is_any_data(postgres, new_database, name):
    with new_database()[0].writing() as connection:
        role = views.set_up(connection, PASSWORD).role
    with as_reader(postgres, role) as reader:
        board = Board(name, reader, utc(0), utc(time.time()))
        assert board.marks() == [[]]
        assert all(len(rows) <= 1 for panel in board.json["panels"] for rows in board.answers(panel).values())


@pytest.mark.filterwarnings("ignore::DeprecationWarning:(grafana_foundation_sdk|deploy)")  # of the classic schema
def test_the_committed_dashboards_are_current():
    from deploy.grafana import files

    assert {path.name: path.read_text() for path in (FOLDER / "dashboards").iterdir()} == files(), "make dashboards"


def test_dashboards_use_only_the_provisioned_sources_and_link_to_each_other():
    provisioned = yaml.safe_load((FOLDER / "provisioning/datasources/fleetwhy.yml").read_text())["datasources"]
    used = set(re.findall(r"'datasource': \{'type': '([\w-]+)', 'uid': '([\w-]+)'", str(DASHBOARDS)))
    assert used == {(each["type"], each["uid"]) for each in provisioned}
    assert {kind for kind, _ in used} == {"prometheus", "grafana-postgresql-datasource"}
    variables = {each["uid"]: [v["name"] for v in each["templating"].get("list", ())] for each in DASHBOARDS.values()}
    for uid, query in re.findall(r"/d/([\w-]+)\?([^']+)", str(DASHBOARDS)):
        assert set(re.findall(r"var-(\w+)", query)) <= set(variables[uid])
