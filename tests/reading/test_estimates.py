"""Accuracy and F1 from confidences and a few labels, and what tells a regression from a classifier."""

import pickle

import numpy as np
import pytest

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy_monitor.measures.promises import NO_PROMISES, Promises
from tests.reading.classifier import Model, errors, write_log
from tests.reading.support import log, noted, series


@pytest.mark.parametrize(
    "model",
    [Model(), Model(gap=-0.15), Model(gap=-0.1, delay=8, swing=0.07), Model(shares=(0.5, 0.3, 0.15, 0.05), gap=-0.05)],
)
def test_a_steady_model_is_estimated_closely_however_it_is_calibrated(tmp_path, model):
    truth = write_log(tmp_path, model, 0, devices=3, windows=72)
    windows, span = read_export(tmp_path).windows, slice(model.delay, None)
    for metric, most in (("accuracy", 0.02), ("f1", 0.03)):
        error, covered = errors(windows, truth, metric, span)
        assert error < most
        assert covered > 0.85
    assert np.mean((series(windows, "estimated_accuracy_high") - series(windows, "estimated_accuracy_low"))[span]) < 0.1


@pytest.mark.parametrize("drop", [0.1, 0.4])
def test_the_estimate_follows_concept_drift(tmp_path, drop):
    truth = write_log(tmp_path, Model(), 1, devices=8, windows=50, drop=drop, since=30)
    assert errors(read_export(tmp_path).windows, truth, "accuracy", slice(30, None))[0] < 0.035


def test_an_objective_on_the_estimate_pages_for_drift_and_not_before(tmp_path):
    write_log(tmp_path, Model(), 2, devices=1, windows=110, drop=0.3, since=100)
    (tmp_path / "project.yaml").write_text("window: 1h\nmetrics: {estimated_accuracy: {better: higher}}")
    export = read_export(tmp_path)
    (incident,) = explain(export).incidents
    assert 100 < (incident.opened_at.timestamp() - export.windows.times[0]) / 3600 <= 104


def test_a_label_corrects_nothing_before_it_arrives(tmp_path):
    write_log(tmp_path, Model(gap=-0.3, delay=5), 0, devices=1, windows=10)
    windows = read_export(tmp_path).revised
    estimate, confidence = series(windows, "estimated_accuracy"), series(windows, "confidence_mean")
    assert (estimate[:5] == confidence[:5]).all()
    assert np.isnan(series(windows, "estimated_accuracy_low")[:5]).all()
    assert (estimate[5:] < confidence[5:] - 0.15).all()


def test_a_window_with_all_its_labels_needs_no_estimate(read):
    export = read("window: 1h", inferences=log(4, label=["OK", "OK", "OK", "NOK"], score=[0.99] * 4))
    for end in ("", "_low", "_high"):
        assert series(export.windows, f"estimated_accuracy{end}").tolist() == [0.75]


def test_the_interval_is_no_metric(read):
    export = read(inferences=log(4, label=["OK"] * 4, score=[0.9] * 4))
    assert {each.name for each in export.metrics if "estimate" in each.name} == {"estimated_accuracy", "estimated_f1"}


def test_few_promises_are_kept_and_batches_do_not_change_which():
    starts, one = np.arange(3000), np.zeros(3000, np.int64)
    asked = (starts * np.random.default_rng(0).random(3000)).astype(np.int64)
    whole = Promises([NO_PROMISES], one, starts, starts.astype(float)).at(one, asked, starts)
    assert (asked - whole <= (starts - asked) / 7).all()
    kept, found = [NO_PROMISES], []
    for rows in np.array_split(starts, 70):
        promises = Promises(kept, one[rows], rows, rows.astype(float))
        found += promises.at(one[rows], asked[rows], rows).tolist()
        kept = promises.kept()
    assert found == whole.tolist()
    assert len(pickle.dumps(kept)) < 2500


def test_a_regression_gets_mae_rmse_and_bias(read):
    export = read("predicts: amounts", inferences=log(60, prediction=[10, 20, 30], label=[7, 24, None]))
    figures = [series(export.windows, name)[0] for name in ("mae", "rmse", "bias")]
    assert figures == pytest.approx([3.5, 12.5**0.5, -0.5])


COUNTS = np.random.default_rng(0).normal(100, 20, 600).round()
IDS = np.random.default_rng(0).integers(0, 40, 600)


@pytest.mark.parametrize(
    ("prediction", "label", "metric", "word"),
    [
        (COUNTS + np.random.default_rng(1).normal(0, 2, 600).round(), COUNTS, "mae", "`predicts: classes`"),
        (COUNTS + np.random.default_rng(1).normal(0, 15, 600).round(), COUNTS, "mae", "`predicts: classes`"),
        (COUNTS, COUNTS + 0.25, "mae", "`predicts: classes`"),
        (np.where(np.arange(600) % 5, IDS, IDS[::-1]), IDS, "prediction_drift", "`predicts: amounts`"),
        (IDS[::-1], IDS, "prediction_drift", "`predicts: amounts`"),
        (IDS % 5, (IDS + (IDS > 30)) % 5, "prediction_drift", "`predicts: amounts`"),
    ],
)
def test_whole_numbers_are_amounts_when_the_misses_are_near_and_a_notice_says_so(read, prediction, label, metric, word):
    export = read(inferences=log(60, prediction=prediction, label=label))
    assert metric in export.windows.columns
    assert noted(export, word)


def test_the_project_file_settles_what_is_predicted(read):
    export = read("predicts: classes", inferences=log(60, prediction=COUNTS + 1, label=COUNTS))
    assert "mae" not in export.windows.columns
    assert not noted(export, "predicts")
