"""When and where a pattern occurs."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_monitor.arrays import Ints, Mask


@dataclass(frozen=True)
class Schedule:
    """Days and slots are numbered as `Clock` does."""

    devices: Ints
    channel: int
    """Which of the watched metrics."""
    sign: float
    start: int
    """The slot of the day."""
    length: int
    days: tuple[int, ...]
    """The recent days on which it occurred."""
    weekdays: tuple[int, ...] = ()
    size: float = 0.0

    def is_same(self, other: "Schedule") -> bool:
        is_same_time = (self.start, self.length, self.days) == (other.start, other.length, other.days)
        return is_same_time and np.array_equal(self.devices, other.devices)

    def covers(self, slots: Ints, slots_a_day: int, margin: int = 0) -> Mask:
        days, offsets = np.divmod(slots - self.start + margin, slots_a_day)
        is_due = np.array([day in self.weekdays for day in range(7)])
        covered: Mask = (offsets < self.length + 2 * margin) & is_due[days % 7]
        return covered
