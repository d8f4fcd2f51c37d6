"""Heartbeats, metrics, labels and changes."""

import json
import subprocess
import sys
from datetime import timedelta
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from fleetwhy_edge import Agent
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Change, Device
from tests.agent.models import classifier
from tests.agent.support import START, output_of
from tests.waiting import until

FEED = {"x": np.ones((2, 3), np.float32)}


def changes(server):
    return [(each.component, each.old, each.new) for each in server.of(Change)]


def test_an_idle_device_sends_a_heartbeat_for_each_window_that_has_ended(start, clock, server):
    agent = start()
    clock.now += 200
    assert agent.flush()
    assert [(each.start.timestamp() - START, each.inference) for each in server.windows] == [
        (0, None),
        (60, None),
        (120, None),
    ]


def test_a_live_agent_sends_heartbeats_by_itself_but_none_for_a_jump_of_the_clock(start, clock, server):
    start(background=True)
    clock.now += 365 * 86400
    until(lambda: server.windows)
    clock.now += 60
    until(lambda: len(server.windows) > 1)
    assert [each.start.timestamp() - START for each in server.windows] == [0, 365 * 86400]


def test_a_clock_that_is_set_back_loses_no_row(start, clock, server):
    with start() as agent:
        for step in (0, 60, -60, 60, -60):
            clock.now += step
            agent.observe("OK")
            agent.flush()
    assert server.rows == 5


def test_an_application_metric_is_the_mean_of_its_readings(start, server):
    with start() as agent:
        for value in (1, 2, float("nan"), "fast"):
            agent.record("cycle_seconds", value)
    assert (server.windows[0].metrics, agent.problems) == ({"cycle_seconds": 1.5}, {"metrics": 2})


def test_a_label_finds_its_inference_hours_later_after_a_restart_and_counts_once(start, clock, server):
    with start() as agent:
        (answer, _), _ = agent.load(classifier()).run(None, FEED, ids=["part-1", "part-2"])
    clock.now += 5 * 3600
    with start() as agent:
        agent.label([answer, "scrap"], ["part-1", "part-2"])
        agent.flush()
        agent.label("scrap", "part-1")
    (labels,) = server.windows[-1].labels
    assert (labels.start.timestamp(), labels.count, labels.delay) == (START, 2, 10 * 3600)
    assert (server.metrics()["accuracy"][-1], agent.problems) == (0.5, {"labels": 1})


def test_labels_for_a_whole_day_can_come_at_once(start, clock, server):
    with start() as agent:
        clock.now += 86400
        for minute in range(1440):
            agent.label(1.0, prediction=1, time=START + 60 * minute)
    assert (server.metrics()["labelled"][-1], server.metrics()["accuracy"][-1]) == (1440, 1)


def test_no_mistake_in_a_call_reaches_the_caller(start, server, caplog):
    with start() as agent:
        agent.observe(["OK", "OK"], {"lux": 1})
        agent.observe("OK", score=97)
        agent.label("OK")
        agent.change(None, "2")
        agent.planned_stop("tomorrow")
        agent.load(classifier()).run(None, FEED, ids=["only one"])
    assert agent.problems == {"observe": 2, "labels": 1, "changes": 2, "ids": 1}
    assert "1 ids came for 2 rows" in caplog.text
    assert server.rows == 2


def test_a_restart_reports_what_changed(start, clock, server, monkeypatch):
    with start(attributes={"line": 3}) as agent:
        agent.load(classifier())
    assert changes(server) == []
    first = {name: value for each in server.of(Device) for name, value in each.attributes.items()}
    monkeypatch.setattr("fleetwhy_edge.agent.operating_system", lambda: "Debian 99")
    monkeypatch.setattr("onnxruntime.__version__", "9.0")
    with start(attributes={"line": 3}) as agent:
        agent.load(classifier(seed=1))
    restart, system, model, runtime = changes(server)
    assert (first["line"], restart, system) == (
        "3",
        ("restart", "stopped", "started"),
        ("os", first["os"], "Debian 99"),
    )
    assert model[:2] == ("model", first["model"]) != ("model", model[2])
    assert runtime == ("runtime", first["runtime"], "onnxruntime 9.0")


def test_models_that_are_loaded_together_are_no_change_and_a_later_one_is(start, clock, server):
    for _ in range(2):
        with start() as agent:
            for name in ("finder", "judge"):
                agent.load(classifier(), version=name).run(None, FEED)
                clock.now += 1
    with start() as agent:
        for name in ("judge 2", "judge 3"):
            agent.load(classifier(), version=name)
            clock.now += 60
    models = [each[1:] for each in changes(server) if each[0] == "model"]
    assert models == [("judge", "judge 2"), ("judge 2", "judge 3")]


def test_an_input_beyond_the_limit_is_logged(start, server, caplog):
    with start() as agent:
        agent.observe(["OK"] * 5, {f"x{n}": [n] * 5 for n in range(257)})
    assert (len(server.summary.numbers.names), agent.problems) == (256, {"inputs": 1})
    assert "left out the input 'x256'" in caplog.text


def test_a_truth_value_is_a_class_beside_a_class_and_a_number_beside_an_amount(start, server):
    with start() as agent:
        agent.label(True, prediction=True)
        agent.label(np.array([True, False]), prediction=[0.75, 0.5])
    amounts, classes = server.windows[0].labels
    assert (amounts.absolute_error, classes.classes.names, classes.classes.hits) == (0.75, ("true",), (1,))


def test_users_add_changes_and_planned_stops(start, server):
    with start(attributes={"firmware": "2.0"}) as agent:
        agent.change("firmware", "2.1", domain="system")
        agent.planned_stop(timedelta(hours=2))
    assert changes(server)[0] == ("firmware", "2.0", "2.1")
    assert server.of(Change)[1].is_planned_stop
    assert server.of(Change)[1].until.timestamp() == START + 7200


@pytest.mark.parametrize(
    "wrong",
    [
        {"device": " "},
        {"url": "127.0.0.1:8700"},
        {"url": "http://user:secret@127.0.0.1"},
        {"url": "http://127.0.0.1:port"},
        {"window": "soon"},
        {"window": 0.5},
        {"token": "secret\nmore"},
        {"spool": "/no/such/folder/spool.db"},
        {"spool_days": 0},
        {"ca_file": "none.pem"},
        {"ranges": {"lux": (2, 1)}},
        {"metrics_port": 70000},
        {"kafka": {"sasl_password": "secret"}, "url": "kafka://127.0.0.1:9092"},
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning:kafka", "ignore::DeprecationWarning:importlib")
def test_a_wrong_argument_fails_at_once_and_shows_no_secret(start, wrong):
    with pytest.raises(InputError, match=next(iter(wrong)).removeprefix("metrics_")) as caught:
        start(**wrong)
    assert "secret" not in str(caught.value)
    assert start().flush()


def test_prometheus_shows_rows_problems_and_the_backlog(server, tmp_path):
    server.status = 503
    with Agent("ipc-1", server.url, tmp_path / "spool.db", metrics_port=0, background=False) as agent:
        agent.flush()
        agent.observe(["OK", "OK"])
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{agent.metrics_port}/metrics") as page:
            figures = dict(line.split() for line in page.read().decode().splitlines() if line[0] != "#")
    assert figures['fleetwhy_edge_rows_total{outcome="answered"}'] == "2.0"
    assert figures['fleetwhy_edge_problems_total{kind="delivery"}'] == "1.0"
    assert float(figures['fleetwhy_edge_waiting_events{place="spool"}']) >= 1
    assert all(name.startswith("fleetwhy_") for name in figures)


def test_the_agent_loads_nothing_heavy_and_turns_telemetry_off(server, tmp_path):
    code = """
with Agent("ipc-1", url, spool) as agent:
    agent.load(classifier()).run(None, feed)
print(os.environ["ORT_DISABLE_TELEMETRY"], *{"sklearn", "scipy", "polars", "fastapi", "kafka"} & sys.modules.keys())
"""
    assert output_of(code, server.url, tmp_path / "spool.db") == (["1"], "")


def pipe(server, tmp_path, lines, *options):
    text = b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)
    command = [sys.executable, "-m", "fleetwhy_edge", "--device", "plc-1", "--url", server.url, "--window", "31d"]
    return subprocess.run([*command, *options], input=text, cwd=tmp_path, capture_output=True, check=False)


def test_another_language_pipes_lines_and_a_bad_one_stops_nothing(server, tmp_path):
    lines = [
        {"prediction": 1.0, "score": 0.9, "latency_ms": 4, "inputs": {"lux": 900, "tool": "a"}, "id": 17},
        b"\xff not json",
        b"[" * 3_000_000,
        {"predicton": "OK"},
        {"probabilities": {"0": 0.7, "1": 0.3}, "inputs": {"lux": "error"}},
        {"failed": True},
        {"label": "1", "id": 17},
        {"metrics": {"cycle_seconds": 3}},
        {"change": "firmware", "new": "2.1"},
        {"planned_stop": "2150-01-01T00:00:00Z"},
    ]
    result = pipe(server, tmp_path, lines, "--attribute", "line=3", "--fewest-rows", "1")
    assert (result.returncode, result.stderr.count(b"skipped line")) == (2, 3)
    metrics = server.metrics()
    assert [metrics[name] for name in ("count", "accuracy", "null_rate")] == [[3], [1], [0.5]]
    assert metrics["confidence_mean"] == pytest.approx([0.8])
    assert [each[0] for each in changes(server)] == ["firmware", "maintenance"]
    assert (server.of(Device)[0].attributes["line"], server.windows[0].metrics["cycle_seconds"]) == ("3", 3)


def test_a_line_with_a_wrong_value_is_named_like_any_other_bad_line(server, tmp_path):
    wrong = [
        {"metrics": {"cycle_seconds": "slow"}},
        {"prediction": "OK", "score": 7},
        {"prediction": "OK", "inputs": [1, 2]},
        {"label": "OK"},
        {"planned_stop": "2001-01-01T00:00:00Z"},
    ]
    result = pipe(server, tmp_path, [*wrong, {"prediction": "OK"}])
    assert result.returncode == 2
    assert all(f"skipped line {number}: ".encode() in result.stderr for number in range(1, 6))
    assert b"inputs needs a JSON object" in result.stderr
    assert server.metrics()["count"] == [1]


def test_the_command_is_told_when_predictions_are_amounts(server, tmp_path):
    lines = [{"prediction": 3, "id": "a"}, {"prediction": 1.5}, {"label": 4, "id": "a"}]
    assert pipe(server, tmp_path, lines, "--regression").returncode == 0
    assert (server.metrics()["prediction_mean"], server.metrics()["mae"]) == ([2.25], [1])
    assert b"--regression" in pipe(server, tmp_path, lines).stderr
