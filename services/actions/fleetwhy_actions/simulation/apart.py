"""Simulating in another process, so that a slow or crashing model holds up nothing else."""

import os
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Event

from fleetwhy_actions.simulation.inquiry import Findings, Inquiry

MOST_SECONDS = 240
"""Below the five minutes after which a service counts a turn as stuck."""
_BETWEEN_LOOKS = 0.1


def simulate_apart(inquiry: Inquiry, stopped: Event) -> Findings:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FLEETWHY_")}
    environment |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    # -P keeps the working folder's files from passing for modules.
    command = [sys.executable, "-P", "-m", __package__]
    with (
        TemporaryFile() as answer,
        # In a session of its own, Ctrl-C on the server's terminal does not look like a failure of the simulation.
        subprocess.Popen(command, 0, None, subprocess.PIPE, answer, env=environment, start_new_session=True) as child,
    ):
        assert child.stdin
        rest = memoryview(inquiry.model_dump_json().encode() + b"\n")
        with suppress(BrokenPipeError):
            while rest:
                rest = rest[child.stdin.write(rest) :]
        for _ in range(round(MOST_SECONDS / _BETWEEN_LOOKS)):
            if child.poll() is not None or stopped.wait(_BETWEEN_LOOKS):
                break
        if child.poll() is None:
            child.kill()
            return Findings.none(f"the replay did not end within {MOST_SECONDS} s")
        if child.returncode:
            return Findings.none(f"the replay ended with status {child.returncode}; the service's log may say why")
        answer.seek(0)
        return Findings.model_validate_json(answer.read())
