"""Scores `fleetwhy analyze` on plants with known answers: python -m benchmarks.quality SCORER PLANT ...

SCORER is a script that takes a report and a truth file, and prints figures as JSON. A PLANT is a folder with `export/`
and `truth.json`, or KIND:FIRST-LAST for synthetic plants of these seeds, whose figures are averaged.
"""

import argparse
import json
import runpy
import statistics
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.process import run
from tests.simulator import simulate


def score(scorer: Path, plant: Path, scratch: Path, pooled: list[bool]) -> dict:
    report = scratch / "report.json"
    run("analyze", plant / "export", "--json", report)
    if json.loads((plant / "truth.json").read_text())["incidents"]:
        truth = json.loads((plant / "truth.json").read_text())
        if any("best_action" in each for each in truth["incidents"]):
            pooled += _covered(runpy.run_path(str(scorer)), json.loads(report.read_text()), truth)
        return json.loads(subprocess.check_output([sys.executable, scorer, report, plant / "truth.json"]))
    metrics = pl.read_parquet(plant / "export/metrics.parquet", columns=["time", "device"])
    device_days = len(metrics.select("device", pl.col("time").dt.date()).unique())
    pages = len(json.loads(report.read_text())["incidents"])
    return {"pages": pages, "device_days": device_days, "pages_per_1000_device_days": 1000 * pages / device_days}


def _covered(rules, report, truth) -> list[bool]:
    """For each scored incident whose best action was listed. The scorer gives only their mean."""
    pages = [each for each in report["incidents"] if not each["recurrence"]]
    pages = [each for each in pages if rules["when"](each["opened_at"]) >= rules["when"](truth["scored_from"])]
    pairs = rules["pair_up"](pages, truth["incidents"], timedelta(minutes=truth["window_minutes"]))
    return [
        action["downtime_minutes"]["low"] <= real["downtime_minutes"] <= action["downtime_minutes"]["high"]
        for index, page in pairs.items()
        if (real := truth["incidents"][index])["in_history"]
        for action in page["first_diagnosis"]["actions"]
        if action["action"].casefold() == real["best_action"].casefold()
    ]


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
    pooled: list[bool] = []
    for name in options.plants:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            plants = [Path(name)] if Path(name).is_dir() else synthetic(name, scratch)
            scores = [score(options.scorer, plant, scratch, pooled) for plant in plants]
        print(name)
        for key in scores[0]:
            if figures := [each[key] for each in scores if each[key] is not None]:
                spread = f" ({min(figures):.3g} to {max(figures):.3g})" if len(figures) > 1 else ""
                print(f"  {key}: {statistics.fmean(figures):.4g}{spread}", flush=True)
    if pooled:
        print(f"downtime_covered, pooled over {len(pooled)} incidents: {statistics.fmean(pooled):.3f}")


if __name__ == "__main__":
    main()
