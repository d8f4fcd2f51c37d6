"""On the real clock, calls with one row take a way of their own. It has to give what any other way gives."""

from collections import Counter
from time import time

import numpy as np
import pytest
from onnx import TensorProto, helper

from fleetwhy_edge.reading.lane import Lane
from fleetwhy_edge.reading.singles import Singles
from tests.agent.models import FLOAT, INT64, build, classifier, echo, table

X = np.random.default_rng(0).normal(size=(40, 1, 3)).astype(np.float32)
ROWS = [{"x": row} for row in X]
KINDS = {f"c{number}": INT64 if number % 3 == 1 else FLOAT for number in range(21)}
COLUMNS = [
    {name: np.full((1, 1), row * at, "i8" if kind == INT64 else "f4") for at, (name, kind) in enumerate(KINDS.items())}
    for row in range(40)
]


def worst(outputs):
    return "NOK" if outputs[0].max() > 1 else "OK", 1 / (1 + np.abs(outputs[0]).max(axis=1))


WAYS = {
    "text labels": (classifier(), ROWS, None, None),
    "named outputs": (classifier(3, (7, 3), zip_map=False), ROWS, ["scores", "label"], None),
    "a label alone": (classifier(), ROWS, ("label",), None),
    "lists": (classifier(), [{"x": row.tolist()} for row in X], None, None),
    "lists of whole numbers": (echo(None, 1, kind=INT64), [{"x": [[row % 3]]} for row in range(40)], None, None),
    "a tensor for each column": (table(**KINDS), COLUMNS, None, None),
    "mapped outputs": (echo(None, 3), ROWS, None, worst),
    "mapped to truth values": (echo(None, 3), ROWS, None, lambda outputs: outputs[0][:, 0] > 0),
}


def sums(server):
    """Over all windows so far, since a real minute may end at any call."""
    found = Counter()
    for part in (each.inference for each in server.windows if each.inference):
        found["rows"] += part.count
        if numbers := part.numbers:
            found.update(dict(zip(numbers.names, np.multiply(numbers.mean, numbers.count), strict=True)))
        if part.amounts:
            found["amounts"] += part.amounts.mean * part.amounts.count
        for figure in ("predicted", "confidence", "probability") if part.classes else ():
            for name, value in zip(part.classes.names, getattr(part.classes, figure) or (), strict=False):
                found[figure, name] += value
    return {key: value for key, value in found.items() if value}


def rows_of(monkeypatch, source):
    taken, drain = [], source.drain

    def counting(self):
        rows = drain(self)
        taken.extend(rows.times if rows else ())
        return rows

    monkeypatch.setattr(source, "drain", counting)
    return taken


@pytest.mark.parametrize("way", WAYS)
def test_single_rows_skip_the_lane_and_give_its_sums(start, server, monkeypatch, way):
    content, feeds, names, answer = WAYS[way]

    def watch(device, **settings):
        server.events.clear()
        with start(device, fewest_rows=1, **settings) as agent:
            model = agent.load(content, answer=answer)
            for feed in feeds:
                model.run(names, feed)
        assert agent.problems == {}
        return sums(server)

    expected, singles = watch("simulated"), rows_of(monkeypatch, Singles)
    assert watch("real", clock=time) == pytest.approx(expected, rel=1e-3, abs=1e-2)
    assert (expected["rows"], len(singles)) == (40, 39)


def test_single_rows_keep_their_own_ids_among_rows_without_one(start, server, monkeypatch):
    singles, reused, labels = rows_of(monkeypatch, Singles), [None], {}
    with start(clock=time, fewest_rows=1) as agent:
        model = agent.load(classifier())
        for row, feed in enumerate(ROWS):
            reused[0] = row
            ids = [None, row, str(row), reused, np.array([row])][row % 5]
            (answer,), _ = model.run(None, feed, ids=ids)
            labels |= {} if ids is None else {row: answer}
        model.run(None, ROWS[0], ids=["one", "too many"])
        agent.label(list(labels.values()), list(labels))
    assert (len(singles), len(set(labels.values())), agent.problems) == (40, 2, {"ids": 1})
    assert sum(part.count for each in server.windows for part in each.labels) == 32
    assert np.nanmin(server.metrics()["accuracy"]) == 1


def test_a_list_of_names_that_the_caller_changes_is_read_anew(start, server):
    names = ["label", "scores"]
    with start(clock=time, fewest_rows=1) as agent:
        model = agent.load(classifier(3, (0, 1), zip_map=False))
        labels = model.session.run(None, {"x": X[:, 0]})[0]
        for at, feed in enumerate(ROWS):
            if at % 5 == 0:
                names.reverse()
            model.run(names, feed)
    assert (sums(server)["predicted", "1"], agent.problems) == (labels.sum(), {})


def test_a_masked_array_counts_with_the_values_that_the_model_saw(start, server):
    with start(clock=time, fewest_rows=1) as agent:
        model = agent.load(echo(None, 3))
        seen = [model.run(None, {"x": np.ma.array(row, mask=[[0, 1, 0]])})[0][0, 1] for row in X]
    assert sums(server)["x[1]"] == pytest.approx(sum(seen), abs=1e-2)


def test_an_answer_is_asked_once_and_has_to_fit_the_rows(start, server):
    asked = []
    with start(clock=time, fewest_rows=1) as agent:
        model = agent.load(echo(None, 3), answer=lambda outputs: asked.append(len(outputs[0])) or "OK")
        for rows in (1, 1, 2, 1):
            model.run(None, {"x": X[:rows, 0]})
    assert (asked, agent.problems["answer"]) == ([1, 1, 2, 1], 1)
    assert (sums(server)["rows"], sums(server)["predicted", "OK"]) == (5, 3)


def test_scores_of_another_width_are_not_cut_to_fit(start, server, monkeypatch):
    nodes = [
        helper.make_node("Cast", ["x"], ["kept"], to=TensorProto.BOOL),
        helper.make_node("Squeeze", ["kept"], ["flags"]),
        helper.make_node("Compress", ["x", "flags"], ["y"], axis=1),
    ]
    singles = rows_of(monkeypatch, Singles)
    with start(clock=time) as agent:
        model = agent.load(build(nodes, [("x", FLOAT, [None, 3])], ["y"]))
        for last in (0, 0, 1):
            model.run(None, {"x": np.float32([[1, 1, last]])})
    assert (server.rows, len(singles), list(agent.problems)) == (3, 1, ["outputs"])


def test_labels_that_never_repeat_are_all_counted_but_not_all_kept(start, server, monkeypatch):
    serials, in_lane = map(str, range(1000, 2200)), rows_of(monkeypatch, Lane)
    with start(clock=time) as agent:
        model = agent.load(echo(None, 3), answer=lambda _: next(serials))
        for _ in range(1200):
            model.run(None, ROWS[0])
    assert (server.rows, len(in_lane), agent.problems) == (1200, 200, {})
