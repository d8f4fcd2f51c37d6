"""The devices as they are now: their attributes, recent changes and planned stops."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fleetwhy_monitor.arrays import Ints, widen
from fleetwhy_monitor.changelog import ChangeLog, UndoLog
from fleetwhy_monitor.stops import Stops
from fleetwhy_schemas.fleet import Change, Device

UNSET = 0


class Fleet:
    """Devices are numbered as they first report, so that a later one cannot alter an earlier result.

    Each attribute, and each other component that has changed, is a row of `codes`: devices with one code form a group.
    No two rows have a code in common, except `UNSET`.
    """

    def __init__(self) -> None:
        self._settings: dict[str, dict[str, str]] = defaultdict(dict)
        self.attributes: set[str] = set()
        self.components: list[str] = []
        self.names: list[str] = []
        self.number: dict[str, int] = {}
        self.codes: Ints = np.zeros((0, 0), np.int64)
        self.texts = [""]
        """By code."""
        self._code_of: dict[tuple[str, str], int] = {}
        self._free: list[int] = []
        self.changes, self._undo = ChangeLog(), UndoLog()
        self.stops = Stops()
        self.version = 0
        """Rises whenever the groups do."""

    def __len__(self) -> int:
        return len(self.names)

    def setting(self, device: str, component: str) -> str:
        return self._settings[device].get(component, "")

    def common(self, devices: Ints) -> set[tuple[str, str]]:
        """The components and values that some devices all have."""
        return set.intersection(*(set(self._settings[name].items()) for name in self.names_of(devices)))

    def numbers_of(self, names: Iterable[str]) -> Ints:
        """-1 for a device that has not reported yet."""
        return np.array([self.number.get(name, -1) for name in names], np.int64)

    def names_of(self, devices: Ints) -> list[str]:
        return [self.names[device] for device in devices.tolist()]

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
        if self.stops.is_void(change):
            return
        self.changes.add(change, time := change.time.timestamp())
        if not change.is_planned_stop:
            self._settings[change.device][change.component] = change.new
            if replaced := self._set(change.device, change.component, change.new):
                self._undo.add(time, *replaced)

    def codes_at(self, time: int, devices: Ints) -> Ints:
        """The groups of some sorted devices as they were at a time in the last few days."""
        self._undo.undo(codes := self.codes.take(devices, 1), devices, time)
        return codes

    def forget_values(self, held: Iterable[Ints]) -> None:
        """Free the codes that neither a device, a recent change nor `held` has. Lot numbers never come back."""
        used = set(np.unique(np.concatenate([self.codes.ravel(), self._undo.codes(), *held])).tolist())
        self._free += [code for code in self._code_of.values() if code not in used]
        self._code_of = {key: code for key, code in self._code_of.items() if code in used}

    def _set(self, device: str, component: str, value: str) -> tuple[int, int, int] | None:
        """Returns the row, the device and the code that was there."""
        if device not in self.number:
            return None
        if component not in self.components:
            self.components.append(component)
            self.codes = widen(self.codes, len(self.components), 0, UNSET)
        if value and (component, value) not in self._code_of:
            code = self._code_of[component, value] = self._free.pop() if self._free else len(self.texts)
            self.texts[code : code + 1] = [value]
        cell = self.components.index(component), self.number[device]
        before, self.codes[cell] = self.codes.item(cell), self._code_of.get((component, value), UNSET)
        self.version += 1
        return *cell, before
