"""Scores `fleetwhy analyze` on plants with known answers: python -m benchmarks.quality SCORER PLANT ...

SCORER is a script that takes a report and a truth file, and prints figures as JSON. A PLANT is a folder with `export/`
and `truth.json`, or KIND:FIRST-LAST for synthetic plants of these seeds, whose figures are averaged.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.process import run
from tests.simulator import simulate


def score(scorer: Path, plant: Path, scratch: Path) -> dict:
    report = scratch / "report.json"
    run("analyze", plant / "export", "--json", report)
    if json.loads((plant / "truth.json").read_text())["incidents"]:
        return json.loads(subprocess.check_output([sys.executable, scorer, report, plant / "truth.json"]))
    metrics = pl.read_parquet(plant / "export/metrics.parquet", columns=["time", "device"])
    device_days = len(metrics.select("device", pl.col("time").dt.date()).unique())
    pages = len(json.loads(report.read_text())["incidents"])
    return {"pages": pages, "device_days": device_days, "pages_per_1000_device_days": 1000 * pages / device_days}


def synthetic(name: str, scratch: Path):
    kind, seeds = name.split(":")
    first, last = map(int, seeds.split("-"))
    for seed in range(first, last + 1):
        plant = scratch / f"{kind}-{seed}"
        truth = simulate(plant / "export", seed, kind=kind)
        (plant / "truth.json").write_text(json.dumps(truth))
        yield plant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("plants", nargs="+")
    options = parser.parse_args()
    for name in options.plants:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            plants = [Path(name)] if Path(name).is_dir() else synthetic(name, scratch)
            scores = [score(options.scorer, plant, scratch) for plant in plants]
        print(name)
        for key in scores[0]:
            if figures := [each[key] for each in scores if each[key] is not None]:
                spread = f" ({min(figures):.3g} to {max(figures):.3g})" if len(figures) > 1 else ""
                print(f"  {key}: {statistics.fmean(figures):.4g}{spread}", flush=True)


if __name__ == "__main__":
    main()
