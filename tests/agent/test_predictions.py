"""Labels find their predictions among the blocks of the spool."""

import tempfile
from array import array
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy_edge.awaited import Awaited
from fleetwhy_edge.delivery import predictions
from fleetwhy_edge.delivery.database import connect
from fleetwhy_edge.delivery.predictions import Finder, save
from tests.agent.support import START

IDS = st.sampled_from([*"abcdefghijklmnop", "ü", 'a"\0'])
STEPS = st.lists(st.lists(IDS, max_size=12) | st.sets(IDS, max_size=6) | st.none(), max_size=20)
MOST, BLOCK = 20, 3


@given(STEPS, st.sampled_from([4, 1 << 31]))
def test_each_of_the_latest_ids_gives_its_last_prediction_once(steps, hashes):
    """A list is saved, a set is labelled, and None is a restart."""
    waiting, rows = {}, 0
    with (
        patch.multiple(predictions, MOST_PREDICTIONS=MOST, _BLOCK=BLOCK, _HASHES=hashes),
        tempfile.TemporaryDirectory() as folder,
        closing(connect(Path(folder) / "spool.db")) as connection,
    ):
        connection.execute("PRAGMA synchronous = OFF")
        finder = Finder(connection)
        for step in steps:
            if step is None:
                finder = Finder(connection)
            elif isinstance(step, list):
                numbers, rows = range(rows, rows + len(step)), rows + len(step)
                answers = [row / 7 if row % 2 else str(row) for row in numbers]
                with connection:
                    save(connection, Awaited(step, array("d", numbers), answers), 1e9)
                waiting |= zip(step, zip(numbers, answers, strict=True), strict=True)
            else:
                finder.take(step, found := {})
                due = {key: waiting.pop(key) for key in step & waiting.keys()}
                assert found.items() <= due.items()
                assert all(key in found for key, (row, _) in due.items() if row >= rows - MOST)
                assert all(row > rows - MOST - BLOCK for row, _ in found.values())


def test_an_id_that_is_used_again_stands_for_its_latest_inference(start, server):
    with start(clock=lambda: START, fewest_rows=1) as agent:
        for answer in ("OK", "NOK"):
            agent.observe([answer], ids=["saved"])
            agent.flush()
        agent.observe(["OK", "NOK"], ids=["unsaved", "unsaved"])
        for _ in range(2):
            agent.label(["NOK", "NOK"], ["saved", "unsaved"])
            agent.flush()
    (labels,) = server.windows[-1].labels
    assert (labels.start.timestamp(), labels.count, labels.delay) == (START, 2, 0)
    assert (server.metrics()["accuracy"], agent.problems) == ([1], {"labels": 2})


@pytest.mark.parametrize("between", ["a tick", "a flush", "a restart"])
def test_a_second_label_does_not_reach_an_earlier_inference_of_its_id(start, server, between):
    agent = start()
    agent.observe("OK", ids="p1")
    agent.flush()
    agent.observe("NOK", ids="p1")
    agent.label("NOK", "p1")
    {"a tick": agent._keeper.keep, "a flush": agent.flush, "a restart": agent.close}[between]()
    with start() if between == "a restart" else agent as agent:
        agent.label("NOK", "p1")
    assert (sum(part.count for each in server.windows for part in each.labels), agent.problems) == (1, {"labels": 1})


def test_an_id_that_is_used_again_after_its_label_takes_a_new_one(start, server):
    with start(fewest_rows=1) as agent:
        agent.observe("OK", ids="p1")
        agent.label("OK", "p1")
        agent._keeper.keep()
        agent.observe("NOK", ids="p1")
        agent.flush()
        agent.label("NOK", "p1")
    assert (server.metrics()["labelled"], server.metrics()["accuracy"], agent.problems) == ([2], [1], {})


@pytest.mark.parametrize(("limit", "forgotten"), [({"spool_mb": 1}, {"labels": 1}), ({}, {})])
def test_a_small_spool_remembers_fewer_ids(start, tmp_path, limit, forgotten):
    ids = [f"{number:036}" for number in range(30_000)]
    with start(**limit) as agent:
        agent.observe(["OK"] * len(ids), ids=ids)
        agent.flush()
        agent.label(["OK", "OK"], [ids[0], ids[-5000]])
    assert agent.problems == forgotten
    assert ((tmp_path / "ipc-1.db").stat().st_size < 4e5) == bool(limit)


def test_odd_ids_and_missing_amounts_are_saved_beside_the_others(start, server):
    ids = ["\ud800", 'ü\0"', "missing"]
    with start(fewest_rows=1) as agent:
        agent.observe([0.1, 3e38, float("nan")], ids=ids)
    with start(fewest_rows=1) as agent:
        agent.label([0.1, 3e38, 1.0], ids)
    assert (server.metrics()["labelled"], server.metrics()["mae"], agent.problems) == ([2], [0], {"labels": 1})


def test_ids_that_have_their_labels_are_not_read_again(tmp_path, monkeypatch):
    """They all become empty, so the rare id with the hash of that would read the whole spool."""
    monkeypatch.setattr(predictions, "_HASHES", 2)
    with closing(connect(tmp_path / "spool.db")) as connection:
        save(connection, Awaited(["a"], array("d", [0]), ["OK"]), 1e9)
        (finder := Finder(connection)).take({"a"}, {})
        with patch.object(Awaited, "take", return_value={}) as take:
            finder.take(set(map(str, range(100))), {})
    assert not take.called
