"""Planned stops, during which a device's silence and values mean nothing."""

from collections.abc import Mapping

import numpy as np

from fleetwhy_monitor.arrays import Ints, Mask
from fleetwhy_schemas.fleet import Change


class Stops:
    """They are noted ahead of other changes, because a whole batch of windows is judged against them at once."""

    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], tuple[float, float]] = {}
        """By device and planned span: when it starts, and when it really ends."""

    def note(self, change: Change) -> None:
        if change.ends_a_stop:
            # A withdrawal has the time of its stop, and so may come first.
            key, time = (change.device, change.old), change.time.timestamp()
            start, end = self._spans.get(key, (time, time))
            self._spans[key] = start, min(end, time)
        elif change.is_planned_stop and change.until:
            self._spans.setdefault((change.device, change.span), (change.time.timestamp(), change.until.timestamp()))

    def is_void(self, change: Change) -> bool:
        """Whether nothing was done to the device: this ends a stop, or plans one that was withdrawn."""
        span = self._spans.get((change.device, change.span)) if change.is_planned_stop else None
        return change.ends_a_stop or (span is not None and span[0] >= span[1])

    def during(self, times: Ints, window: int, numbers: Mapping[str, int]) -> Mask:
        """By window and device: whether a stop touches it. The windows follow each other, and any earlier ones."""
        first = int(times[0])
        self._spans = {key: span for key, span in self._spans.items() if span[1] >= first}
        stopped = np.zeros((len(times), len(numbers)), bool)
        for (device, _), (start, end) in self._spans.items():
            if device in numbers and start < end:
                stopped[max(int((start - first) // window), 0) : -int((first - end) // window), numbers[device]] = True
        return stopped
