"""The model store and the generator's service, over HTTP."""

import hashlib
import pickle

import httpx
import numpy as np
import onnx
import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy_edge.runner import open_session
from fleetwhy_runtime.store import jobs
from fleetwhy_schemas.ranking import Request, Wishes
from tests.agent.models import classifier
from tests.generator.holding import hold_jobs
from tests.server.support import PROJECT
from tests.waiting import until

PADDING = onnx.ModelProto(doc_string="x" * 2**21).SerializeToString()
"""Joined to a model, it makes that a large one."""


def training_data(rows=240):
    """Synthetic."""
    inputs = np.random.default_rng(0).normal(size=(rows, 3)).round(3)
    lines = [f"{a};{b};{c};{'NOK' if a + b > 0.5 else 'OK'}" for a, b, c in inputs]
    return inputs.astype(np.float32), "\n".join(["a;b;c;Result", *lines]).encode()


def start(client, data, **options):
    response = client.post("/api/v1/jobs", content=data, params={"target": "result", "budget": 3000} | options)
    assert response.status_code == 200, response.text
    return f"/api/v1/jobs/{response.json()['id']}"


@pytest.mark.parametrize("padding", [b"", PADDING], ids=["small", "large"])
def test_a_model_comes_back_by_its_hash_and_adding_it_again_changes_nothing(serve, padding):
    client, content = serve(), classifier() + padding
    first = client.post("/api/v1/models", content=content, params={"name": "<b>v7"}).json()
    assert first["hash"] == hashlib.sha256(content).hexdigest()
    assert first["inputs"] == [{"name": "x", "type": "tensor(float)", "shape": [None, 3]}]
    assert client.post("/api/v1/models", content=content, params={"name": "other"}).json() == first
    assert [each["name"] for each in client.get("/api/v1/models").json()] == ["<b>v7"]
    for digits in (first["hash"], first["hash"][:12]):
        assert client.get(f"/api/v1/models/{digits}").content == content
    assert client.get(f"/api/v1/models/{first['hash'][:4]}").status_code == 404
    assert "&lt;b&gt;v7" in client.get("/models").text


def with_outside_weights():
    model = onnx.load_model_from_string(classifier())
    weights = onnx.TensorProto(name="w", data_location=onnx.TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value="fleetwhy.db")
    model.graph.node.append(onnx.helper.make_node("Constant", [], ["w"], value=weights))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not an ONNX model"),
        (pickle.dumps({"a": 1}), "not an ONNX model"),
        (classifier()[:-40], "not an ONNX model"),
        (with_outside_weights(), "other files"),
        (with_outside_weights() + PADDING, "other files"),
        (classifier() + onnx.ModelProto(graph={"node": [{}] * 1000}).SerializeToString() * 10_000, "too many parts"),
    ],
    ids=["empty", "pickle", "cut short", "outside weights", "large with outside weights", "ten million nodes"],
)
def test_only_a_whole_onnx_file_is_stored(serve, content, reason):
    client = serve()
    response = client.post("/api/v1/models", content=content, params={"name": "x"})
    assert (response.status_code, reason in response.json()["detail"]) == (422, True)
    assert client.get("/api/v1/models").json() == []


def test_a_job_survives_a_restart_is_pruned_and_stopped_and_its_chosen_model_works(serve, tmp_path, monkeypatch):
    release = hold_jobs(monkeypatch, tmp_path, combinations=2)
    inputs, data = training_data()
    with (
        running(PROJECT, tmp_path / "data", Address()) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        job = start(client, data)
        assert start(client, data) == job
        until(lambda: client.get(job).json()["state"] == "running")
    client = serve()
    ranks = until(lambda: len(found := (client.get(job).json()["ranking"] or {}).get("combinations", ())) > 1 and found)
    assert "Interim ranks" in client.get(job.replace("/api/v1/jobs", "/models")).text
    assert client.post(f"{job}/choose").status_code == client.delete(job).status_code == 409
    assert client.post(f"{job}/prune", json={"combinations": [ranks[0]["id"]]}).status_code == 200
    assert client.post(f"{job}/stop").status_code == 200
    release()
    until(lambda: client.get(job).json()["state"] != "running")

    done = client.get(job).json()
    assert (done["state"], done["problem"]) == ("done", None)
    assert ranks[0]["id"] not in [each["id"] for each in done["ranking"]["combinations"]]
    assert "Side by side" in client.get(job.replace("/api/v1/jobs", "/models")).text
    model = client.post(f"{job}/choose").json()
    assert model["reference"]["inferences"]["numbers"]["names"] == ["a", "b", "c"]
    assert (client.delete(job).status_code, client.get("/api/v1/jobs").json()) == (204, [])
    session = open_session(client.get(f"/api/v1/models/{model['hash']}").content)
    answers = session.run(None, {model["inputs"][0]["name"]: inputs})[0]
    assert np.mean((answers == "NOK") == (inputs[:, 0] + inputs[:, 1] > 0.5)) > 0.9


def test_a_job_with_bad_data_fails_with_the_cause_and_no_path(serve):
    client = serve()
    job = start(client, training_data()[1], target="resutl", name="../../line 3.csv")
    failed = until(lambda: (found := client.get(job).json())["state"] == "failed" and found)
    assert failed["problem"].startswith("..-..-line-3.csv")
    assert "'Result'" in failed["problem"]
    assert "The job failed" in client.get(job.replace("/api/v1/jobs", "/models")).text


def test_a_job_whose_process_is_lost_is_taken_over_and_given_up_after_three_tries(database):
    with database.writing() as connection:
        job = jobs.submit(connection, b"x", "x.csv", Request(target="x"), "ada", 0)
        first = jobs.Hold.take(connection, 1)
        assert jobs.Hold.take(connection, 2) is None
        assert first.keep(connection, 20, None) == Wishes()
        assert jobs.Hold.take(connection, 40) is None
        assert jobs.Hold.take(connection, 100).order.id == job.id
        assert first.keep(connection, 101, None) is None
        first.fail(connection, "counts no more")
        assert jobs.Hold.take(connection, 200).data(connection) == b"x"
        assert jobs.Hold.take(connection, 300) is None
        assert "lost 3 times" in jobs.find(connection, job.id).problem
