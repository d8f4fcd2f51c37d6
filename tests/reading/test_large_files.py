"""A file that is read in pieces gives the result of one that is read at once. Here the pieces are made small."""

import tempfile
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fleetwhy.export import inputs
from fleetwhy.export.metrics_table import MetricsTable
from fleetwhy_runtime import files
from fleetwhy_runtime.project_file import ProjectFile
from fleetwhy_runtime.tables import column_store, csv_body, csv_file, open_data, open_table, parquet_file, raw
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from tests.reading.support import assert_same, at, log, mixed_log, series

ROWS = st.sampled_from(["1,2,3", "a,,ü", '"x,y",2,3', '"x\ny",2,"and\n\n1,2,3\nmore"', '5" pipe,2,3', "1,2", "", ",,"])
LAST = st.sampled_from(["", "1,2,3", "1,2,3", "1,2,3,4", '1,2,"3\n4,5,6'])


def shrink(patch, characters):
    patch.setattr(csv_file, "_HEAD_CHARACTERS", characters + 6)
    patch.setattr(csv_body, "_BLOCK_CHARACTERS", characters)
    patch.setattr(column_store, "_HELD_CELLS", 10)
    patch.setattr(parquet_file, "_WIDE", 1)
    patch.setattr(files, "_SAMPLE_BYTES", 64)


def contents(path):
    try:
        table = open_data(path, ["a", "b", "c"], Project(), [])
    except InputError as error:
        return str(error)
    return [table[name].to_list() for name in table.headers], table.lines.to_list(), table.notices


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROWS, max_size=12), LAST, st.integers(1, 30), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_where_a_csv_file_is_cut_changes_no_cell_line_or_message(tmp_path, rows, last, characters, encoding):
    path = tmp_path / "table.csv"
    path.write_bytes("\r\n".join(["a,b,c", "0,0,0", *rows, last]).encode(encoding))
    whole = contents(path)
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, characters)
        assert contents(path) == whole


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_encoding_is_found_wherever_its_sample_ends(tmp_path, monkeypatch, end, encoding):
    path = tmp_path / "table.csv"
    path.write_bytes(end.join(["a,b,c", *["ライン,ü,é"] * 30]).encode(encoding))
    for size in range(40, 60):
        monkeypatch.setattr(files, "_SAMPLE_BYTES", size)
        assert contents(path)[0][0] == ["ライン"] * 30


def test_a_file_that_changes_its_encoding_is_refused_with_the_place(refusal, monkeypatch):
    shrink(monkeypatch, 1000)
    joined = ("time,device,x\n" + "2026-03-13,Süd,1\n" * 20).encode() + "2026-03-14,Süd,1\n".encode("cp1252")
    assert "its encoding changes, or it is damaged, after '2026-03-14,S'" in refusal(metrics=joined)


def test_a_row_is_not_taken_for_compressed_data(read):
    assert read(metrics="metric,time,value\nx^2,2026-03-13,1").windows.columns == ("x^2",)


def test_a_log_in_pieces_gives_the_same_windows_from_either_format(read, monkeypatch):
    rows = mixed_log(0, 600)
    whole = read(inferences=rows).windows
    shrink(monkeypatch, 20_000)
    assert_same(read(inferences=rows).windows, whole)
    assert_same(read(inferences=rows.write_csv()).windows, whole)


def test_no_room_for_a_large_csv_file_is_said(refusal, monkeypatch, tmp_path):
    shrink(monkeypatch, 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert "set TMPDIR" in refusal(inferences=mixed_log(0, 50).write_csv())


def test_too_many_rows_and_too_long_a_line_are_refused_in_csv(refusal, monkeypatch):
    shrink(monkeypatch, 1000)
    monkeypatch.setattr(raw, "MOST_ROWS", 40)
    monkeypatch.setattr(csv_body, "LONGEST_LINE", 500)
    assert "more rows than the limit of 40" in refusal(inferences=mixed_log(0, 50).write_csv())
    assert "a line is longer than the limit of 500" in refusal(metrics="time,x\n2026-03-13," + "1" * 2000)


@pytest.mark.parametrize("size", [127, 128, 129, 300])
def test_codes_do_not_overflow_at_any_number_of_names(read, size):
    names = [f"n{number:03}" for number in range(size)]
    export = read("window: 1h", inferences=log(size, prediction=names, label=[*names[:-1], "other"]))
    assert series(export.windows, "accuracy") == np.float32(1 - 1 / size)
    rows = pl.DataFrame({"time": at([0] * size), "device": names, "metric": names[::-1], "value": range(size)})
    np.testing.assert_array_equal(read(metrics=rows).windows.values[0, :, ::-1].diagonal(), range(size))


@pytest.mark.parametrize("size", [128, 129])
def test_an_early_stamp_does_not_overflow_the_number_of_its_window(read, size):
    seconds = [3600 * hour for hour in range(size - 1)] + [3600 * (size - 1) - 2]
    stamps = pl.Series(seconds) + 1773360000
    windows = read("window: 1h", metrics=pl.DataFrame({"time": stamps, "x": range(size)})).windows
    assert (np.diff(windows.times) == 3600).all()
    np.testing.assert_array_equal(windows.values.ravel(), range(size))


def test_a_long_table_lets_go_of_its_column_of_values(tmp_path):
    path = tmp_path / "metrics.parquet"
    pl.DataFrame({"time": at([0, 0]), "metric": ["a", "b"], "value": [1.0, None]}).write_parquet(path)
    table = open_table(path, "metrics", ProjectFile(tmp_path / "project.yaml"), [])
    loaded = []

    def load(header):
        loaded.append(weakref.ref(cells := table.load(header)))
        return cells

    metrics = MetricsTable(replace(table, load=load), "device")
    assert metrics.names == ["a", "b"]
    assert all(cells() is None for cells in loaded)


def test_serial_numbers_count_alike_in_a_long_log_and_a_short_one(read, monkeypatch):
    serials = pl.Series([None if row % 7 == 0 else "NA" if row % 11 == 0 else f"SN-{row}" for row in range(3000)])
    rows = mixed_log(1).with_columns(part=serials)
    short = read(inferences=rows).windows
    monkeypatch.setattr(inputs, "_LONG", 100)
    monkeypatch.setattr(inputs, "_categories", partial(unless_serials, inputs._categories))
    assert_same(read(inferences=rows).windows, short)


def unless_serials(categories, table, name):
    assert name != "part"
    return categories(table, name)


def test_too_many_devices_or_metrics_are_refused(refusal):
    names = pl.int_range(100_001, eager=True).cast(pl.String).to_frame("name").with_columns(time=1773412200, value=1)
    assert "100,001 devices are more than the limit" in refusal(metrics=names.rename({"name": "device"}))
    assert "2,001 metrics are more than the limit" in refusal(metrics=names.head(2001).rename({"name": "metric"}))


def test_minus_zero_is_the_class_zero(read):
    export = read("predicts: classes", inferences=log(3600, prediction=[-0.0, 0.0, 1.0], label=[0, 0, 1]))
    assert series(export.windows, "accuracy") == 1
