"""The tasks of the generator's benchmark: a file to learn from, and rows to be judged on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split


class Task(NamedTuple):
    training: Path
    target: str
    time: str | None
    learnt: pl.DataFrame
    """The training rows as a peer gets them: the inputs, the target and nothing else."""
    judged: pl.DataFrame


def steel(folder: Path, scratch: Path) -> Iterator[Task]:
    rows = pl.read_csv(folder / "steel-plates.csv", infer_schema_length=None)
    for seed in range(3):
        first, rest = train_test_split(np.arange(len(rows)), test_size=0.3, stratify=rows["fault"], random_state=seed)
        rows[first].write_csv(path := scratch / f"steel-{seed}.csv")
        yield Task(path, "fault", None, rows[first], rows[rest])


def gas(folder: Path, scratch: Path) -> Iterator[Task]:
    rows = pl.read_parquet(folder / "gas-sensor-drift.parquet")
    early, late = rows.filter(pl.col("batch") <= 5), rows.filter(pl.col("batch") > 5)
    early.write_parquet(path := scratch / "gas.parquet")
    yield Task(path, "gas", "batch", early.drop("batch"), late.drop("batch"))


def occupancy(folder: Path, scratch: Path) -> Iterator[Task]:
    def read(path: Path) -> pl.DataFrame:
        names = ["row", *pl.read_csv(path, n_rows=0, truncate_ragged_lines=True).columns]
        rows = pl.read_csv(path, has_header=False, skip_rows=1, new_columns=names, infer_schema_length=None)
        return rows.drop("row", "date")

    path = folder / "occupancy-train.csv"
    yield Task(path, "Occupancy", None, read(path), read(folder / "occupancy-later.csv"))


def large(_: Path, scratch: Path) -> Iterator[Task]:
    yield _synthetic(scratch / "large.csv", 500_000, 30)


def wide(_: Path, scratch: Path) -> Iterator[Task]:
    yield _synthetic(scratch / "wide.parquet", 10_000, 1900)


def _synthetic(path: Path, rows: int, inputs: int) -> Task:
    """Three classes that depend on the first five inputs."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows + 5000, inputs), np.float32)
    score = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] + 0.5 * x[:, 0] - 0.5 * x[:, 1] + 0.3 * x[:, 4]
    frame = pl.DataFrame(x).with_columns(grade=np.digitize(score + random.normal(0, 0.2, len(x)), [-1, 1.5]))
    frame[:rows].write_csv(path, float_precision=4) if path.suffix == ".csv" else frame[:rows].write_parquet(path)
    return Task(path, "grade", None, frame[:rows], frame[rows:])


TASKS = {each.__name__: each for each in (steel, gas, occupancy, large, wide)}
