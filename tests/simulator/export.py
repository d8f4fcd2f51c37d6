"""A plant as an export folder."""

from collections import defaultdict

import numpy as np
import polars as pl
import yaml

from tests.simulator.metrics import SAMPLES, measure
from tests.simulator.plant import pick

FIRST_VERSION = "1.0"


def write(folder, plant, metrics):
    attributes = _attributes(plant)
    pl.DataFrame({"device": plant.devices, **attributes}).write_csv(folder / "devices.csv")
    _changes(plant, attributes).write_csv(folder / "changes.csv")
    _metrics(plant, metrics).write_parquet(folder / "metrics.parquet")
    (folder / "project.yaml").write_text(yaml.safe_dump(_project(plant, metrics), sort_keys=False))


def _attributes(plant):
    columns = {role: [plant.value(role, number) for number in numbers] for role, numbers in plant.groups.items()}
    columns |= {role: [FIRST_VERSION] * plant.size for role in ("model", "software")}
    if plant.rough:
        columns["product"] = [plant.value("product", 0)] * plant.size
    return {plant.names[role]: values for role, values in columns.items()}


def _changes(plant, attributes):
    rows, values = [], defaultdict(list)
    for row, device, domain, component, new, until in sorted(plant.changes, key=lambda change: change[0]):
        past = values[device, component]
        if not past:
            past.append(attributes[component][device] if component in attributes else FIRST_VERSION)
        old = "" if until else past[-1]
        past.append(new or past[-2])
        rows.append(
            (plant.stamp(row), plant.devices[device], domain, component, old, past[-1], until and plant.stamp(until))
        )
    columns = ("time", "device", "domain", "component", "old", "new", "until")
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")


def _metrics(plant, metrics):
    rng = plant.rng
    reported = plant.present & (rng.random(plant.present.shape, np.float32) >= pick(rng, (0, 0.001, 0.004)))
    rows, devices = np.nonzero(reported)
    columns = {
        "time": pl.from_epoch(pl.Series(plant.times[rows])).dt.replace_time_zone("UTC"),
        "device": pl.Series(plant.devices).gather(devices),
    }
    for index, metric in enumerate(metrics):
        for name, values in measure(plant, metric, index).items():
            columns[name] = pl.Series(values[reported].astype(np.float32), nan_to_null=True)
    return pl.DataFrame(columns)


def _project(plant, metrics):
    rng, entries = plant.rng, {}
    for number, metric in enumerate(metrics):
        entry = entries[metric.name] = {"domain": metric.domain}
        if metric.worse:
            entry |= {"better": "lower" if metric.worse > 0 else "higher", "priority": number + 1}
        if metric.worse and rng.random() < 0.8:
            entry["cost_per_hour"] = float(f"{rng.uniform(15, 120) / metric.spread:.2g}")
        if metric.worse and rng.random() < 0.6:
            # Far enough out that no healthy device, shift or product stays beyond it.
            margin = 12 * metric.spread / metric.usual * metric.worse
            entry["objective"] = float(
                f"{metric.usual * (np.exp(margin) if metric.kind == 'skewed' else 1 + margin):.3g}"
            )
        if metric.kind == "share":
            entry["samples"] = SAMPLES
    return {
        "name": "synthetic plant",
        "timezone": plant.zone,
        "window": f"{plant.minutes}m",
        "currency": pick(rng, ("EUR", "USD", "PLN")),
        "downtime_cost_per_hour": pick(rng, (300, 800, 2000)),
        "metrics": entries,
    }
