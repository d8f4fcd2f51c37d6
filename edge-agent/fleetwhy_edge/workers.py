"""The agent's two threads: one for the disk, and one for the network, so that neither holds up the other."""

import threading

from fleetwhy_edge.delivery.sender import Sender
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.keeper import Keeper

_TICK = 0.25
_LAST_DELIVERY = 5
"""Seconds that closing waits for the network. What is left stays in the spool."""


class Workers:
    """Without `background`, the same work is done only by `flush` and `stop`."""

    def __init__(self, intake: Intake, keeper: Keeper, sender: Sender, background: bool) -> None:
        self._intake, self._keeper, self._sender = intake, keeper, sender
        self._stopping = False
        jobs = {"fleetwhy-keeper": self._keep, "fleetwhy-sender": sender.run} if background else {}
        self._threads = [threading.Thread(target=job, name=name, daemon=True) for name, job in jobs.items()]
        for thread in self._threads:
            thread.start()

    def _keep(self) -> None:
        while not self._stopping:
            self._intake.wake.clear()
            if self._keeper.keep():
                self._sender.wake.set()
            self._intake.problems.tell()
            self._intake.wake.wait(_TICK)

    def flush(self) -> bool:
        self._keeper.keep(fill=not self._threads, save=True)
        delivered = self._sender.deliver()
        self._sender.wake.set()
        self._intake.problems.tell()
        return delivered

    def stop(self) -> None:
        self._stopping = True
        self._intake.wake.set()
        if self._threads:
            self._threads[0].join()
        self._keeper.keep(fill=not self._threads, last=True)
        if self._threads:
            self._sender.stop()
            self._threads[1].join(_LAST_DELIVERY)
        else:
            self._sender.finish()
