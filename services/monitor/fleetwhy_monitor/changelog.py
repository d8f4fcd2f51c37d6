"""The changes of the last few days."""

from collections import deque
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from fleetwhy_monitor.clock import DAY
from fleetwhy_schemas.fleet import Change

_KEPT = 4 * DAY


class Entry(NamedTuple):
    number: int
    time: float
    change: Change
    replaced: tuple[int, int] | None
    """The row of the fleet's codes that it set, and the code that was there."""


class ChangeLog:
    """Filed by device and by new value, so that looking up an incident's changes does not read the whole fleet's."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._by_device: dict[str, list[Entry]] = {}
        self._by_value: dict[tuple[str, str], deque[Entry]] = {}

    def add(self, change: Change, time: float, replaced: tuple[int, int] | None) -> None:
        entry = Entry(self._entries[-1].number + 1 if self._entries else 0, time, change, replaced)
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
        latest = takewhile(lambda entry: entry.time >= since, reversed(self._by_value[component, value]))
        return {entry.change.device for entry in latest}

    def _drop(self, oldest: Change) -> None:
        key = oldest.component, oldest.new
        del self._by_device[oldest.device][0], self._by_value[key][0]
        if not self._by_value[key]:
            del self._by_value[key]
