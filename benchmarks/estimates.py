"""How close the estimated accuracy and F1 come to the truth, and whether they page a healthy fleet.

    python -m benchmarks.estimates [--pages DEVICE_DAYS]

All logs are synthetic, with one label for 20 predictions.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from tests.reading.classifier import Model, errors, write_log

STEADY = 100
MODELS = {
    "calibrated": Model(),
    "overconfident by 0.15": Model(gap=-0.15),
    "underconfident by 0.1": Model(confidence=0.75, gap=0.1),
    "always sure": Model(confidence=0.99, gap=-0.1),
    "5% positives": Model(shares=(0.95, 0.05), confidence=0.97),
    "5 classes": Model(shares=(0.4, 0.3, 0.15, 0.1, 0.05), gap=-0.05),
    "labels 8 windows late": Model(gap=-0.1, delay=8, swing=0.05),
}


def closeness(folder: Path) -> None:
    print(f"{'':44}{'accuracy':>10}{'covered':>9}{'F1':>8}{'covered':>9}")
    cases = [(f"steady, {name}", model, 0.0) for name, model in MODELS.items()]
    cases += [(f"20 windows after a drop of {drop}", Model(), drop) for drop in (0.1, 0.2, 0.3, 0.4)]
    cases += [(f"20 after a drop of 0.2, {name}", MODELS[name], 0.2) for name in ("5% positives", "5 classes")]
    for seed, (name, model, drop) in enumerate(cases):
        truth = write_log(folder, model, seed, devices=16, windows=STEADY + 20, drop=drop, since=STEADY)
        windows, span = read_export(folder).windows, slice(STEADY if drop else model.delay, None)
        (accuracy, inside), (f1, f1_inside) = (errors(windows, truth, metric, span) for metric in ("accuracy", "f1"))
        print(f"{name:44}{accuracy:10.3f}{inside:9.2f}{f1:8.3f}{f1_inside:9.2f}")


def pages(folder: Path, device_days: int) -> None:
    """Each fleet is watched with all metrics, and again without the estimates."""
    days = 21
    devices = max(device_days // days // len(MODELS), 1)
    for seed, (name, model) in enumerate(MODELS.items()):
        write_log(folder, model, seed, devices, windows=24 * days, rows=200 if seed % 2 else 1000)
        export = read_export(folder)
        others = tuple(metric for metric in export.metrics if not metric.name.startswith("estimated_"))
        leads = Counter(each.metrics[0] for each in explain(export).incidents)
        without = len(explain(replace(export, metrics=others)).incidents)
        print(f"{name:24}{devices * days:6} device-days: {leads.total()} pages {dict(leads)}, {without} without")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, metavar="DEVICE_DAYS")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.pages:
            pages(Path(scratch), arguments.pages)
        else:
            closeness(Path(scratch))
