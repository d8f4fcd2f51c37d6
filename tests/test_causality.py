"""No stage sees data from after the moment at which it decides, or depends on how the data was delivered."""

from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from tests.simulator import simulate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    simulate(folder, seed=7, devices=16, weeks=5, kind="rough", window_minutes=30)
    return folder


@pytest.fixture(scope="module")
def whole(folder):
    report = explain(read_export(folder))
    assert len(report.incidents) > 15
    assert any(incident.recurrence for incident in report.incidents)
    assert any(incident.first_diagnosis.actions for incident in report.incidents)
    return report


def rewritten(folder, target, edit):
    """A copy of the export, with `edit(name, table)` applied to each table."""
    (target / "project.yaml").write_bytes((folder / "project.yaml").read_bytes())
    edit("metrics", pl.read_parquet(folder / "metrics.parquet")).write_parquet(target / "metrics.parquet")
    for path in folder.glob("*.csv"):
        edit(path.stem, pl.read_csv(path, infer_schema=False)).write_csv(target / path.name)
    return read_export(target)


@settings(max_examples=8)
@given(minutes=st.integers(3 * 24 * 60, 34 * 24 * 60))
def test_cutting_an_export_off_changes_no_earlier_page_or_settled_diagnosis(folder, whole, tmp_path_factory, minutes):
    cut = pl.read_parquet(folder / "metrics.parquet")["time"].min() + timedelta(minutes=minutes)

    def before_cut(name, table):
        if name == "devices":
            return table
        times = table["end" if name == "cases" else "time"]
        return table.filter((times if name == "metrics" else times.str.to_datetime(time_zone="UTC")) < cut)

    export = rewritten(folder, tmp_path_factory.mktemp("cut"), before_cut)
    # Where the fleet was silent up to the cut, the export cannot show that time went on.
    known = min(
        cut, pl.from_epoch(pl.Series(export.windows.times)).dt.replace_time_zone("UTC").max() + export.project.window
    )
    part = explain(export)

    def pages(report):
        return {incident.id: incident.opened_at for incident in report.incidents if incident.opened_at <= known}

    def diagnoses(report):
        settled = known - 4 * export.project.window
        return {incident.id: incident.first_diagnosis for incident in report.incidents if incident.opened_at <= settled}

    assert pages(part) == pages(whole)
    assert diagnoses(part) == diagnoses(whole)


def test_row_order_changes_nothing(folder, whole, tmp_path):
    shuffled = rewritten(folder, tmp_path, lambda _, table: table.sample(fraction=1, shuffle=True, seed=1))
    assert explain(shuffled) == whole


@pytest.mark.parametrize("batch", [1, 7, 10**6])
def test_any_batch_size_gives_the_same_report(folder, whole, batch):
    assert explain(read_export(folder), batch=batch) == whole
