"""The same rows give the same metrics, whether they come through an agent or in a log."""

import pickle
from itertools import groupby

import numpy as np
import polars as pl
import pytest

from fleetwhy.export import read_export
from fleetwhy_monitor.live.summaries import as_text, from_text
from fleetwhy_monitor.measures import Measurer, Summarised
from fleetwhy_schemas.project import Project
from tests.agent.models import classifier, echo
from tests.agent.support import START
from tests.reading.support import at, mixed_log

HOURS = 4 * 3600


def from_file(folder, rows, project):
    rows.write_parquet(folder / "inferences.parquet")
    (folder / "project.yaml").write_text(project.model_dump_json(exclude_defaults=True))
    return read_export(folder)


def assert_same(batches, windows, only=None):
    compared = set()
    for measured in batches:
        cells = np.searchsorted(windows.times, measured.starts), [windows.devices.index(d) for d in measured.devices]
        for column, name in enumerate(windows.columns):
            if only is None or name in only:
                live = measured.metrics.get(name, np.full(len(measured.starts), np.nan))
                np.testing.assert_allclose(live, windows.values[*cells, column], 1e-3, 1e-4, err_msg=name)
                compared |= {name} if np.isfinite(live).any() else set()
    return compared


def play(start, clock, rows, **settings):
    """Each device's inferences and labels in the order of time, with a restart in the middle of a window."""
    end = rows["time"].max().timestamp() // HOURS * HOURS + HOURS
    for (device,), own in rows.with_row_index("id").group_by("device"):
        steps = [(row["time"].timestamp(), False, row) for row in own.to_dicts()]
        steps += [(row["label_time"].timestamp(), True, row) for row in own.to_dicts() if row["label"]]
        steps = sorted((step for step in steps if step[0] < end), key=lambda step: step[:2])
        for half in (steps[: len(steps) // 2], steps[len(steps) // 2 :]):
            clock.now = half[0][0]
            with start(device, window="1h", fewest_rows=1, **settings) as agent:
                for clock.now, is_label, row in half:
                    inputs = {name: row[name] for name in ("force", "gap", "material")}
                    if is_label:
                        agent.label(row["label"], row["id"])
                    else:
                        agent.observe(
                            row["prediction"], inputs, score=row["score"], latency_ms=row["latency_ms"], ids=row["id"]
                        )
            assert agent.problems == {}
    return end


@pytest.mark.parametrize(
    "settings",
    [{}, {"positive_label": "y", "reference": {"until": "2026-03-03T00:00Z"}, "ranges": {"force": (990, 1020)}}],
)
def test_reported_rows_give_the_metrics_and_remarks_of_their_log(start, clock, server, tmp_path, settings):
    rows, project = mixed_log(1), Project(window="4h", **settings)
    end = play(start, clock, rows, ranges=project.ranges)
    export = from_file(tmp_path, rows, project)
    entries = sorted(server.summarised(HOURS), key=lambda each: each.start)
    at_once = Measurer(project).measure(from_text(each.device, each.start, as_text(each)) for each in entries)
    assert assert_same([at_once], export.windows) == set(export.windows.columns)
    assert at_once.remarks == export.windows.remarks
    assert {each.text for each in at_once.remarks} >= {
        "input 'force' is about 30 above its usual 1000",
        "input 'material' has the new category 'alloy'",
    }
    delays = export.windows.label_delay.T.ravel()
    np.testing.assert_allclose(at_once.label_delay, delays, 1e-5)

    measurer, batches = Measurer(project), []
    for _, window in groupby(entries, lambda each: each.start):
        batches.append(measurer.measure(window))
        measurer = pickle.loads(pickle.dumps(measurer))
    assert_same(batches, export.windows)
    assert tuple(remark for each in batches for remark in each.remarks) == export.windows.remarks

    labels = [(each.device, part) for each in entries for part in each.labels]
    revised = measurer.revise(Summarised(d, int(p.start.timestamp()) // HOURS * HOURS, labels=[p]) for d, p in labels)
    arrived = rows.with_columns(pl.when(pl.col("label_time").dt.epoch("s") < end).then("label"))
    assert (
        len(assert_same([revised], from_file(tmp_path, arrived, project).revised, {"labelled", "accuracy", "f1"})) == 3
    )


@pytest.mark.parametrize("model", ["classifier", "regression"])
def test_a_model_gives_the_metrics_of_its_log(start, clock, server, tmp_path, model):
    random, width = np.random.default_rng(0), 3 if model == "classifier" else 1
    x = random.normal(size=(96, 30, width)).astype(np.float32) + (np.arange(96) > 70)[:, None, None] * np.float32(2)
    x[60:64, ::2, 0] = np.nan
    first = at([0])[0].timestamp()
    clock.now, frames = first, []
    with start(window="1h") as agent:
        watched = agent.load(classifier(3, ("a", "b", "c")) if model == "classifier" else echo(None, 1))
        for hour, batch in enumerate(x):
            clock.now = first + 3600 * hour
            answer, *probabilities = watched.run(None, {"x": batch})
            truth = random.choice(["a", "b", "c"], 30) if probabilities else random.normal(size=30)
            agent.label(truth, prediction=answer)
            columns = {f"proba_{name}": [row[name] for row in probabilities[0]] for name in "abc" if probabilities}
            columns |= {f"x[{column}]" if width > 1 else "x": batch[:, column] for column in range(width)}
            frames.append(
                pl.DataFrame(
                    {
                        "time": at([3600 * hour] * 30),
                        "device": "ipc-1",
                        "prediction": answer.ravel().tolist(),
                        "label": truth,
                        **columns,
                    }
                )
            )
    project = Project(window="1h")
    windows, measured = (
        from_file(tmp_path, pl.concat(frames), project).windows,
        Measurer(project).measure(server.summarised()),
    )
    assert assert_same([measured], windows) >= {"input_drift", "null_rate"} | (
        {"estimated_f1", "estimated_f1_low"} if width > 1 else {"mae", "rmse", "bias"}
    )
    assert measured.remarks == windows.remarks != ()


def send(start, clock, device, *windows):
    clock.now = START
    with start(device, fewest_rows=1) as agent:
        for inputs in windows:
            agent.observe(["OK"] * len(next(iter(inputs.values()))), inputs)
            clock.now += 60


def test_an_input_that_a_device_does_not_have_is_not_missing(start, clock, server):
    send(start, clock, "a", {"force": [1, 2]})
    send(start, clock, "b", {"lux": [1, None]})
    assert server.metrics()["null_rate"][::2] == [0, 0.5]


def test_a_window_that_is_measured_again_is_not_learnt_again(start, clock, server):
    send(start, clock, "a", {"force": [1, 2]}, {"force": [3, 4]})
    measurer = Measurer(Project())
    for _ in range(2):
        measurer.measure(server.summarised())
        assert measurer.learnt["a"].rows == 4


def test_ranges_that_only_the_project_has_are_estimated(start, clock, server):
    values = np.random.default_rng(0).normal(size=1000)
    send(start, clock, "a", {"lux": values + 10}, {"lux": values + 1}, {"lux": values - 10})
    inside, partly, outside, _ = server.metrics(ranges={"Lux": (0, 100)})["out_of_range_rate"]
    assert (inside, outside) == (0, 1)
    assert partly == pytest.approx((values < -1).mean(), abs=0.03)
