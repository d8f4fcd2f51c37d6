"""`fleetwhy analyze` on large synthetic exports, beside River and NannyML: python -m benchmarks.analyze

Ours is the whole command, from start-up to the written report. The peers get their data ready in memory, and only a
part of it, since their rate does not depend on the length.
"""

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import peers
from benchmarks.process import ONE_THREAD, Cost, run

MOST_MEGABYTES, MOST_GROWTH = 2000, 11
LOG_DEVICES, ROWS_A_WINDOW = 10, 1000


def plant(folder: Path, seed: int, devices: int = 48, weeks: int = 16, cases: int = 0) -> int:
    """Gives the number of values. `cases` repeats the plant's tickets before its first day, up to that many."""
    import polars as pl

    from tests.simulator import simulate

    simulate(folder, seed, devices=devices, weeks=weeks, window_minutes=15)
    if cases:
        own = pl.read_csv(folder / "cases.csv", infer_schema=False)
        earlier = (pl.col("start", "end").str.replace(r"20\d\d", "2019"), pl.format("old-{}", pl.int_range(cases)))
        old = own.sample(cases, with_replacement=True, seed=seed).with_columns(earlier[0], case=earlier[1])
        pl.concat([old, own]).write_csv(folder / "cases.csv")
    return sum(pl.read_parquet(folder / "metrics.parquet").drop("time", "device").fill_nan(None).count().row(0))


def log(folder: Path, seed: int, rows: int, inputs: int = 16) -> int:
    """A classifier on ten devices. In the last fifth, one input drifts on three of them."""
    import numpy as np
    import polars as pl

    random, place = np.random.default_rng(seed), np.arange(rows)
    table = {f"input_{number}": random.standard_normal(rows, np.float32) for number in range(inputs)}
    truth = 3 * table["input_0"] + table["input_1"] + random.logistic(size=rows) > 0
    table["input_0"] += (place > 0.8 * rows) & (place % LOG_DEVICES < 3)
    chance = 1 / (1 + np.exp(-3 * table["input_0"] - table["input_1"]))
    milliseconds = 1_700_006_400_000 + place * 3_600_000 // (LOG_DEVICES * ROWS_A_WINDOW)
    folder.mkdir()
    pl.DataFrame(table).with_columns(
        time=pl.Series(milliseconds).cast(pl.Datetime("ms", "UTC")),
        device=pl.lit("ipc-") + pl.Series(place % LOG_DEVICES).cast(pl.String),
        prediction=(chance > 0.5).astype(np.int8),
        label=truth.astype(np.int8),
        proba_0=1 - chance,
        proba_1=chance,
    ).write_parquet(folder / "inferences.parquet")
    (folder / "project.yaml").write_text("window: 1h\npositive_label: 1\n")
    return rows


def measure(folder: Path, write: Callable[..., int], *arguments: int) -> tuple[int, Cost]:
    """The export is written by another process, because a child's peak memory starts at that of its parent."""
    with ProcessPoolExecutor(1) as pool:
        size = pool.submit(write, folder, *arguments).result()
    return size, run("analyze", folder, "--json", folder / "report.json", variables=ONE_THREAD)


def beside(unit: str, size: int, cost: Cost, rates: dict[str, float], least: float) -> bool:
    """The target is set against the first peer."""
    ours = size / cost.cpu_seconds
    print(f"{size:,} {unit}: {cost.cpu_seconds:.1f} CPU-seconds, {ours:,.0f} a CPU-second, {cost.megabytes:.0f} MB")
    for peer, rate in rates.items():
        print(f"  {peer}: {rate:,.0f} a CPU-second; fleetwhy is {ours / rate:.1f} times as fast", flush=True)
    return ours >= least * next(iter(rates.values())) and cost.megabytes <= MOST_MEGABYTES


def windows(scratch: Path, seed: int) -> bool:
    size, cost = measure(scratch / "fleet", plant, seed, 480)
    rates = peers.ask("river", ("river", "polars"), scratch / "fleet/metrics.parquet", 24)
    return beside("values", size, cost, rates, least=2)


def inferences(scratch: Path, seed: int) -> bool:
    size, cost = measure(scratch / "log", log, seed, 10_000_000)
    rates = peers.ask(
        "nannyml", ("nannyml", "statsmodels"), scratch / "log/inferences.parquet", 1_000_000, 10 * ROWS_A_WINDOW
    )
    return beside("inferences", size, cost, rates, least=5)


def growth(scratch: Path, seed: int) -> bool:
    pairs = {
        "48 and 480 devices": (plant, (48, 8), (480, 8)),
        "8 and 80 weeks": (plant, (48, 8), (48, 80)),
        "16 and 160 inputs": (log, (500_000, 16), (500_000, 160)),
        "1,000 and 10,000 cases": (plant, (48, 8, 1000), (48, 8, 10_000)),
    }
    ratios = []
    for name, (write, *sizes) in pairs.items():
        small, large = (measure(scratch / f"{name} {each}", write, seed, *each)[1].cpu_seconds for each in sizes)
        ratios.append(large / small)
        print(f"{name}: {small:.1f} and {large:.1f} CPU-seconds, {ratios[-1]:.1f} times", flush=True)
    return max(ratios) <= MOST_GROWTH


def main() -> None:
    parts = {each.__name__: each for each in (windows, inferences, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=906, help="906 gives 16 metrics")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = [part(Path(scratch), options.seed) for name, part in parts.items() if options.only in (None, name)]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
