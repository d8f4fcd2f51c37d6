import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper

from fleetwhy_edge.runner import open_session
from fleetwhy_edge.samples import feed_of
from fleetwhy_edge.threshold import apply_threshold
from fleetwhy_schemas import wire
from fleetwhy_schemas.command import SetThreshold
from tests.agent.models import FLOAT, INT64, STRING, build, classifier, echo, table
from tests.waiting import until

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(200, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        (classifier(), {"x": np.array([[np.nan, -np.inf, 1e-40]], np.float32)}),
        (echo(None, 1, 100, 100), {"x": RNG.random((1, 1, 100, 100), np.float32)}),
        (echo(None, 112, 112, 3, kind=TensorProto.UINT8), {"x": RNG.integers(256, size=(1, 112, 112, 3), dtype="u1")}),
        (echo(3, 16, 16), {"x": RNG.random((3, 16, 16), np.float32)}),
        (table(tool=STRING, age=INT64), {"tool": np.array([["Größe 1.0 "]], object), "age": np.array([[2**60 + 1]])}),
    ],
)
def test_a_sample_gives_back_the_feed_exactly(start, server, model, feed):
    with start(samples_per_hour=1) as agent:
        agent.load(model, answer=lambda _: "OK").run(None, feed)
    rebuilt = feed_of(server.of(wire.Sample))
    assert rebuilt.keys() == feed.keys()
    for name, tensor in feed.items():
        np.testing.assert_array_equal(rebuilt[name], tensor, strict=True)


def test_an_image_too_large_for_an_event_is_only_a_thumbnail(start, server):
    with start(samples_per_hour=1) as agent:
        agent.load(echo(None, 1, 200, 200), answer=lambda _: "OK").run(None, {"x": RNG.random((1, 1, 200, 200), "f")})
    [sample] = server.of(wire.Sample)
    assert sample.image
    with pytest.raises(ValueError, match="whole inputs"):
        feed_of([sample])


@pytest.mark.parametrize("damage", [{"data": "AAAA"}, {"dtype": "nonsense"}, {"dtype": "O8"}, {"shape": (4,)}])
def test_a_damaged_sample_is_a_value_error(start, server, damage):
    with start(samples_per_hour=1) as agent:
        agent.load(classifier()).run(None, {"x": ROWS})
    [sample] = server.of(wire.Sample)
    with pytest.raises(ValueError, match=r"damaged|reshape|OBJECT"):
        feed_of([sample.model_copy(update={"tensors": {"x": sample.tensors["x"].model_copy(update=damage)}})])


def test_a_batch_gives_an_hours_samples_and_each_is_sent_again_with_its_label_even_after_a_restart(
    start, server, clock
):
    with start(samples_per_hour=30) as agent:
        model = agent.load(classifier())
        clock.now += 5 * 3600
        model.run(None, {"x": ROWS}, ids=range(200))
    with start() as agent:
        agent.label([f"truth {row}" for row in range(200)], range(200))
    first, again = server.of(wire.Sample)[:30], server.of(wire.Sample)[30:]
    assert {each.label for each in first} == {None}
    assert len(again) == 30
    assert {(each.serial, each.time) for each in again} == {(each.serial, each.time) for each in first}
    np.testing.assert_array_equal(feed_of(again)["x"], ROWS[[int(each.label.split()[1]) for each in again]])
    labels, scores = model.session.run(None, feed_of(again))
    assert [(each.prediction, each.model) for each in again] == [(label, model.digits) for label in labels]
    assert [each.score for each in again] == pytest.approx([max(each.values()) for each in scores])


def test_no_row_is_sampled_during_a_pause_and_every_row_still_counts(start, server, clock):
    with start(samples_per_hour=60) as agent:
        model = agent.load(classifier())
        for minute in range(10):
            agent.pause_samples(minute < 7)
            for row in ROWS[:5]:
                model.run(None, {"x": row[None]})
            clock.now += 60
    assert (len(server.of(wire.Sample)), server.rows) == (3, 50)


def test_a_live_agent_samples_again_once_the_next_part_of_the_hour_has_come(start, server):
    with start(samples_per_hour=60, clock=time.time) as agent:
        agent._sampler._seconds, agent._sampler._last = 0.05, time.time() // 0.05
        model = agent.load(classifier())
        until(lambda: model.run(None, {"x": ROWS[:1]}) and agent.flush() and len(server.of(wire.Sample)) >= 3)


def test_a_sample_keeps_the_boxes_of_a_detector(start, server):
    boxes = RNG.random((1, 300, 4), np.float32)
    detector = build([helper.make_node("Identity", ["all"], ["boxes"])], [("x", FLOAT, [1, 3])], ["boxes"], all=boxes)
    with start(samples_per_hour=1) as agent:
        agent.load(detector, answer=lambda _: "NOK").run(None, {"x": ROWS[:1]})
    [sample] = server.of(wire.Sample)
    assert (sample.prediction, sample.outputs) == ("NOK", {"boxes": boxes[0, :100].tolist()})


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.floats(0.01, 0.99), st.sampled_from([("a", "b", "c"), (0, 1, 2), (7, 3, 5)]), st.booleans())
def test_a_threshold_answers_its_class_from_that_probability_and_else_the_best_other(threshold, classes, zip_map):
    outputs = open_session(classifier(classes=classes, zip_map=zip_map)).run(None, {"x": ROWS})
    named = () if zip_map or classes[0] == 0 else tuple(map(str, classes))
    labels, scores = apply_threshold(outputs, SetThreshold(label=str(classes[1]), threshold=threshold), named)
    rows = [[each[name] for name in classes] for each in scores] if zip_map else scores.tolist()
    assert labels.tolist() == [classes[1 if b >= threshold else 0 if a >= c else 2] for a, b, c in rows]
    assert (labels.dtype, scores is outputs[1]) == (outputs[0].dtype, True)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (echo(None, 3), "both labels and a score"),
        (classifier(zip_map=False), "which score"),
        (classifier(classes=(1, 2), zip_map=False), "which score"),
        (classifier(), "no class '1'"),
    ],
)
def test_a_threshold_that_cannot_be_applied_says_why(model, reason):
    with pytest.raises(ValueError, match=reason):
        apply_threshold(open_session(model).run(None, {"x": ROWS}), SetThreshold(label="1", threshold=0.3))


def test_a_spool_from_before_samples_waited_in_it_opens_whole(start, server, tmp_path):
    server.status = 503
    with start() as agent:
        agent.load(classifier()).run(None, {"x": ROWS})
    with closing(sqlite3.connect(tmp_path / "ipc-1.db")) as spool:
        spool.execute("DROP TABLE samples")
    server.status = 200
    with start(samples_per_hour=1) as agent:
        agent.load(classifier()).run(None, {"x": ROWS}, ids=range(200))
    assert (server.rows, len(server.of(wire.Sample)), agent.problems) == (400, 1, {})
