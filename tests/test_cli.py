import json
import os
import subprocess
import sys

import pytest

from fleetwhy.cli import main
from tests.simulator import simulate


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    simulate(folder, seed=2, devices=12, weeks=3, window_minutes=30)
    return folder


def run(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | environment).stdout


def test_analyze_prints_a_summary_and_writes_each_output(export, tmp_path, capsys):
    outputs = {"--json": tmp_path / "r.json", "--html": tmp_path / "r.html", "--metrics": tmp_path / "m.csv"}
    assert main(["analyze", str(export), *(str(part) for pair in outputs.items() for part in pair)]) == 0
    incidents = json.loads(outputs["--json"].read_text())["incidents"]
    assert f"{len(incidents)} incidents" in capsys.readouterr().out
    assert incidents[0]["id"] in outputs["--html"].read_text()
    assert outputs["--metrics"].read_text().startswith("time,device,")


def test_neither_the_hosts_time_zone_nor_its_hash_seed_changes_the_report(export, tmp_path):
    for seed, zone in enumerate(["UTC", "Asia/Kolkata"]):
        run("-m", "fleetwhy", "analyze", export, "--json", tmp_path / f"{seed}.json", TZ=zone, PYTHONHASHSEED=str(seed))
    assert (tmp_path / "0.json").read_text() == (tmp_path / "1.json").read_text()


def test_bad_input_gives_status_2_one_message_and_no_output(tmp_path, capsys):
    (tmp_path / "metrics.csv").write_text("time,device,speed\n2027-01-04T00:00:00Z,a,1\nsoon,a,2\n")
    assert main(["analyze", str(tmp_path), "--json", str(tmp_path / "report.json")]) == 2
    printed = capsys.readouterr()
    [message] = printed.err.splitlines()
    assert all(part in message for part in ("metrics.csv", "3", "time", "soon"))
    assert not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["metrics.csv"]


@pytest.mark.parametrize("name", ["metrics.parquet", "metrics.csv", "cases.csv", "project.yaml"])
def test_an_output_never_replaces_or_joins_the_export(export, name, capsys):
    assert main(["analyze", str(export), "--metrics", str(export / name)]) == 2
    assert "belongs to the export" in capsys.readouterr().err


def test_init_drafts_a_project_that_analyze_takes_and_never_overwrites_one(tmp_path, capsys):
    rows = "".join(f"2027-01-04T{hour:02}:00:00Z,a,{hour}\n" for hour in range(24))
    (tmp_path / "metrics.csv").write_text(f"time,device,speed\n{rows}")
    assert main(["init", str(tmp_path)]) == 0
    assert main(["analyze", str(tmp_path)]) == 0
    (tmp_path / "project.yaml").write_text("name: mine\n")
    capsys.readouterr()
    assert main(["init", str(tmp_path)]) == 0
    assert "speed" in capsys.readouterr().out
    assert (tmp_path / "project.yaml").read_text() == "name: mine\n"


def test_the_command_line_loads_no_heavy_library_before_there_is_work():
    loaded = run("-c", "import sys, fleetwhy.cli; print(*sys.modules)").split()
    assert not {"numpy", "polars", "pydantic", "rich"} & set(loaded)
