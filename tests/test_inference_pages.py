"""From an inference log to pages: what must page and what must not."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain

START = datetime(2027, 5, 3, tzinfo=UTC)
FAULT = START + timedelta(days=4)
LATER = pl.col("time") >= FAULT


def healthy(days=5, per_hour=60):
    rng = np.random.default_rng(3)
    rows = days * 24 * per_hour
    truth = rng.random(rows) < 0.5
    return pl.DataFrame(
        {
            "time": [START + timedelta(hours=i / per_hour) for i in range(rows)],
            "prediction": np.where(truth ^ (rng.random(rows) < 0.03), "NOK", "OK"),
            "label": np.where(truth, "NOK", "OK"),
            "pressure": rng.normal(size=rows),
            "setpoint": np.full(rows, 5.0),
            "colour": rng.choice(["red", "blue"], rows),
        }
    )


def from_fault(column, value, where=LATER):
    return pl.when(where).then(pl.lit(value)).otherwise(column).alias(column)


@pytest.fixture
def pages(tmp_path):
    def pages(log, window="1h"):
        (tmp_path / "project.yaml").write_text(f"window: {window}\npositive_label: NOK\n")
        log.write_parquet(tmp_path / "inferences.parquet")
        return explain(read_export(tmp_path)).incidents

    return pages


def symptom(incident, metric):
    return next(symptom for symptom in incident.symptoms if symptom.metric == metric)


def test_a_healthy_log_with_a_constant_and_an_empty_input_does_not_page(pages):
    assert not pages(healthy().with_columns(spare=pl.lit(None, pl.Float64)))


def test_inputs_that_go_missing_are_a_symptom(pages):
    [incident] = pages(healthy().with_columns(from_fault("pressure", None, LATER & (pl.row_index() % 2 == 0))))
    assert incident.metrics[0] == "null_rate"
    assert "pressure" in symptom(incident, "null_rate").remarks[0]


def test_a_constant_that_moves_is_drift(pages):
    [incident] = pages(healthy().with_columns(from_fault("setpoint", 5.3)))
    assert incident.started_at == FAULT
    assert "setpoint" in symptom(incident, "input_drift").remarks[0]


def test_a_new_category_is_named(pages):
    [incident] = pages(healthy().with_columns(from_fault("colour", "teal", LATER & (pl.row_index() % 3 == 0))))
    assert any("teal" in remark for remark in symptom(incident, "input_drift").remarks)


def test_a_model_that_always_answers_one_class_has_f1_0_and_pages(pages):
    [incident] = pages(healthy().with_columns(from_fault("prediction", "OK")))
    assert symptom(incident, "f1").observed == 0
    assert FAULT < incident.opened_at <= FAULT + timedelta(hours=2)


def test_a_model_that_has_answered_one_class_from_its_first_row_pages(pages):
    [incident] = pages(healthy().with_columns(prediction=pl.lit("OK")))
    assert (symptom(incident, "f1").observed, symptom(incident, "f1").against) == (0, "floor")
    assert START <= incident.started_at < incident.opened_at < START + timedelta(days=1)


@pytest.mark.parametrize("healthy_days", [2, 3, 7, 11, 14])
def test_daily_windows_are_watched_from_the_third_day(pages, healthy_days):
    fault = START + timedelta(days=healthy_days)
    log = healthy(healthy_days + 3, per_hour=10).with_columns(from_fault("prediction", "OK", pl.col("time") >= fault))
    [incident] = pages(log, window="1d")
    assert incident.started_at == fault


def test_no_positives_and_none_predicted_does_not_page(pages):
    assert not pages(healthy().with_columns(from_fault("prediction", "OK"), from_fault("label", "OK")))


def test_a_last_window_with_one_wrong_row_does_not_page(pages):
    log = healthy().filter(pl.col("time") <= FAULT)
    assert not pages(
        log.with_columns(from_fault("prediction", "OK"), from_fault("label", "NOK"), from_fault("pressure", 9.0))
    )


def test_late_labels_page_when_they_arrive_and_date_the_incident_back(pages):
    delay, end = timedelta(hours=6), FAULT + timedelta(hours=20)
    wrong = from_fault("prediction", "OK", LATER & (pl.col("time") < end))
    [incident] = pages(healthy(days=6).with_columns(wrong, label_time=pl.col("time") + delay))
    assert incident.ended_at == end
    assert FAULT + delay < incident.opened_at <= FAULT + delay + timedelta(hours=2)
    assert incident.started_at == FAULT


def test_labels_from_a_nightly_batch_page_in_the_first_night(pages):
    fault = START + timedelta(days=9)
    night = pl.col("time").dt.truncate("1d") + timedelta(hours=26)
    log = healthy(days=12).with_columns(from_fault("prediction", "OK", pl.col("time") >= fault), label_time=night)
    [incident] = pages(log)
    assert incident.opened_at == fault + timedelta(hours=27)


@pytest.mark.parametrize("rows", [1, 2, 61, 1500])
def test_little_data_is_no_error(pages, rows):
    assert not pages(healthy().head(rows))
