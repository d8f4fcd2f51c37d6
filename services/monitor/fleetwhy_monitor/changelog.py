"""The changes of the last few days."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.clock import DAY
from fleetwhy_schemas.fleet import Change

_KEPT = 4 * DAY


class Entry(NamedTuple):
    number: int
    time: float
    change: Change


class ChangeLog:
    """Filed by device and by new value, so that looking up an incident's changes does not read the whole fleet's."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._by_device: dict[str, list[Entry]] = {}
        self._by_value: dict[tuple[str, str], deque[Entry]] = {}

    def add(self, change: Change, time: float) -> None:
        entry = Entry(self._entries[-1].number + 1 if self._entries else 0, time, change)
        self._entries.append(entry)
        self._by_device.setdefault(change.device, []).append(entry)
        self._by_value.setdefault((change.component, change.new), deque()).append(entry)
        while time - self._entries[0].time > _KEPT:
            self._drop(self._entries.popleft().change)

    def on(self, devices: Iterable[str], since: float = float("-inf")) -> list[Entry]:
        """In the order in which they were made."""
        return sorted(entry for name in devices for entry in self._by_device.get(name, ()) if entry.time >= since)

    def given(self, component: str, value: str, since: float) -> set[str]:
        """The devices on which a component was changed to a value."""
        return {entry.change.device for entry in self._by_value[component, value] if entry.time >= since}

    def _drop(self, oldest: Change) -> None:
        key = oldest.component, oldest.new
        del self._by_device[oldest.device][0], self._by_value[key][0]
        if not self._by_value[key]:
            del self._by_value[key]


class UndoLog:
    """The codes that they replaced, as an array: a large fleet has thousands of changes in the span of one incident."""

    def __init__(self) -> None:
        self._entries = np.zeros((4, 0), np.int64)
        """The time, the row, the device and the code. There is room for more after `_count`."""
        self._count = self._latest = 0

    def add(self, time: float, row: int, device: int, code: int) -> None:
        self._latest = max(self._latest, int(time))  # One that arrives late must not upset the order.
        if self._count == self._entries.shape[1]:
            kept = self._since(self._latest - _KEPT)
            self._entries, self._count = np.pad(kept, [(0, 0), (0, kept.shape[1] + 1)]), kept.shape[1]
        self._entries[:, self._count] = self._latest, row, device, code
        self._count += 1

    def undo(self, codes: Ints, devices: Ints, since: int) -> None:
        """Put back the codes of some sorted devices. Of several values for one cell, numpy assigns the last."""
        _, rows, changed, before = self._since(since)[:, ::-1]
        if len(rows) and len(devices):
            places = devices.searchsorted(changed)
            among = (devices.take(places, mode="clip") == changed).nonzero()[0]
            codes[rows[among], places[among]] = before[among]

    def codes(self) -> Ints:
        return self._entries[3, : self._count]

    def _since(self, time: int) -> Ints:
        return self._entries[:, self._entries[0, : self._count].searchsorted(time) : self._count]
