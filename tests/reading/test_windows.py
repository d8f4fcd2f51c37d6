import time
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.reading.support import START, assert_same, at, mixed_log, noted, series, starts

BERLIN = "timezone: Europe/Berlin\n"


def table(times, **columns):
    return pl.DataFrame({"time": times, "device": "a", "x": np.arange(len(times), dtype=float), **columns})


def test_wide_and_long_and_csv_and_parquet_give_the_same_windows(read):
    wide = table(at([0, 300, 900, 900, 2000]), device=list("aaaba"), n=[1.0, 3, 2, 5, 1])
    long = wide.unpivot(index=["time", "device"], variable_name="metric")
    project = "window: 15m\nmetrics: {x: {samples: n}}"
    first, *others = (read(project, metrics=each).windows for each in (wide, wide.write_csv(), long, long.write_csv()))
    np.testing.assert_array_equal(series(first, "x"), [0.75, 2, 4])
    np.testing.assert_array_equal(series(first, "n"), [4, 2, 1])
    assert first.present.tolist() == [[True, False], [True, True], [True, False]]
    for other in others:
        assert_same(other, first)


def test_ids_are_text(read):
    assert read(metrics="time,device,x\n2026-03-02,007,1\n2026-03-02,7,1").windows.devices == ("007", "7")


@pytest.mark.parametrize("seed", range(6))
def test_jittered_stamps_fill_each_window_once(read, seed):
    random = np.random.default_rng(seed)
    offsets = {"a": 0, "b": 450, "c": 700} if seed % 2 else {"a": 0}
    rows = [
        table(at(np.arange(60) * 900 + late + random.uniform(-40, 40, 60)), device=d) for d, late in offsets.items()
    ]
    windows = read(metrics=pl.concat(rows)).windows
    assert (windows.seconds, windows.times[0]) == (900, START.timestamp())
    np.testing.assert_array_equal(windows.values[:, :, 0].T, [np.arange(60)] * len(offsets))


@pytest.mark.parametrize(("first", "hours"), [("03-26 00", 24), ("10-22 00", 24), ("03-27 06", 8), ("10-23 06", 8)])
def test_days_and_shifts_in_plant_time_keep_their_windows_across_a_clock_change(read, first, hours):
    stamps = [datetime.fromisoformat(f"2026-{first}") + timedelta(hours=hours * step) for step in range(20)]
    windows = read(BERLIN, metrics=table(stamps)).windows
    own = pl.Series(stamps).dt.replace_time_zone("Europe/Berlin").dt.epoch("s").to_numpy()
    np.testing.assert_array_equal(series(windows, "x"), np.arange(20))
    np.testing.assert_array_equal(windows.times[:3], own[:3])
    assert np.abs(windows.times - own).max() == 3600


def autumn(minutes):
    moments = pl.Series(at(237 * 86400 - 7200 + np.arange(0, 360, minutes) * 60))
    return table(moments), table(moments.dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None))


@pytest.mark.parametrize("minutes", [60, 15])
@pytest.mark.parametrize("arrange", [lambda t: t, lambda t: t.reverse(), lambda t: t.sort("time", "x")])
def test_the_repeated_autumn_hour_is_two_hours(read, minutes, arrange):
    aware, naive = autumn(minutes)
    assert naive["time"].n_unique() < len(naive)
    assert_same(read(BERLIN, metrics=arrange(naive).write_csv()).windows, read(BERLIN, metrics=aware).windows)


def test_a_shuffled_repeated_hour_is_still_two_hours_and_says_what_it_cannot_know(read):
    first, second = (read(BERLIN, metrics=autumn(15)[1].sample(fraction=1, shuffle=True, seed=n)) for n in (1, 2))
    assert len(first.windows.times) == 24
    assert_same(first.windows, second.windows)
    assert noted(first, "8 rows", "twice")


def test_a_time_that_spring_skips_is_kept_and_noted(read):
    export = read(BERLIN, metrics="time,x\n2026-03-29 02:30,1")
    assert starts(export.windows) == ["2026-03-29 01:30:00"]
    assert noted(export, "skips", "row 2")


def test_the_zone_of_the_host_changes_nothing(read, monkeypatch):
    project, rows = BERLIN + "reference: {until: 2026-10-25 01:00}", autumn(15)[1].write_csv()
    here = read(project, metrics=rows)
    with monkeypatch.context() as host:
        host.setenv("TZ", "Pacific/Auckland")
        time.tzset()
        there = read(project, metrics=rows)
    time.tzset()
    assert_same(there.windows, here.windows)
    assert there.project == here.project


def test_stray_years_are_skipped_and_named(read):
    rows = "time,x\n1970-01-01,9\n2026-03-02 00:00,1\n2026-03-02 00:01,2\n2099-01-01,9"
    export = read(metrics=rows)
    assert (export.windows.seconds, series(export.windows, "x").tolist()) == (60, [1, 2])
    assert noted(export, "skipped 2 rows", "row 2")


def test_too_many_values_are_refused_before_they_are_laid_out(refusal):
    rows = table(at(range(40_000)), device=[f"d{number}" for number in range(40_000)])
    assert "limit of 1,000,000,000 values" in refusal("window: 1s", metrics=rows)


@pytest.mark.parametrize("seed", range(3))
def test_row_order_changes_no_bit(read, seed):
    log = mixed_log(seed)
    wild = log.select("time", "device", x=(pl.col("force") - 1000) ** 9, n=pl.col("latency_ms").ceil())
    tables = {"inferences": log, "metrics": pl.concat([wild, wild.head(50), wild.with_columns(-pl.col("x"))])}
    project = "window: 4h\nmetrics: {x: {samples: n}}"
    shuffled = {name: rows.sample(fraction=1, shuffle=True, seed=seed) for name, rows in tables.items()}
    first, second = read(project, **tables), read(project, **shuffled)
    assert_same(first.windows, second.windows)
    assert_same(first.revised, second.revised)


@pytest.mark.parametrize("hours", [20, 44, 60, 88])
@pytest.mark.parametrize("project", ["", "window: 2h\nreference: {until: 2026-03-04 12:00}"])
def test_cutting_inferences_off_changes_no_earlier_window(read, project, hours):
    log, end = mixed_log(hours), START + timedelta(hours=hours)
    known = pl.when(pl.col("label_time") < end).then(pl.col("label", "label_time"))
    cut = read(project, inferences=log.filter(pl.col("time") < end).with_columns(known)).windows
    assert_same(cut, read(project, inferences=log).windows.between(0, int(end.timestamp())))


def test_a_later_change_of_pace_moves_no_earlier_window(read):
    rows = table(at([*range(120, 18_000, 900), *range(18_120, 90_000, 60)]))
    early, whole = read(metrics=rows.head(20)).windows, read(metrics=rows).windows
    assert starts(early)[:2] == ["2026-03-02 00:02:00", "2026-03-02 00:17:00"]
    assert_same(early, whole.between(0, early.times[-1] + 1))


def test_metrics_and_inferences_are_joined_and_neither_loses_a_name(read):
    export = read(metrics=table(at([0, 3600]), count=[7, 8]), inferences=table(at([5, 10, 7300]), prediction="OK"))
    np.testing.assert_array_equal(series(export.windows, "count"), [7, 8, np.nan])
    np.testing.assert_array_equal(series(export.windows, "inferences_count"), [2, np.nan, 1])
    assert next(each.samples for each in export.metrics if each.name == "null_rate") == "inferences_count"


def test_a_metric_outside_its_range_is_remarked_on(read):
    (remark,) = read("ranges: {x: [0, 1]}", metrics=table(at([0, 60, 120]))).windows.remarks
    assert (remark.time, remark.metric) == (START.timestamp() + 120, "x")
    assert "above" in remark.text
