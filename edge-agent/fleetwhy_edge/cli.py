"""`fleetwhy-edge`: the agent for a program in any language, which writes JSON lines to it."""

import argparse
import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from fleetwhy_schemas.errors import InputError

if TYPE_CHECKING:
    from fleetwhy_edge.agent import Agent

LONGEST_LINE = 1 << 20
_MOST_COMPLAINTS = 20
_EXAMPLES = """Each line of standard input is one JSON object:
  {"prediction": "OK", "score": 0.97, "latency_ms": 4.1, "inputs": {"lux": 910}, "id": "part-17"}
  {"failed": true}
  {"label": "NOK", "id": "part-17"}
  {"metrics": {"cycle_seconds": 3.2}}
  {"change": "firmware", "new": "2.1"}
  {"planned_stop": "2026-11-02T06:00:00+01:00"}

A token is read from FLEETWHY_TOKEN."""


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from fleetwhy_edge.agent import Agent

    regression, settings = options.pop("regression", False), options.pop("kafka", None)
    attributes = dict(each.partition("=")[::2] for each in options.pop("attribute", ()))
    token = os.environ.get("FLEETWHY_TOKEN")
    try:
        agent = Agent(attributes=attributes, token=token, kafka=_settings(settings), strict=True, **options)
    except InputError as error:
        print(f"fleetwhy-edge: {error}", file=sys.stderr)
        return 2
    with agent:
        skipped = _pipe(agent, sys.stdin.buffer, regression)
    if skipped:
        print(f"fleetwhy-edge: lines skipped: {skipped:,}", file=sys.stderr)
    return 2 if skipped else 0


def _settings(path: Path | None) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes())) if path else None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot read a JSON object from {str(path)!r}: {error}") from None


def _pipe(agent: "Agent", stream: BinaryIO, regression: bool) -> int:
    """A bad line never ends the command, since that would break the writer's pipe."""
    skipped = 0
    try:
        for number, line in enumerate(_lines(stream), 1):
            try:
                if line is None:
                    raise ValueError(f"it is longer than {LONGEST_LINE:,} bytes")
                if line.strip():
                    _apply(agent, _fields(line, regression))
            except Exception as error:
                skipped += 1
                if skipped <= _MOST_COMPLAINTS:
                    print(f"fleetwhy-edge: skipped line {number}: {ascii(str(error))[1:-1][:300]}", file=sys.stderr)
    except KeyboardInterrupt:
        pass
    return skipped


def _lines(stream: BinaryIO) -> Iterator[bytes | None]:
    """None for one that is too long."""
    while line := stream.readline(LONGEST_LINE):
        whole = line
        while len(line) == LONGEST_LINE and not line.endswith(b"\n"):
            whole, line = b"", stream.readline(LONGEST_LINE)
        yield whole or None


def _fields(line: bytes, regression: bool) -> dict[str, Any]:
    """Named and typed as the agent's arguments."""
    if not isinstance(fields := json.loads(line), dict):
        raise ValueError("a line is one JSON object")
    for name in ("inputs", "probabilities", "metrics"):
        if not isinstance(fields.get(name), dict | None):
            raise ValueError(f"{name} needs a JSON object, with a name for each value")
    if "id" in fields:
        fields["ids"] = fields.pop("id")
    if "prediction" in fields:
        fields["prediction"] = _prediction(fields["prediction"], regression)
    if "time" in fields:
        fields["time"] = _time(fields["time"])
    return fields


def _apply(agent: "Agent", fields: dict[str, Any]) -> None:
    if "label" in fields:
        agent.label(**fields)
    elif "change" in fields:
        agent.change(fields.pop("change"), **fields)
    elif "planned_stop" in fields:
        agent.planned_stop(_time(fields.pop("planned_stop")), **fields)
    elif fields.keys() == {"metrics"}:
        for name, value in fields["metrics"].items():
            agent.record(name, value)
    elif fields.keys() & {"prediction", "probabilities", "failed"}:
        agent.observe(**fields)
    else:
        raise ValueError("it needs prediction, probabilities, failed, label, change, planned_stop, or only metrics")


def _prediction(value: Any, regression: bool) -> Any:
    """Many writers of JSON do not tell 3 from 3.0, so the type cannot say what is a class."""
    if isinstance(value, list):
        return [_prediction(each, regression) for each in value]
    if isinstance(value, float) and not regression and value % 1 > 0:
        raise ValueError(f"the prediction {value} is no class; for a model that predicts amounts, pass --regression")
    convert: Callable[[Any], Any] = float if regression else int if isinstance(value, float) else lambda same: same
    return None if value is None else convert(value)


def _time(value: str | float) -> datetime | float:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fleetwhy-edge",
        description="Summarises the inferences that a program reports, and sends the summaries to fleetwhy.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("--device", required=True, help="this device's id")
    add("--url", help="http://, https:// or kafka:// (default: http://127.0.0.1:8700)")
    add("--spool", metavar="FILE", help="where events wait until they are acknowledged (default: spool.db)")
    add("--spool-days", type=float, metavar="N", help="how many days of windows it holds (default: 30)")
    add("--spool-mb", type=float, metavar="N", help="how many megabytes of events it holds (default: 2000)")
    add("--window", metavar="LENGTH", help="such as 30s or 15m (default: 1m)")
    add("--attribute", action="append", metavar="NAME=VALUE", help="such as line=3 or model=v7; may be repeated")
    add("--fewest-rows", type=int, metavar="N", help="behind each summary of inputs that leaves (default: 5)")
    add("--regression", action="store_true", help="predictions are amounts, not classes")
    add("--ca-file", metavar="FILE", help="certificates to trust")
    add("--kafka", type=Path, metavar="FILE.json", help="settings of kafka-python's producer, such as credentials")
    add("--metrics-port", type=int, metavar="PORT", help="serve Prometheus metrics")
    add("--metrics-host", metavar="ADDRESS", help="where to serve them (default: 127.0.0.1)")
    return parser
