"""Time and memory of whole commands: python -m benchmarks.commands [EXPORT ...]"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.process import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Command | Seconds | CPU-seconds | MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        commands = {"--help": lambda _: ["--help"], "demo": lambda n: ["demo", "--out", f"{scratch}/{n}"]}
        for export in options.exports:
            commands[f"analyze {export}"] = lambda _, export=export: ["analyze", export, "--json", f"{scratch}/r.json"]
        for name, arguments in commands.items():
            costs = [run(*arguments(number)) for number in range(options.runs)]
            seconds, cpu, megabytes = map(statistics.median, zip(*costs, strict=True))
            print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
