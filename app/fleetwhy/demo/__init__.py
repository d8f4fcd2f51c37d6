"""A simulated fleet that runs real ONNX models on real images, and leaves an ordinary export behind."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from fleetwhy.demo import scenario, tables
from fleetwhy.demo.fleet import Fleet

_TIME = "%Y-%m-%dT%H:%M:%SZ"


def write_export(folder: Path, progress: Callable[[float], None], seed: int = 0) -> None:
    """`progress` is told the share of the work that is done. The same seed gives the same files."""
    rng = np.random.default_rng(seed)
    fleet = Fleet(rng)
    log: list[pl.DataFrame] = []
    for done, device in enumerate(scenario.DEVICES, 1):
        log += map(tables.inferences, fleet.run(device))
        progress(done / len(scenario.DEVICES))
    folder.mkdir(parents=True, exist_ok=True)
    inferences = pl.concat(log)
    inferences.write_parquet(folder / "inferences.parquet")
    tables.metrics(inferences).write_csv(folder / "metrics.csv", datetime_format=_TIME)
    tables.devices().write_csv(folder / "devices.csv")
    tables.changes().write_csv(folder / "changes.csv", datetime_format=_TIME)
    tables.cases(rng).write_csv(folder / "cases.csv", datetime_format=_TIME)
    (folder / "project.yaml").write_bytes((files(__name__) / "project.yaml").read_bytes())
