"""How fast one sender may post events, so that a program gone wild cannot take the server or its disk from the rest."""

import math
from time import monotonic

from prometheus_client import Counter

from fleetwhy_runtime.tokens import Holder

AGENT_RATE, WRITER_RATE = 1 << 20, 32 << 20
"""Bytes a second. An agent sends about 50, and a server stores far fewer than a writer may send."""
BURST = 60
"""Seconds' worth that may come at once. That is more than an agent pauses after a refusal, so it loses no time."""
_LEAST_BYTES = 16 << 10
"""What a request counts as, however short it is."""


class Allowances:
    """One for each token, and one for all who need none. Call it from the event loop only."""

    def __init__(self) -> None:
        self._paid_at: dict[Holder | None, float] = {}
        self.refusals = Counter("fleetwhy_throttled_requests", "Batches of events beyond a rate", registry=None)

    def wait(self, holder: Holder | None) -> int:
        """The seconds until it may send again."""
        now = monotonic()
        return max(math.ceil(self._paid_at.get(holder, now) - now), 0)

    def spend(self, holder: Holder | None, size: int) -> None:
        rate = AGENT_RATE if holder and holder.device else WRITER_RATE
        start = max(self._paid_at.get(holder, -math.inf), monotonic() - BURST)
        self._paid_at[holder] = start + max(size, _LEAST_BYTES) / rate
