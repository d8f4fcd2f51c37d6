"""One pickled inquiry on stdin, and a line of findings for each remedy on stdout. It yields the cores to services."""

import os
import pickle
import sys
from threading import Thread

import psutil


def main() -> None:
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    inquiry = pickle.load(sys.stdin.buffer)
    Thread(target=_end_with_parent, daemon=True).start()
    from fleetwhy_actions.simulation.remedies import one_by_one

    for findings in one_by_one(inquiry):
        sys.stdout.buffer.write(findings.model_dump_json().encode() + b"\n")
        sys.stdout.buffer.flush()


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, and a model may never answer."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
