"""Simulating in another process, so that a slow or crashing model holds up nothing else."""

import pickle
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Event

from fleetwhy_actions.simulation.inquiry import Findings, Inquiry
from fleetwhy_runtime import children

MOST_SECONDS = 240
"""Below the five minutes after which a service counts a turn as stuck."""
_BETWEEN_LOOKS = 0.1


def simulate_apart(inquiry: Inquiry, stopped: Event) -> Findings:
    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    with TemporaryFile() as answer:
        child = children.start(__package__, variables=one_thread, output=answer)
        reason = ""
        with suppress(BrokenPipeError), child:
            assert child.stdin
            # One JSON text of all the samples and models would hold up every other thread while it is made.
            pickle.dump(inquiry, child.stdin)
            child.stdin.flush()
            for _ in range(round(MOST_SECONDS / _BETWEEN_LOOKS)):
                if child.poll() is not None or stopped.wait(_BETWEEN_LOOKS):
                    break
            if child.poll() is None:
                reason = f"the replay did not end within {MOST_SECONDS} s"
                child.kill()
        if child.returncode and not reason:
            reason = f"the replay ended with status {child.returncode}; the service's log may say why"
        # What was found before a model crashed or hung still holds.
        answer.seek(0)
        found = [Findings.model_validate_json(line) for line in answer if line.endswith(b"\n")]
    return Findings.joined([Findings.none(reason), *found] if reason else found)
