"""What the server's process needs for a replay: python -m benchmarks.serve EXPORT"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import psutil

from benchmarks.process import FLEETWHY, run
from fleetwhy.export import read_export

LEAST_RATE, MOST_MEGABYTES = 10_000, 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    export = parser.parse_args().export
    project = ["--project", export / "project.yaml"] if (export / "project.yaml").exists() else []
    with tempfile.TemporaryDirectory() as data:
        command = [FLEETWHY, "serve", "--data", data, "--port", "0", *project]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[-1]
                start = sum(psutil.Process(server.pid).cpu_times()[:2])
                replay = run("replay", export, "--to", url)
            finally:
                server.terminate()
            _, _, usage = os.wait4(server.pid, 0)
        stored = sum(path.stat().st_size for path in Path(data).iterdir())
    # Only now, because a child's peak memory starts at that of its parent.
    windows = int(read_export(export).windows.present.sum())
    rate, megabytes = windows / (usage.ru_utime + usage.ru_stime - start), usage.ru_maxrss / 1024
    print(f"{windows:,} device-windows in {replay.seconds:.0f} s, after {start:.1f} CPU-seconds for the start")
    print(f"{rate:,.0f} a CPU-second (at least {LEAST_RATE:,})")
    print(f"{megabytes:.0f} MB of memory (at most {MOST_MEGABYTES})")
    print(f"{stored / windows:.0f} bytes of disk for each")
    raise SystemExit(rate < LEAST_RATE or megabytes > MOST_MEGABYTES)


if __name__ == "__main__":
    main()
