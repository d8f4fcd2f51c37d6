"""`fleetwhy analyze` on large synthetic exports, beside River and NannyML: python -m benchmarks.analyze

Ours is the whole command, from start-up to the written report. The peers get their data ready in memory, and only a
part of it, since their rate does not depend on the length.
"""

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks import peers
from benchmarks.exports import LOG_DEVICES, ROWS_A_WINDOW, SHAPES, log, plant
from benchmarks.process import ONE_THREAD, Cost, run

MOST_MEGABYTES, MOST_GROWTH = 2000, 11


def measure(folder: Path, write: Callable[..., int], *arguments: object) -> tuple[int, Cost]:
    """The export is written by another process, because a child's peak memory starts at that of its parent."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        size = pool.submit(write, folder, *arguments).result()
    return size, run("analyze", folder, "--json", folder / "report.json", variables=ONE_THREAD)


def beside(unit: str, size: int, cost: Cost, rates: dict[str, float], least: float) -> bool:
    """The target is set against the first of the rates."""
    ours = size / cost.cpu_seconds
    print(f"{size:,} {unit}: {cost.cpu_seconds:.1f} CPU-seconds, {ours:,.0f} a CPU-second, {cost.megabytes:.0f} MB")
    for peer, rate in rates.items():
        print(f"  {peer}: {rate:,.0f} a CPU-second; fleetwhy is {ours / rate:.1f} times as fast", flush=True)
    return ours >= least * next(iter(rates.values())) and cost.megabytes <= MOST_MEGABYTES


def windows(scratch: Path, seed: int) -> bool:
    """Our time grows with the incidents and River's does not. So: as many as 48 devices have, and ten times that."""
    met = []
    for faults in (12, 120):
        size, cost = measure(folder := scratch / f"fleet {faults}", plant, seed, 480, 16, 0, faults)
        rates = peers.ask("river", ("river", "polars"), folder / "metrics.parquet", 24)
        met.append(beside(f"values, {faults} faults a week", size, cost, rates, least=2))
    return all(met)


def inferences(scratch: Path, seed: int) -> bool:
    size, cost = measure(scratch / "log", log, seed, 10_000_000)
    arguments = scratch / "log/inferences.parquet", 1_000_000, ROWS_A_WINDOW, LOG_DEVICES
    return beside("inferences", size, cost, peers.ask("nannyml", ("nannyml", "statsmodels"), *arguments), least=5)


def shapes(scratch: Path, seed: int) -> bool:
    """Other logs than that of the target, with 2 million rows."""
    peaks = []
    for shape in SHAPES:
        rows, cost = measure(scratch / shape, log, seed, 2_000_000, 16, shape)
        print(f"{rows:,} inferences, {shape}: {cost.cpu_seconds:.1f} CPU-seconds, {cost.megabytes:.0f} MB", flush=True)
        peaks.append(cost.megabytes)
    return max(peaks) <= MOST_MEGABYTES


def growth(scratch: Path, seed: int) -> bool:
    pairs = {
        "48 and 480 devices": (plant, (48, 8), (480, 8)),
        "8 and 80 weeks": (plant, (48, 8), (48, 80)),
        "1 and 10 million inferences": (log, (1_000_000,), (10_000_000,)),
        "16 and 160 inputs": (log, (1_000_000, 16), (1_000_000, 160)),
        "1,000 and 10,000 cases": (plant, (48, 8, 1000), (48, 8, 10_000)),
    }
    ratios = []
    for name, (write, *sizes) in pairs.items():
        small, large = (measure(scratch / f"{name} {each}", write, seed, *each)[1].cpu_seconds for each in sizes)
        ratios.append(large / small)
        print(f"{name}: {small:.1f} and {large:.1f} CPU-seconds, {ratios[-1]:.1f} times", flush=True)
    return max(ratios) <= MOST_GROWTH


def main() -> None:
    parts = {each.__name__: each for each in (windows, inferences, shapes, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=906, help="906 gives 16 metrics")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = [part(Path(scratch), options.seed) for name, part in parts.items() if options.only in (None, name)]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
