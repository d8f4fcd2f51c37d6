"""Large synthetic exports. Each function writes one, and gives its size in values or in rows."""

from pathlib import Path

import numpy as np
import polars as pl

from tests.simulator import simulate

LOG_DEVICES, ROWS_A_WINDOW = 10, 1000


def plant(folder: Path, seed: int, devices: int = 48, weeks: int = 16, cases: int = 0, faults_a_week: int = 0) -> int:
    """`cases` repeats the plant's tickets before its first day, up to that many."""
    simulate(folder, seed, devices=devices, weeks=weeks, window_minutes=15, faults_a_week=faults_a_week)
    if cases:
        own = pl.read_csv(folder / "cases.csv", infer_schema=False)
        times = pl.col("start", "end")
        earlier = (times.str.head(4).cast(pl.Int32) - 8).cast(pl.String) + times.str.slice(4)
        old = own.sample(cases, with_replacement=True, seed=seed)
        old = old.with_columns(earlier, case=pl.format("old-{}", pl.int_range(cases)))
        pl.concat([old, own]).write_csv(folder / "cases.csv")
    return sum(pl.read_parquet(folder / "metrics.parquet").drop("time", "device").fill_nan(None).count().row(0))


def long_plant(folder: Path, seed: int, devices: int, weeks: int) -> int:
    """The same, with a row for each value, in the order of time."""
    values, path = plant(folder, seed, devices, weeks), folder / "metrics.parquet"
    wide = pl.read_parquet(path).sort("time", "device")
    metrics = wide.columns[2:]
    lists = {"metric": pl.lit(metrics), "value": pl.concat_list(metrics).cast(pl.List(float))}
    rows = wide.lazy().select("time", "device", **lists)
    rows.explode("metric", "value").filter(pl.col("value").is_not_nan()).sink_parquet(path)
    return values


def log(folder: Path, seed: int, rows: int, inputs: int = 16, shape: str = "plain") -> int:
    """A classifier on ten devices. In the last fifth, one input drifts on three of them."""
    random, place = np.random.default_rng(seed), np.arange(rows)
    table = {f"input_{number}": random.standard_normal(rows, np.float32) for number in range(inputs)}
    truth = 3 * table["input_0"] + table["input_1"] + random.logistic(size=rows) > 0
    table["input_0"] += (place > 0.8 * rows) & (place % LOG_DEVICES < 3)
    chance = 1 / (1 + np.exp(-3 * table["input_0"] - table["input_1"]))
    milliseconds = 1_700_006_400_000 + place * 3_600_000 // (LOG_DEVICES * ROWS_A_WINDOW)
    frame = pl.DataFrame(table).with_columns(
        time=pl.Series(milliseconds).cast(pl.Datetime("ms", "UTC")),
        device=_devices(place % LOG_DEVICES),
        prediction=(chance > 0.5).astype(np.int8),
        label=truth.astype(np.int8),
        proba_0=1 - chance,
        proba_1=chance,
    )
    folder.mkdir()
    frame = SHAPES[shape](frame, random)
    if shape == "CSV":
        frame.write_csv(folder / "inferences.csv")
    else:
        frame.write_parquet(folder / "inferences.parquet")
    positive = "positive_label: 1\n" if "proba_1" in frame else ""
    (folder / "project.yaml").write_text(f"window: 1h\ntimezone: Europe/Berlin\n{positive}")
    return rows


def _devices(numbers):
    return pl.lit("ipc-") + pl.Series(numbers).cast(pl.String)


def _as_a_plant_logs(frame, random):
    """Five classes as text, a late label for one row in ten, plant time, and inputs of every kind."""
    rows, classes = len(frame), pl.Series(["OK", "scratch", "dent", "crack", "blur"])
    predicted, clock = random.choice(5, rows, p=[0.8, 0.1, 0.05, 0.03, 0.02]), pl.col("time").dt.replace_time_zone(None)
    true = np.where(random.random(rows) < 0.9, predicted, random.integers(0, 5, rows))
    return frame.drop("proba_0", "proba_1").with_columns(
        pl.col("^input_1.*$").cast(pl.Float64),
        time=clock,
        prediction=classes[predicted],
        label=pl.when(pl.Series(random.random(rows) < 0.1)).then(classes[true]),
        label_time=clock + pl.duration(seconds=pl.Series(random.integers(0, 20_000, rows))),
        score=random.uniform(0.8, 1, rows),
        latency_ms=random.lognormal(1, 0.3, rows),
        input_2=classes[random.integers(0, 5, rows)],
        input_3=random.integers(0, 100, rows),
        input_4=pl.when(pl.Series(random.random(rows) < 0.95)).then("input_4"),
    )


SHAPES = {
    "plain": lambda frame, _: frame,
    "CSV": lambda frame, _: frame,
    "shuffled": lambda frame, random: frame[random.permutation(len(frame))],
    "text classes, late labels": _as_a_plant_logs,
    "500 devices, 20 rows a window": lambda frame, random: frame.with_columns(
        device=_devices(random.integers(0, 500, len(frame)))
    ),
}
