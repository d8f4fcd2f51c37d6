"""The command line. It imports the rest only once there is work to do, so that `--help` answers at once."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fleetwhy_schemas.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        from fleetwhy import commands

        getattr(commands, options.pop("command"))(**options)
    except InputError as error:
        message = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in str(error))
        print(f"fleetwhy: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fleetwhy: interrupted", file=sys.stderr)
        return 1
    return 0


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"fleetwhy {version('fleetwhy')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fleetwhy",
        description="Explains what went wrong with the ML models on a fleet: where, why, what to do, and at what cost.",
        epilog="New here? Run: fleetwhy demo",
    )
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    folder = "a folder with a metrics or inferences table (.csv or .parquet); devices, changes and cases are optional"
    analyze = command("analyze", "explain an export and print a summary")
    analyze.add_argument("folder", type=Path, metavar="FOLDER", help=folder)
    analyze.add_argument("--json", type=Path, metavar="FILE", help="write the full report")
    analyze.add_argument("--html", type=Path, metavar="FILE", help="write the report as one page that opens offline")
    analyze.add_argument("--metrics", type=Path, metavar="FILE.csv", help="write the windows as a wide table")

    init = command("init", "draft project.yaml from an export")
    init.add_argument("folder", type=Path, metavar="FOLDER", help=folder)

    demo = command("demo", "run a small simulated fleet with real faults, and explain them")
    demo.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="keep the export and the reports here (default: a new temporary folder)",
    )
    return parser
