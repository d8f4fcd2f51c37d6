"""Reading and preparing ten times the rows or columns: python -m benchmarks.generate_growth

The tables are synthetic, and all but the last are small enough to be kept whole. One column in ten is text.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from fleetwhy_generator.data.preparing import prepare
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request

GROWTHS = (((25_000, 20), (250_000, 20)), ((2000, 190), (2000, 1900)), ((100_000, 20), (1_000_000, 20)))
MOST_GROWTH = 11


def seconds(path: Path, rows: int, inputs: int) -> float:
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.standard_normal((rows, inputs), np.float32))
    words = pl.col(frame.columns[::10]).round().cast(pl.Int8).cast(pl.String) + " kind"
    frame = frame.with_columns(words, grade=(pl.nth(1) + pl.nth(2)).round().clip(-1, 1))
    frame.write_csv(path, float_precision=4) if path.suffix == ".csv" else frame.write_parquet(path)
    began = time.process_time()
    prepare(path, Request(target="grade"), Project())
    return time.process_time() - began


def main() -> None:
    print("| File | Rows, inputs | CPU-seconds | Growth |\n|---|---|---|---|")
    growths = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in (Path(scratch) / "data.csv", Path(scratch) / "data.parquet"):
            seconds(path, 100, 10)  # the first pays for imports
            for small, large in GROWTHS:
                before, after = seconds(path, *small), seconds(path, *large)
                growths.append(after / before)
                print(f"| {path.suffix} | {small} to {large} | {before:.2f} to {after:.2f} | {growths[-1]:.1f} |")
    raise SystemExit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main()
