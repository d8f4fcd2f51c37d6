"""Simulating in another process, so that a model which hangs, swells or crashes holds up nothing else."""

import pickle
from contextlib import suppress
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic
from typing import BinaryIO

from fleetwhy_actions.simulation.inquiry import Findings, Inquiry
from fleetwhy_actions.simulation.watch import RUNNING
from fleetwhy_runtime import children

MOST_SECONDS = 240
"""Below the five minutes after which a service counts a turn as stuck."""
CALL_SECONDS = 20
"""For opening a model, and for each call. They are seconds of CPU, so that a busy machine bars no model."""
MOST_MEGABYTES = 1500
_TIMES_ITS_FILE = 5
"""The models' own memory comes on top."""
_BETWEEN_LOOKS = 0.1
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def simulate_apart(inquiry: Inquiry, stopped: Event) -> Findings:
    """When a model is to blame for a failure, it starts again without that one."""
    deadline, barred = monotonic() + MOST_SECONDS, dict(inquiry.barred)
    while True:
        run = _Run(inquiry.model_copy(update={"barred": barred}), stopped, deadline)
        fault = run.to_its_end()
        if not (fault and run.model):
            break
        barred[run.model] = f"it {fault}"
    # What was found before a failure still holds.
    failure = [Findings.none(f"the replay {fault}")] if fault else []
    return Findings.joined([*failure, *run.found, Findings(barred=barred)])


class _Run:
    def __init__(self, inquiry: Inquiry, stopped: Event, deadline: float) -> None:
        self._inquiry, self._stopped, self._deadline = inquiry, stopped, deadline
        files = (inquiry.running, inquiry.previous, inquiry.retrained, *inquiry.others)
        self._megabytes = MOST_MEGABYTES + _TIMES_ITS_FILE * sum(len(each.content) for each in files if each) // 10**6
        self.found: list[Findings] = []
        self.model = ""
        """The hash of the one that is running."""
        self._unread = b""

    def to_its_end(self) -> str:
        """What went wrong, if anything."""
        with TemporaryDirectory(prefix="fleetwhy-") as folder:
            path, fault = Path(folder, "findings"), ""
            with path.open("wb") as output, path.open("rb") as lines:
                child = children.start(__package__, variables=_ONE_THREAD, output=output)
                with suppress(BrokenPipeError), child:
                    assert child.stdin
                    # One JSON text of all the samples and models would hold up every other thread while it is made.
                    pickle.dump(self._inquiry, child.stdin)
                    child.stdin.flush()
                    fault = self._watch(child, lines)
                    child.kill()
                if not fault:
                    self._read(lines)
        if child.returncode and not fault:
            return f"ended with status {child.returncode}; the service's log may say why"
        return fault

    def _watch(self, child: "Popen[bytes]", lines: BinaryIO) -> str:
        heard_at = 0.0
        for spent, megabytes in children.watch(child, _BETWEEN_LOOKS):
            heard_at = spent if self._read(lines) else heard_at
            if self.model and spent - heard_at > CALL_SECONDS:
                return f"gave no answer in {CALL_SECONDS} s"
            if megabytes > self._megabytes:
                return f"took more than {self._megabytes:,} MB of memory"
            if self._stopped.is_set() or monotonic() > self._deadline:
                self._read(lines)
                self.model = ""
                return f"did not end within {MOST_SECONDS} s"
        return ""

    def _read(self, lines: BinaryIO) -> bool:
        *whole, self._unread = (self._unread + lines.read()).split(b"\n")
        for line in whole:
            if line.startswith(RUNNING):
                self.model = line.removeprefix(RUNNING).decode()
            else:
                self.found.append(Findings.model_validate_json(line))
        return bool(whole)
