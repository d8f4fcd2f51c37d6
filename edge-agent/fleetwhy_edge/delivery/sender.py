"""Drains the spool, oldest first."""

import random
import threading
from time import monotonic

from pydantic_core import from_json

from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.delivery.transports import TooLarge, Transport
from fleetwhy_edge.events import Events
from fleetwhy_edge.problems import Problems

_BATCH_BYTES, _BATCH_EVENTS = 512 << 10, 1000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30


class Sender:
    def __init__(self, spool: Spool, transport: Transport, events: Events, problems: Problems) -> None:
        self._spool, self._transport, self._events, self._problems = spool, transport, events, problems
        self.wake, self._stopping = threading.Event(), threading.Event()
        self._turn = threading.Lock()
        self._most_bytes = _BATCH_BYTES
        self.sent = 0

    def run(self) -> None:
        """Until `stop`, and then once more."""
        pause = _FIRST_PAUSE
        while not self._stopping.is_set():
            self.wake.clear()
            if self.deliver():
                pause = _FIRST_PAUSE
                if not self._stopping.is_set():
                    self.wake.wait()
            else:
                self._stopping.wait(pause * random.uniform(0.5, 1))  # a fleet should not come back all at once
                pause = min(2 * pause, _LONGEST_PAUSE)
        self.finish()

    def stop(self) -> None:
        self._stopping.set()
        self.wake.set()

    def finish(self) -> None:
        self.deliver()
        self._transport.close()

    def deliver(self) -> bool:
        """Whether nothing is left to send. Never raises."""
        with self._turn:
            try:
                self._drain()
            except Exception as error:
                self._problems.note("delivery", "cannot deliver, so events wait in the spool", error)
                return False
            return True

    def _drain(self) -> None:
        began, backlog_end = monotonic(), self._spool.newest()
        while batch := self._spool.oldest(self._most_bytes, _BATCH_EVENTS):
            self._send(batch)
            self._report_gap()
            # Behind a long backlog, new windows would come too late to be judged, and the device would look dead.
            if monotonic() - began > self._events.seconds:
                self._send(self._spool.oldest(self._most_bytes, _BATCH_EVENTS, after=backlog_end))

    def _send(self, batch: dict[int, bytes]) -> None:
        if not batch:
            return
        # A server can refuse an event by itself only in a batch that is JSON.
        if damaged := [key for key, body in batch.items() if not _is_json(body)]:
            self._settle(damaged, dict.fromkeys(range(len(damaged)), "it is damaged"))
            return
        try:
            refused = self._transport.send(list(batch.values()))
        except TooLarge:
            if len(batch) > 1:
                self._most_bytes = sum(map(len, batch.values())) // 2
                return
            refused = {0: "it is too large for the receiver"}
        self._settle(list(batch), refused)

    def _settle(self, keys: list[int], refused: dict[int, str]) -> None:
        self._spool.settle({key: refused.get(place) for place, key in enumerate(keys)})
        self.sent += len(keys) - len(refused)
        for reason in refused.values():
            self._problems.note("refused", f"an event was refused, and is set aside in the spool: {reason[:300]}")

    def _report_gap(self) -> None:
        """Only once the link works, so that a long outage makes one gap."""
        with self._spool.lock:
            if gap := self._spool.state.get("gap"):
                self._spool.state["gap"] = None
                self._spool.put([self._events.gap(*gap)])


def _is_json(body: bytes) -> bool:
    try:
        from_json(body, cache_strings=False)
    except ValueError:
        return False
    return True
