"""`fleetwhy analyze` on 65 million rows of metrics in the long layout: python -m benchmarks.long_table"""

import tempfile
from pathlib import Path

from benchmarks.analyze import MOST_MEGABYTES, measure
from benchmarks.exports import long_plant


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows, cost = measure(Path(scratch), long_plant, 906, 480, 12)
    print(f"{rows:,} rows: {cost.cpu_seconds:.1f} CPU-seconds, {cost.megabytes:.0f} MB (target: {MOST_MEGABYTES})")
    raise SystemExit(cost.megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    main()
