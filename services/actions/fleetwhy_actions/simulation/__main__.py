"""One pickled inquiry on stdin, and a line of findings for each remedy on stdout. It yields the cores to services."""

import pickle
import sys

from fleetwhy_actions.simulation.watch import WATCH
from fleetwhy_runtime import children


def main() -> None:
    children.yield_cores(19)
    inquiry = pickle.load(sys.stdin.buffer)
    children.end_with_parent()  # a model may never answer
    from fleetwhy_actions.simulation.remedies import one_by_one

    WATCH.say, WATCH.barred = _say, inquiry.barred
    for findings in one_by_one(inquiry):
        _say(findings.model_dump_json().encode())


def _say(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
