"""Plant time: where a window falls in the local day and week."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask, grouped, mean

HOUR = 3600
DAY = 24 * HOUR
_FINEST_SLOT = 600
_FEWEST_WINDOWS_TO_LEARN_FROM = 12
_FEWEST_WINDOWS_A_STRETCH = 32
_EPOCH_WEEKDAY = 3


class Clock:
    """Cuts local time into slots, numbered from a Monday, so that 06:00 is one slot on both sides of a clock change."""

    def __init__(self, timezone: str, window: int) -> None:
        self.zone = ZoneInfo(timezone)
        self.window = window
        self.slots_a_day = max(DAY // max(window, _FINEST_SLOT), 1)
        self.lesson = max(DAY // window, _FEWEST_WINDOWS_TO_LEARN_FROM)
        """How many windows are learnt from at once: a day, unless the windows are very long."""
        self.has_blocks = window < _FINEST_SLOT
        """Whether a day has too many windows to keep. They are then studied a stretch of whole blocks at a time."""
        self.stretch = -(-_FEWEST_WINDOWS_A_STRETCH * window // _FINEST_SLOT) * _FINEST_SLOT
        """In seconds."""

    def windows(self, seconds: float) -> int:
        return max(round(seconds / self.window), 1)

    def slots(self, times: Ints) -> Ints:
        """Of rising times."""
        first, last = (int(times[0]), int(times[-1])) if len(times) else (0, 0)
        offsets: int | list[int] = self._offset(first)
        # No zone changes its offset and changes it back within a week.
        if last - first > 7 * DAY or self._offset(last) != offsets:
            offsets = [self._offset(time) for time in times.tolist()]
        local: Ints = times + offsets + _EPOCH_WEEKDAY * DAY
        return local * self.slots_a_day // DAY

    def blocks(self, times: Ints) -> Ints:
        """Like slots, but they go on rising through a clock change."""
        return times // _FINEST_SLOT

    def time_of(self, slot: int) -> int:
        local = slot * DAY // self.slots_a_day - _EPOCH_WEEKDAY * DAY
        return local - self._offset(local - self._offset(local))

    def is_weekend(self, slots: Ints) -> Mask:
        """From Saturday to Monday morning: when a plant is likely to differ from the days before."""
        days = slots % (7 * self.slots_a_day) / self.slots_a_day
        return (days >= 5) | (days < 1 / 3)

    def label(self, slot: int) -> str:
        minutes = slot % self.slots_a_day * 24 * 60 // self.slots_a_day
        return f"{minutes // 60:02}:{minutes % 60:02}"

    def _offset(self, time: int) -> int:
        offset = datetime.fromtimestamp(time, self.zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0


def by_slot(slots: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The distinct slots, and the mean of the windows in each."""
    if len(set(slots.tolist())) == len(slots):
        return slots, values
    order = np.argsort(slots, kind="stable")
    distinct, firsts = np.unique(slots[order], return_index=True)
    return distinct, mean(grouped(values[order], firsts))
