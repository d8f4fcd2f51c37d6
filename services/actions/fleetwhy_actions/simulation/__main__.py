"""One inquiry as JSON on stdin, and its findings on stdout. It yields the cores to the services that page."""

import os
import sys
from threading import Thread

import psutil

from fleetwhy_actions.simulation.inquiry import Inquiry


def main() -> None:
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    text = sys.stdin.buffer.readline()
    Thread(target=_end_with_parent, daemon=True).start()
    from fleetwhy_actions.simulation.remedies import simulate

    sys.stdout.buffer.write(simulate(Inquiry.model_validate_json(text)).model_dump_json().encode())


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, and a model may never answer."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
