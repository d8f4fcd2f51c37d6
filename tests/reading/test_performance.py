import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from tests.reading.support import assert_same, at, log, noted, series

HOURLY = "window: 1h\n"


def figures(export, *columns, window=0):
    return [float(series(export.revised, column)[window]) for column in columns]


def test_a_class_that_a_window_lacks_does_not_lower_its_f1(read):
    export = read(HOURLY, inferences=log(3, prediction=list("abcaab"), label=list("abcaab")))
    assert figures(export, "accuracy", "f1", window=1) == [1, 1]


@pytest.mark.parametrize("positive", [None, "b"])
def test_f1_agrees_with_scikit_learn(read, positive):
    predicted, actual = np.random.default_rng(0).choice(list("abcd"), (2, 20, 12))
    project = HOURLY + f"positive_label: {positive or ''}"
    export = read(project, inferences=log(12, prediction=predicted.ravel(), label=actual.ravel()))
    labels = positive and [positive]
    expected = [f1_score(*pair, average="macro", labels=labels) for pair in zip(actual, predicted, strict=True)]
    np.testing.assert_allclose(series(export.windows, "f1"), expected, rtol=1e-6)


def test_words_and_numbers_as_classes_give_the_same_figures(read):
    predicted, actual = np.array([1, 0, 1, 0, 0]), np.array([1, 0, 0, 1, 0])
    words = np.array(["OK", "NOK"])
    numbers = read(HOURLY + "positive_label: 1", inferences=log(9, prediction=predicted, label=actual * 1.0))
    spelt = read(HOURLY + "positive_label: NOK", inferences=log(9, prediction=words[predicted], label=words[actual]))
    assert figures(numbers, "accuracy", "f1") == pytest.approx([0.6, 0.5])
    assert_same(numbers.windows, spelt.windows)


def test_the_largest_unsigned_classes_keep_their_spelling(read):
    predicted, actual = (pl.Series([2**64 - 1, 2**64 - last, 2**63], dtype=pl.UInt64) for last in (1, 2))
    export = read(HOURLY + f"positive_label: '{2**64 - 1}'", inferences=log(3, prediction=predicted, label=actual))
    assert figures(export, "accuracy", "f1") == pytest.approx([2 / 3, 2 / 3])


@pytest.mark.parametrize("classes", [(0, 1, 2), ("a", "b", "c")])
def test_a_class_that_first_occurs_late_in_a_long_log_counts(read, classes):
    answers = [*classes[:2] * 6000, classes[2]]
    export = read(HOURLY + f"positive_label: {classes[2]}", inferences=log(20_000, prediction=answers, label=answers))
    assert figures(export, "labelled", "f1") == [12_001, 1]


def test_only_a_trailing_zero_is_ignored_in_a_class(read):
    rows = "time,prediction,label,score\n" + "".join(
        f"2026-03-02,{pair},1\n" for pair in ("7,007", "12.4,12.40", "7,7.0")
    )
    assert figures(read(inferences=rows), "accuracy") == pytest.approx([1 / 3])


def test_a_model_that_never_says_positive_has_an_f1_of_zero(read):
    export = read(HOURLY + "positive_label: NOK", inferences=log(10, label=["OK", "NOK"] * 5))
    assert figures(export, "accuracy", "f1") == [0.5, 0]


def test_f1_is_undefined_without_positives_true_or_predicted(read):
    export = read(HOURLY + "positive_label: NOK", inferences=log(10, label=["OK"] * 10, score=[0.9] * 10))
    assert np.isnan(figures(export, "f1", "estimated_f1")).all()
    assert noted(export, "positive_label 'NOK'")


@pytest.mark.parametrize("absent", ["", "NA"])
def test_missing_labels_are_left_out(read, absent):
    export = read(HOURLY, inferences=log(4, prediction=list("1010"), label=["1", "0", absent, absent]))
    assert figures(export, "accuracy", "labelled", "count") == [1, 2, 4]


def test_late_labels_count_when_they_arrive_and_revise_their_window(read):
    arrivals = [*at([0, 900, 9000, 9900]), *[None] * 8]
    export = read(
        HOURLY, inferences=log(4, prediction=list("1010") * 3, label=[*"1000", *[""] * 8], label_time=arrivals)
    )
    np.testing.assert_array_equal(series(export.windows, "accuracy"), [1, np.nan, 0.5])
    np.testing.assert_array_equal(series(export.windows, "labelled"), [2, 0, 2])
    np.testing.assert_array_equal(export.windows.label_delay[:, 0], [0, np.nan, 7200])
    np.testing.assert_array_equal(series(export.revised, "accuracy"), [0.75, np.nan, np.nan])


def test_labels_after_the_last_window_only_revise(read):
    export = read(HOURLY, inferences=log(2, label=["OK", "OK"], label_time=at([90_000, 90_000])))
    assert (series(export.windows, "labelled").tolist(), figures(export, "labelled")) == ([0], [2])
    assert noted(export, "2 rows", "after the last window")


def test_without_late_labels_there_is_nothing_to_revise(read):
    export = read(HOURLY, inferences=log(2, label=["OK"] * 3))
    assert export.revised is export.windows
    assert series(export.windows, "labelled").tolist() == [2, 1]
    assert np.isnan(series(export.windows, "estimated_accuracy")).all()


@pytest.mark.parametrize("positive", ["", "b"])
@pytest.mark.parametrize("given", [["score"], ["proba_a", "proba_b"], ["proba_b"]])
def test_calibrated_confidences_estimate_what_the_labels_show(read, positive, given):
    random = np.random.default_rng(1)
    b = random.beta(0.4, 0.9, 20_000)
    columns = {"score": np.maximum(b, 1 - b), "proba_a": 1 - b, "proba_b": b}
    answers = {"prediction": np.where(b > 0.5, "b", "a"), "label": np.where(random.random(len(b)) < b, "b", "a")}
    rows = log(len(b), **answers, **{name: columns[name] for name in given})
    export = read(HOURLY + f"positive_label: {positive}", inferences=rows)
    assert figures(export, "estimated_accuracy", "estimated_f1") == pytest.approx(
        figures(export, "accuracy", "f1"), 0.015
    )


def test_a_score_in_percent_is_refused(refusal):
    assert "row 2, column 'score': '95.0' is not a probability" in refusal(inferences=log(2, score=[0.5, 95.0]))


def test_numeric_predictions_get_a_mean_absolute_error(read):
    rows = log(4, prediction=[1.5, 2.25, 3.5, 9.75], label=[1.0, 3.25, 3.5, None])
    export = read(HOURLY, inferences=rows)
    assert figures(export, "mae", "labelled", "prediction_mean") == [0.5, 3, 4.25]
    assert np.isnan(figures(export, "accuracy")).all()


def test_classes_that_differ_only_in_case_are_pointed_out(read):
    assert noted(read(inferences=log(2, label=["OK", "ok"])), "'OK' and 'ok'", "look alike")


def test_without_objectives_all_metrics_are_watched_in_their_natural_direction(read):
    export = read(
        metrics=pl.DataFrame({"time": at([0]), "device": "a", "cpu": 1}), inferences=log(2, latency_ms=[1, 2])
    )
    pages = {metric.name: metric.pages_when for metric in export.metrics}
    assert [pages[name] for name in ("cpu", "f1", "latency_p95_ms")] == ["either", "lower", "higher"]
    assert not {"count", "labelled"} & set(pages)


def test_with_an_objective_the_rest_is_evidence_and_defaults_remain(read):
    export = read("metrics: {Accuracy: {better: higher, objective: 0.9}}", inferences=log(2, label=["OK", "OK"]))
    (watched,) = (metric for metric in export.metrics if metric.pages_when)
    assert (watched.name, watched.pages_when, watched.objective) == ("accuracy", "lower", 0.9)
    assert (watched.domain, watched.samples, watched.from_labels) == ("ai", "labelled", True)
