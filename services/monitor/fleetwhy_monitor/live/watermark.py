"""The fleet's event time: up to when its windows are taken to be complete."""

import math
from collections.abc import Collection
from statistics import median_high
from typing import NamedTuple

from fleetwhy_runtime.store.frontiers import GRACE, Frontier

SKEW = 5
"""Clocks that differ by this many seconds agree."""


class Mark(NamedTuple):
    time: float
    watched_from: float = math.inf
    """From here on the shell was listening, so a span without any window is a silence and no gap in the record."""


def watermark(frontiers: Collection[Frontier], judged_until: int, now: float, awake_since: float) -> Mark | None:
    """None while there is nothing to go by. Time in which the shell was not awake counts against no device.

    A device holds the others back while it is in step with them or catching up, and not overdue. One whose clock is
    ahead of the shell's has no say, and its windows wait for their time.
    """

    def since(time: float) -> float:
        return now - max(time, awake_since)

    def reached(frontier: Frontier) -> float:
        # While a partition lags, the shell's clock waits for it, and the devices of the others are heard after `now`.
        heard_at = min(frontier.heard_at, now)
        return frontier.reached if frontier.reached <= heard_at + SKEW else heard_at

    in_step = [each for each in frontiers if each.reached >= judged_until and not each.is_ahead]
    if heard := [each for each in in_step if since(each.heard_at) < each.patience]:
        lead = median_high(map(reached, heard))
        awaited = [each for each in heard if reached(each) >= lead - each.patience or since(each.gained_at) < GRACE]
        return Mark(min(map(reached, awaited)))
    if live := [each.patience for each in frontiers if not each.is_behind and not (each.is_ahead and in_step)]:
        patience = median_high(live)
        return Mark(now - patience, awake_since) if since(awake_since) >= patience else None
    return Mark(median_high(map(reached, in_step))) if in_step else None


class Wakefulness:
    """Since when the shell has been listening. A long step of its clock is a suspend, a stall or a corrected clock."""

    def __init__(self) -> None:
        self.since = self._last = -math.inf

    def tick(self, now: float) -> None:
        if abs(now - self._last) > GRACE:
            self.since = now
        self._last = now
