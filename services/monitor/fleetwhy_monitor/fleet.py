"""The devices as they are now: their attributes, recent changes and planned stops."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from fleetwhy_monitor.arrays import Ints, Mask, widen
from fleetwhy_monitor.clock import DAY
from fleetwhy_schemas.fleet import Change, Device

UNSET = -1
_CHANGES_KEPT = 4 * DAY


class Fleet:
    """Devices are numbered as they first report, so that a later one cannot alter an earlier result.

    Each attribute, and each other component that has changed, is a row of `codes`: devices with one code form a group.
    """

    def __init__(self) -> None:
        self._settings: dict[str, dict[str, str]] = defaultdict(dict)
        self.attributes: set[str] = set()
        self.components: list[str] = []
        self.names: list[str] = []
        self.number: dict[str, int] = {}
        self.codes: Ints = np.zeros((0, 0), np.int64)
        self.texts: list[str] = []
        self._code_of: dict[str, int] = {}
        self.changes: deque[Change] = deque()
        self._undo: deque[tuple[float, int, int, int]] = deque()
        """For each recent change of a code: the time, row and device, and the code before."""
        self._stops: dict[tuple[str, str], tuple[float, float]] = {}
        """By device and planned span: when it starts, and when it really ends."""
        self.version = 0
        """Rises whenever the groups do."""

    def __len__(self) -> int:
        return len(self.names)

    def setting(self, device: str, component: str) -> str:
        return self._settings[device].get(component, "")

    def register(self, device: Device) -> None:
        """Attributes are those at the start, so they never replace a value that the device already has."""
        self.attributes.update(device.attributes)
        for name, value in sorted(device.attributes.items()):
            self._set(device.device, name, self._settings[device.device].setdefault(name, value))

    def admit(self, names: Iterable[str]) -> None:
        new = sorted(names)
        self.codes = widen(self.codes, len(self) + len(new), 1, UNSET)
        for name in new:
            self.number[name] = len(self.names)
            self.names.append(name)
            for component, value in sorted(self._settings[name].items()):
                self._set(name, component, value)
        self.version += 1

    def apply(self, change: Change) -> None:
        if change.ends_a_stop or self._is_withdrawn(change):  # nothing was done to the device
            return
        while self.changes and (change.time - self.changes[0].time).total_seconds() > _CHANGES_KEPT:
            self.changes.popleft()
        self.changes.append(change)
        time = change.time.timestamp()
        while self._undo and time - self._undo[0][0] > _CHANGES_KEPT:
            self._undo.popleft()
        if not change.is_planned_stop:
            self._settings[change.device][change.component] = change.new
            if replaced := self._set(change.device, change.component, change.new):
                self._undo.append((time, *replaced))

    def codes_at(self, time: int) -> Ints:
        """The groups as they were at a time in the last few days."""
        codes = self.codes.copy()
        for _, row, device, code in takewhile(lambda undo: undo[0] >= time, reversed(self._undo)):
            codes[row, device] = code
        return codes

    def plan(self, change: Change) -> None:
        """Stops are noted ahead of `apply`, because a whole batch of windows is judged against them at once."""
        if change.ends_a_stop:
            if stop := self._stops.get(key := (change.device, change.old)):
                self._stops[key] = stop[0], min(stop[1], change.time.timestamp())
        elif change.is_planned_stop and change.until:
            self._stops.setdefault((change.device, change.span), (change.time.timestamp(), change.until.timestamp()))

    def stopped(self, times: Ints, window: int) -> Mask:
        """By window and device: whether a planned stop touches it."""
        self._stops = {key: stop for key, stop in self._stops.items() if stop[1] >= times[0]}
        stopped = np.zeros((len(times), len(self)), bool)
        for (device, _), (start, end) in self._stops.items():
            if device in self.number and start < min(end, times[-1] + window):
                stopped[(times + window > start) & (times < end), self.number[device]] = True
        return stopped

    def _is_withdrawn(self, change: Change) -> bool:
        stop = self._stops.get((change.device, change.span)) if change.is_planned_stop else None
        return stop is not None and stop[0] >= stop[1]

    def _set(self, device: str, component: str, value: str) -> tuple[int, int, int] | None:
        """Returns the row, the device and the code that was there."""
        if device not in self.number:
            return None
        if component not in self.components:
            self.components.append(component)
            self.codes = widen(self.codes, len(self.components), 0, UNSET)
        if value not in self._code_of:
            self._code_of[value] = len(self.texts)
            self.texts.append(value)
        cell = self.components.index(component), self.number[device]
        before, self.codes[cell] = int(self.codes[cell]), self._code_of[value] if value else UNSET
        self.version += 1
        return *cell, before
