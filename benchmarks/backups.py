"""Backup and restore of a server's folder, at one size and at ten times it: python -m benchmarks.backups

The synthetic fleet has a window each 15 minutes with 15 metrics, and a sample of 50 kB for every 500 windows.
"""

import argparse
import base64
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.process import run
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import FILE_NAME, add_new, open_folder

WEEK, WINDOW = 7 * 86400, 900


def fill(folder: Path, devices: int, weeks: int) -> None:
    rng = np.random.default_rng(0)
    metrics = json.dumps({f"metric_{n}": round(value, 4) for n, value in enumerate(rng.normal(size=15).tolist())})
    usual = {"id": "0" * 24, "seconds": WINDOW, "metrics": metrics, "heartbeat": True, "late": False}
    sample = {"device": "ipc-0", "id": "0" * 24, "data": base64.b64encode(rng.bytes(37_500)).decode()}
    with open_folder(folder) as database:
        for day in range(0, weeks * WEEK, 86400):
            starts = range(day, day + 86400, WINDOW)
            windows = [usual | {"start": start, "device": f"ipc-{n}"} for start in starts for n in range(devices)]
            with database.writing() as connection:
                add_new(connection, tables.windows, windows)
                add_new(connection, tables.samples, [sample | {"time": day + n} for n in range(len(windows) // 500)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=48)
    parser.add_argument("--weeks", type=int, default=16)
    options = parser.parse_args()
    print("| Devices | Database, MB | Command | Seconds | CPU-seconds | MB |\n|---|---|---|---|---|---|")
    for devices in (options.devices, 10 * options.devices):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            fill(folder / "old", devices, options.weeks)
            size = (folder / "old" / FILE_NAME).stat().st_size / 1e6
            for command, data in (("backup", "old"), ("restore", "new")):
                seconds, cpu, megabytes = run(command, folder / "copy.db", "--data", folder / data)
                print(
                    f"| {devices} | {size:,.0f} | {command} | {seconds:.1f} | {cpu:.1f} | {megabytes:.0f} |", flush=True
                )


if __name__ == "__main__":
    main()
