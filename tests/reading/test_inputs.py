"""Drift and missing values. Each log has two days of reference, and then a day to compare."""

import numpy as np
import pytest

from tests.reading.support import log, noted, series

ROWS, LATER = 72 * 40, 48 * 40
IS_LATER = np.arange(ROWS) >= LATER


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=ROWS)


@pytest.fixture
def windows(read):
    return lambda project="", **inputs: read("window: 1h\n" + project, inferences=log(40, **inputs)).windows


def remarks(windows, metric):
    return {remark.text for remark in windows.remarks if remark.metric == metric}


@pytest.mark.parametrize("saved", [lambda rows: rows, lambda rows: rows.write_csv()])
def test_an_empty_input_is_reported_and_the_others_are_scored(read, saved):
    export = read("window: 1h", inferences=saved(log(40, x=noise() + 3 * IS_LATER, void=np.full(ROWS, np.nan))))
    assert series(export.windows, "input_drift")[48:].min() > 0.5
    assert set(series(export.windows, "null_rate")) == {0.5}
    assert noted(export, "missing in every row", "'void'")


def test_half_of_the_values_missing_is_a_missing_rate_and_no_drift(windows):
    result = windows(x=np.where(IS_LATER & (np.arange(ROWS) % 2 == 0), np.nan, noise()))
    assert series(result, "null_rate").tolist() == [0] * 48 + [0.5] * 24
    assert series(result, "input_drift")[48:].mean() < 0.02
    assert remarks(result, "null_rate") == {"input 'x' is missing"}


@pytest.mark.parametrize("constant", [5.0, 0.0, 0.1, -1e9, "steel"])
def test_an_unchanged_constant_has_no_drift(windows, constant):
    result = windows(x=[constant] * ROWS)
    assert series(result, "input_drift")[1:].tolist() == [0] * 71
    assert result.remarks == ()


def test_a_constant_that_changes_is_drift(windows):
    result = windows(x=np.where(IS_LATER, 5.3, 5.0))
    assert series(result, "input_drift")[48:].min() > 0.9
    assert remarks(result, "input_drift") == {"input 'x' is about 0.3 above its usual 5"}


def test_a_wider_spread_is_drift(windows):
    result = windows(x=noise() * np.where(IS_LATER, 4, 1), y=noise(1))
    assert np.median(series(result, "input_drift")[48:]) > 0.3
    assert remarks(result, "input_drift") <= {
        f"input 'x' varies more, by about {size} from a usual deviation of 1" for size in (2, 3, 4)
    }
    assert result.remarks


def test_one_wild_value_is_no_drift(windows):
    assert series(windows(x=np.where(np.arange(ROWS) == LATER, -9999, noise())), "input_drift")[48] == 0


def test_one_wild_value_in_the_reference_hides_no_drift(windows):
    result = windows(x=np.where(np.arange(ROWS) == 100, -9999, noise() + 3 * IS_LATER))
    assert series(result, "input_drift")[48:].min() > 0.5


def test_a_new_category_is_named(windows):
    result = windows(material=np.where(IS_LATER & (noise() > 0), "alloy", np.where(noise(1) > 0, "steel", "brass")))
    assert series(result, "input_drift")[48:].min() > 0.2
    assert remarks(result, "input_drift") == {"input 'material' has the new category 'alloy'"}


def test_serial_numbers_are_not_new_categories(read):
    result = read("window: 4h", inferences=log(40, serial=[f"S{row}" for row in range(ROWS)], x=noise())).windows
    assert result.remarks == ()
    assert np.nanmax(series(result, "input_drift")) < 0.2


@pytest.mark.parametrize("rows", [1, 3, 10, 100])
def test_few_rows_alone_are_no_drift(read, rows):
    random, size = np.random.default_rng(rows), 300 * rows
    inputs = {"a": random.normal(size=size), "b": random.exponential(size=size), "c": random.choice(list("xyz"), size)}
    assert series(read("window: 1h", inferences=log(rows, **inputs)).windows, "input_drift")[48:].mean() < 0.02


def test_the_stated_reference_is_what_counts(windows):
    x = noise() + 3 * (np.arange(ROWS) >= 12 * 40)
    assert series(windows("reference: {until: 2026-03-02 12:00}", x=x), "input_drift")[12:].min() > 0.6
    assert series(windows(x=x), "input_drift")[48:].max() < 0.5


def test_each_device_has_a_reference_of_its_own(windows):
    second = np.arange(ROWS) % 2
    result = windows(device=np.where(second, "b", "a"), x=noise() + 100 * second)
    assert result.values[48:, :, result.columns.index("input_drift")].mean() < 0.02


def test_the_share_of_rows_outside_the_ranges_is_a_metric(windows):
    result = windows("ranges: {Lux: [600, 1400]}", lux=np.where(IS_LATER & (np.arange(ROWS) % 4 == 0), 500, 600))
    assert series(result, "out_of_range_rate").tolist() == [0] * 48 + [0.25] * 24
    assert remarks(result, "out_of_range_rate") == {"input 'lux' is out of range"}


def test_a_word_among_readings_is_a_missing_value(read):
    export = read("window: 1h", inferences=log(40, x=["ERR", *map(str, noise()[:39])]))
    assert series(export.windows, "null_rate") == np.float32(1 / 40)
    assert noted(export, "'ERR'", "1 row")
