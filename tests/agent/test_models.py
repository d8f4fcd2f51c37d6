import base64
import threading
import tracemalloc
import zlib
from collections import Counter
from time import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx import TensorProto, helper
from scipy.ndimage import gaussian_filter

from fleetwhy_edge import Agent
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.model import Model
from fleetwhy_edge.problems import Problems
from fleetwhy_edge.reading.images import describe
from fleetwhy_edge.reading.tensors import read_inputs
from fleetwhy_edge.runner import open_session
from fleetwhy_edge.windows import Windows
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError
from tests.agent.models import FLOAT, INT64, STRING, build, classifier, echo, table
from tests.agent.support import Clock

X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
PAIR = [("a", FLOAT, [None, 3]), ("b", INT64, [None])]


def watch(start, server, model, x, **options):
    with start(fewest_rows=1) as agent:
        agent.load(model, **options).run(None, x if isinstance(x, dict) else {"x": x})
    assert agent.problems == {}
    return server.summary


def predicted(summary):
    return {name: count for name, count in zip(summary.classes.names, summary.classes.predicted, strict=True) if count}


@pytest.mark.parametrize("zip_map", [True, False])
@pytest.mark.parametrize("classes", [("NOK", "OK"), (0, 1, 2), (7, 3)])
def test_the_three_lines_count_each_row_although_the_caller_reuses_its_buffers(server, tmp_path, classes, zip_map):
    (tmp_path / "model.onnx").write_bytes(classifier(3, classes, zip_map))
    labels, scores = open_session(tmp_path / "model.onnx").run(None, {"x": X})
    buffer = np.empty((1, 3), np.float32)
    with Agent(device="ipc-001", url=server.url, spool=tmp_path / "spool.db", fewest_rows=1) as agent:
        model = agent.load(tmp_path / "model.onnx")
        for row, label in zip(X, labels, strict=True):
            buffer[:] = row
            outputs = model.run(None, {"x": buffer})
            assert outputs[0].tolist() == [label]
            outputs[0][0], outputs[1][0] = classes[0], 0
    parts = [each.inference for each in server.windows if each.inference]
    assert server.rows == sum(sum(each.latency.calls) for each in parts) == 50
    assert sum(np.multiply(each.numbers.mean, each.count) for each in parts) == pytest.approx(X.sum(axis=0), abs=1e-2)
    best = [max(row.values() if zip_map else row) for row in scores]
    assert sum(sum(each.classes.confidence) for each in parts) == pytest.approx(sum(best))
    assert sum(predicted(each).get(str(classes[1]), 0) for each in parts) == (labels == classes[1]).sum() > 0
    assert all(each.start.timestamp() % 60 == 0 for each in server.windows)
    assert {"memory_percent", "process_memory_mb", "disk_percent"} <= server.windows[-1].metrics.keys()
    assert agent.problems == {}


@pytest.mark.parametrize("clock", [Clock(), time], ids=["simulated", "real"])
@pytest.mark.parametrize("classes", [(2**63, 2**63 + 1), (5, 2**64 - 1), (2**63 - 1, 2**63)])
def test_the_largest_unsigned_classes_keep_their_spelling_and_meet_their_labels(start, server, clock, classes):
    with start(fewest_rows=1, clock=clock) as agent:
        model = agent.load(echo(None, 1, kind=TensorProto.UINT64))
        for row in classes * 2:
            model.run(None, {"x": np.array([[row]], np.uint64)})
        model.run(None, {"x": np.array(classes, np.uint64)[:, None]}, ids=["a", "b"])
        agent.label(np.array(classes, np.uint64), ids=["a", "b"])
    found = sum((Counter(predicted(each.inference)) for each in server.windows if each.inference), Counter())
    assert (found, agent.problems) == (dict.fromkeys(map(str, classes), 3), {})
    assert np.nanmin(server.metrics()["accuracy"]) == 1


def test_a_model_has_the_methods_and_errors_of_its_session(start, server):
    with start() as agent:
        model = agent.load(classifier(), providers=["CPUExecutionProvider"])
        assert model.get_inputs()[0].name == "x"
        assert len(model.run(["label"], input_feed={"x": X.tolist()})) == 1
        with pytest.raises(Exception, match="INVALID_ARGUMENT"):
            model.run(None, {"x": X[:5, :2]})
    assert (server.summary.count, server.summary.errors, server.summary.numbers.missing) == (55, 5, (0, 0, 0))
    assert len(model.run(None, {"x": X})[0]) == 50


@pytest.mark.parametrize("scores", [[[0.2, 0.8], [0.9, 0.1]], np.log([[0.2, 0.8], [0.9, 0.1]]) + 3])
def test_probabilities_and_logits_give_the_same_answers(start, server, scores):
    summary = watch(start, server, echo(None, 2), np.float32(scores), classes=["OK", "NOK"])
    assert predicted(summary) == {"OK": 1, "NOK": 1}
    assert summary.classes.confidence == pytest.approx((0.9, 0.8))
    assert summary.classes.probability == pytest.approx((1.1, 0.9))


def test_one_number_is_an_amount(start, server):
    summary = watch(start, server, echo(None), np.float32([1, 2, np.nan, np.inf]))
    assert (summary.count, summary.amounts.count, summary.amounts.mean, summary.numbers.missing) == (4, 2, 1.5, (2,))


def test_one_number_of_a_model_with_two_classes_is_the_probability_of_the_second(start, server):
    summary = watch(start, server, echo(None, 1), np.float32([[0.1], [0.2], [0.7]]), classes=["OK", "NOK"])
    assert predicted(summary) == {"OK": 2, "NOK": 1}


def test_other_outputs_can_be_mapped(start, server):
    def answer(outputs):
        worst = outputs[0].max(axis=(1, 2))
        return np.where(worst > 0.5, "NOK", "OK"), np.maximum(worst, 1 - worst)

    masks = np.ones((3, 4, 4), np.float32) * np.float32([0.9, 0.2, 0.1])[:, None, None]
    summary = watch(start, server, echo(None, 4, 4), masks, answer=answer)
    assert predicted(summary) == {"NOK": 1, "OK": 2}
    assert sum(summary.classes.confidence) == pytest.approx(2.6)


@pytest.mark.parametrize(("options", "kind"), [({}, "outputs"), ({"answer": lambda _: 1 / 0}, "answer")])
def test_outputs_that_cannot_be_read_are_logged_and_still_counted(start, server, caplog, options, kind):
    with start(fewest_rows=1) as agent:
        assert agent.load(echo(None, 4, 4), **options).run(None, {"x": np.ones((2, 4, 4), np.float32)})[0].size == 32
    assert (server.summary.count, server.summary.classes, len(server.summary.numbers.names)) == (2, None, 16)
    assert kind in agent.problems
    assert "`answer`" in caplog.text


def test_each_input_of_a_table_keeps_its_name_and_kind(start, server):
    feed = {"force": np.float32([[1], [3]]), "tool": np.int64([[4], [4]]), "material": np.array([["steel"], [""]])}
    with start(fewest_rows=1) as agent:
        model = agent.load(table(force=FLOAT, tool=INT64, material=STRING))
        model.run(None, feed), model.run(None, feed)
    summary = server.summary
    assert (summary.numbers.names, summary.numbers.mean) == (("force", "tool"), (2, 4))
    assert (summary.categories["material"].counts, summary.categories["material"].missing) == ({"steel": 2}, 2)


def test_many_input_tensors_are_read_alike_from_single_rows_batches_and_strided_views(start, server):
    rows = np.arange(60, dtype=np.float32).reshape(10, 6)
    with start() as agent:
        model = agent.load(build([helper.make_node("Identity", ["b"], ["y"])], PAIR, ["y"]))
        for part in (rows[:1], rows[1:2], rows[2:9], rows[9:]):
            model.run(None, {"a": part[:, ::2], "b": part[:, 1].astype(np.int64)})
            model.run(None, {"a": part[:, ::2].copy(), "b": part[:, 1].astype(np.int64)})
    numbers = server.summary.numbers
    assert (numbers.names, numbers.count, agent.problems) == (("a[0]", "a[1]", "a[2]", "b"), (20,) * 4, {})
    assert (numbers.mean, numbers.highest) == (pytest.approx((27, 29, 31, 28), abs=1e-3), (54, 56, 58, 55))


def test_a_vector_without_a_batch_axis_is_one_row(start, server):
    summary = watch(start, server, echo(3), np.float32([1, 2, 5]), features=["a", "b", "c"])
    assert (summary.count, summary.numbers.names, predicted(summary)) == (1, ("a", "b", "c"), {"2": 1})


def test_features_that_do_not_fit_are_refused(start):
    with pytest.raises(InputError, match="3 different names"):
        start().load(classifier(), features=["a", "b"])


@pytest.mark.parametrize(
    ("shape", "figure"),
    [((2, 3, 64, 64), "brightness"), ((2, 64, 64, 3), "brightness"), ((2, 8, 8), "brightness"), ((2, 5000), "level")],
)
def test_a_large_tensor_becomes_three_figures(start, server, shape, figure):
    summary = watch(start, server, echo(None, *shape[1:]), np.full(shape, 0.25, np.float32), answer=lambda _: [0, 1])
    assert (summary.numbers.names[0], summary.numbers.mean, summary.count) == (f"x.{figure}", (0.25, 0, 0), 2)


@pytest.mark.parametrize("size", [(224, 224), (30, 2500)])
def test_dimming_and_blur_in_either_direction_show(size):
    image = np.random.default_rng(0).integers(256, size=(1, *size, 3)).astype(np.uint8)
    brightness, contrast, sharpness = np.frombuffer(describe(image), np.float32)
    assert (brightness, contrast, sharpness) == pytest.approx((127.5, 73.9, 85.3), rel=0.02)
    assert describe(image) == describe(image.transpose(0, 3, 1, 2).copy())
    assert np.frombuffer(describe(image // 2), np.float32)[0] == pytest.approx(brightness / 2, rel=0.01)
    for axis in (1, 2):
        assert np.frombuffer(describe(gaussian_filter(image, 2, axes=[axis])), np.float32)[2] < sharpness / 2


def test_threads_lose_no_row(server, tmp_path):
    with Agent("ipc-1", server.url, tmp_path / "spool.db", window="1s", fewest_rows=1) as agent:
        model = agent.load(classifier())

        def work(rows):
            for _ in range(8000):
                model.run(None, {"x": X[:rows]})

        threads = [threading.Thread(target=work, args=(rows,)) for rows in (1, 1, 1, 2)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert (server.rows, agent.problems) == (40_000, {})
    assert sum(each.inference.numbers.count[0] for each in server.windows if each.inference) == 40_000


@pytest.mark.parametrize(("rows", "calls"), [(1, 40_000), (200_000, 1)])
def test_memory_is_bounded_although_no_thread_helps(server, tmp_path, rows, calls):
    x = np.ones((rows, 128), np.float32)
    with Agent("ipc-1", server.url, tmp_path / "spool.db", background=False) as agent:
        model = agent.load(classifier(128, (0, 1), zip_map=False))
        tracemalloc.start()
        for _ in range(calls):
            model.run(None, {"x": x})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert server.rows == rows * calls
    assert peak < 20e6 < x.nbytes * calls


@given(arrays(np.float32, st.tuples(st.integers(1, 5), st.just(3))))
def test_any_values_make_a_valid_summary(x):

    problems, session = Problems("ipc-1"), open_session(echo(None, 3), threads=1)
    intake = Intake(Windows(60, {}, problems), problems, lambda: 0)
    Model(session, intake, read_inputs(session.get_inputs()), (), None, None, "").run(None, {"x": x})
    intake.digest()
    (totals,) = intake.windows.at(0).inferences.values()
    assert totals.summary().numbers.count == tuple(np.isfinite(x).sum(axis=0))
    assert not problems.counts


def test_many_classes_and_long_names_still_fit_an_event(start, server):
    inputs = {f"{column:ü>90}": [f"{row:é>90}" for row in range(3000)] for column in range(20)}
    with start() as agent:
        agent.observe([f"class {row}" for row in range(3000)], inputs, score=[0.5] * 3000)
    summary = server.summary
    assert (sum(summary.classes.predicted), sum(summary.classes.confidence)) == (3000, 1500)
    assert {sum(each.counts.values()) + each.others for each in summary.categories.values()} == {3000}


@pytest.mark.parametrize(("per_hour", "samples"), [(0, 0), (2, 4)])
def test_raw_inputs_leave_only_in_the_samples_that_were_asked_for(start, clock, server, per_hour, samples):
    image = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    with start(samples_per_hour=per_hour) as agent:
        model = agent.load(echo(None, 3, 224, 224), answer=lambda _: "OK")
        for _ in range(120):
            model.run(None, {"x": image})
            clock.now += 60
    assert (len(server.of(wire.Sample)), agent.problems) == (samples, {})
    for sample in server.of(wire.Sample):
        png = base64.b64decode(sample.image.removeprefix("data:image/png;base64,"))
        lines = np.frombuffer(zlib.decompress(png[png.index(b"IDAT") + 4 : -16]), np.uint8).reshape(75, -1)
        np.testing.assert_allclose(lines[:, 1::3], image[0, 0, ::3, ::3] * 255, atol=0.51)
