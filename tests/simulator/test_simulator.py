from datetime import datetime

import polars as pl
import pytest

from tests.simulator import KINDS, simulate


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_same_plant_every_time(tmp_path, kind):
    first, second = (simulate(tmp_path / name, 5, devices=8, weeks=2, kind=kind) for name in "ab")
    assert first == second
    assert bool(first["history"]) == (kind != "healthy")
    for file in (tmp_path / "a").iterdir():
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes()


def test_the_truth_describes_the_metrics(tmp_path):
    truth = simulate(tmp_path, 1, devices=24, weeks=6)
    table = pl.read_parquet(tmp_path / "metrics.parquet")
    assert {"step", "silence"} <= {incident["shape"] for incident in truth["history"]}
    for incident in truth["history"]:
        own = table.filter(pl.col("device").is_in(incident["devices"]))
        start, end = (datetime.fromisoformat(incident[edge]) for edge in ("start", "end"))
        during = own.filter(pl.col("time").is_between(start, end, closed="left"))
        if incident["shape"] == "silence":
            assert during.is_empty()
        else:
            assert any(abs(during[m].mean() - own[m].median()) > 0.5 * own[m].std() for m in incident["metrics"])


def test_no_ticket_tells_of_a_scored_incident(tmp_path):
    truth = simulate(tmp_path, 1)
    cases = pl.read_csv(tmp_path / "cases.csv")
    assert set(cases["cause"].str.to_lowercase()) == set(truth["causes_in_history"])
    assert cases["case"].n_unique() < len(truth["history"])
    assert {incident["in_history"] for incident in truth["incidents"]} == {True, False}
