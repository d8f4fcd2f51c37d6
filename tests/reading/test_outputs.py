import os

import polars as pl
import pytest

from fleetwhy.export import draft_project, metrics_csv, read_export
from fleetwhy_runtime.files import check_writable, write_all
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError
from tests.reading.support import ONE_METRIC, assert_same, at, log, mixed_log, series

AWKWARD = pl.DataFrame(
    {"time": at([0, 3600]), "device": ["=cmd()", "'-a,b"], "@x: #1": [0.1, None], "no": [-12.0, 1e-9], "007": [3, 4]}
)


def drafted(path):
    text = draft_project(path)
    (path / "project.yaml").write_text(text, encoding="utf-8")
    return text


def written(windows):
    return b"".join(metrics_csv(windows))


def test_the_metrics_file_is_short_and_runs_no_formula(read):
    assert written(read(metrics=AWKWARD).windows).decode().splitlines() == [
        "time,device,007,'@x: #1,no",
        "2026-03-02T00:00:00Z,'=cmd(),3,0.1,-12",
        '2026-03-02T01:00:00Z,"\'-a,b",4,,1e-9',
    ]


def test_the_metrics_file_reads_again_as_the_same_windows(read):
    windows = read(metrics=AWKWARD).windows
    assert_same(read(metrics=written(windows)).windows, windows)
    windows = read(metrics=AWKWARD.with_columns(device=pl.Series(["=a; =b;+c", "'-a,b"]))).windows
    assert b"'=a; '=b;'+c" in written(windows)
    assert_same(read(metrics=written(windows)).windows, windows)


@pytest.mark.parametrize("tables", [{"metrics": AWKWARD}, {"inferences": mixed_log(0)}], ids=["metrics", "inferences"])
def test_a_draft_loads_and_changes_nothing_that_is_watched(folder, tables):
    path = folder(**tables)
    before = read_export(path)
    assert "typically" in drafted(path)
    after = read_export(path)
    assert (after.project.name, after.metrics) == ("plant", before.metrics)
    assert set(after.project.metrics) == {metric.name for metric in before.metrics}
    assert_same(after.windows, before.windows)


def test_a_draft_keeps_the_settings_that_are_there(folder):
    path = folder(
        "name: x\nwindow: 2h\npositive_label: NO\nreference: {until: 2026-03-02}\nranges: {f1: [0, 1]}\n"
        'task: {industry: "two\\nlines"}\nmetrics: {F1: {better: higher, objective: 0.9}}',
        metrics=ONE_METRIC,
    )
    before = load_project(path / "project.yaml").project
    drafted(path)
    assert load_project(path / "project.yaml").project == before


def test_a_draft_guesses_headers_but_never_the_order_of_a_date(folder):
    path = folder(metrics="TagName,Timestamp,TagValue\nOven,4/5/2026 1:00 PM,1\nOven,4/5/2026 1:05 PM,2")
    text = drafted(path)
    project = load_project(path / "project.yaml").project
    assert project.columns.metrics == {"time": "Timestamp", "metric": "TagName", "value": "TagValue"}
    assert (project.date_order, list(project.metrics)) == (None, ["Oven"])
    assert "is ambiguous" in text


def test_a_folder_without_data_is_refused_and_says_what_it_has(refusal):
    assert "it has 'metric.csv'" in refusal(metric=ONE_METRIC)


def test_a_table_in_two_formats_is_refused(folder):
    path = folder(metrics=AWKWARD)
    (path / "Metrics.CSV").write_text(ONE_METRIC)
    with pytest.raises(InputError, match="keep one"):
        read_export(path)


def test_files_replace_the_old_ones_through_links_and_keep_their_mode(tmp_path):
    (tmp_path / "a").touch(mode=0o600)
    (tmp_path / "link").symlink_to("a")
    write_all({tmp_path / "link": b"1", tmp_path / "b": b"2"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"1", "link": b"1", "b": b"2"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("second", "cause"), [("none/b", "no folder"), (".", "is a folder"), ("x/../a", "two outputs")]
)
def test_an_unwritable_path_is_found_beforehand(tmp_path, second, cause):
    with pytest.raises(InputError, match=cause):
        check_writable([tmp_path / "a", tmp_path / second])
    assert list(tmp_path.iterdir()) == []


def test_a_disk_that_fills_up_leaves_the_old_files(tmp_path, monkeypatch):
    room = [True, False]

    def fsync(file):
        if not room.pop(0):
            raise OSError(28, "No space left on device")

    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="b: cannot be written: No space"):
        write_all({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_a_derived_metric_never_takes_the_name_of_a_column(read):
    own = "time,device,count,inferences_count\n2026-03-02T00:00Z,a,7,8"
    windows = read(metrics=own, inferences=log(3600, label=["OK"] * 3)).windows
    counts = {name: series(windows, name)[0] for name in windows.columns if name.endswith("count")}
    assert counts == {"count": 7, "inferences_count": 8, "inferences_inferences_count": 3}
