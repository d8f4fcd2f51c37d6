"""The agent's threads: for the disk, for the network, and for commands, so that none holds up another."""

import threading
from typing import TYPE_CHECKING

from fleetwhy_edge.delivery.sender import Sender
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.keeper import Keeper

if TYPE_CHECKING:
    from fleetwhy_edge.commands.listener import Listener

_TICK = 0.25
_LAST_DELIVERY = 5
"""Seconds that closing waits for the network. What is left stays in the spool."""


class Workers:
    """Without `background`, the same work is done only by `flush` and `stop`."""

    def __init__(
        self, intake: Intake, keeper: Keeper, sender: Sender, listener: "Listener | None", background: bool
    ) -> None:
        self._intake, self._keeper, self._sender, self._listener = intake, keeper, sender, listener
        self._stopping = False
        jobs = {"fleetwhy-keeper": self._keep, "fleetwhy-sender": sender.run} if background else {}
        if background and listener:
            jobs["fleetwhy-commands"] = listener.run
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
        if self._listener:
            self._listener.poll()
        self._keeper.keep(fill=not self._threads, save=True)
        delivered = self._sender.deliver()
        self._sender.wake.set()
        self._intake.problems.tell()
        return delivered

    def stop(self) -> None:
        self._stopping = True
        self._intake.wake.set()
        if self._listener:
            self._listener.stop()
        if self._threads:
            self._threads[0].join()
            for thread in self._threads[2:]:
                thread.join(_LAST_DELIVERY)
        elif self._listener:
            self._listener.finish()
        self._keeper.keep(fill=not self._threads, last=True)
        if self._threads:
            self._sender.stop()
            self._threads[1].join(_LAST_DELIVERY)
        else:
            self._sender.finish()
