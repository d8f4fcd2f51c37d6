"""The latest windows, with what the monitor made of them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, accumulate, filled, gaps, widen
from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.batch import Windows

LOOKBACK = 128
"""The most windows that any decision about an incident reads."""


class Trail:
    """A buffer without gaps, addressed by window number: window 0 is the first that the monitor saw."""

    def __init__(self, clock: Clock, watchlist: Watchlist, origin: int) -> None:
        self.clock, self.origin, self._watchlist = clock, origin, watchlist
        self.kept = max(LOOKBACK, clock.windows(2 * HOUR))
        self.first, self.end = -self.kept, 0
        room = -(-clock.stretch // clock.window) if clock.has_blocks else clock.lesson
        rows, metrics = self.kept + room, len(watchlist)
        self.values: Floats = gaps(rows, 0, metrics)
        self.samples: Floats = gaps(rows, 0, len(watchlist.sample_columns))
        self.expected: Floats = gaps(rows, 0, metrics)
        self.offsets: Floats = gaps(rows, 0, metrics)
        """The part of `expected` that is due to the product in hand."""
        self.shifts: Floats = gaps(rows, 0, metrics)
        """Value minus expected, in spreads, with lone spikes cut down. NaN where there is nothing to judge."""
        self.sick: Mask = np.zeros((rows, 0, metrics), bool)
        """Not to be learnt as normal."""
        self.paged: Mask = np.zeros((rows, 0), bool)
        """Part of an incident that has ended."""
        self.quiet: Ints = np.zeros((rows, 0), np.int8)
        """The code of the reason not to page, or 0."""
        self.reported: Floats = gaps(rows, 0)
        """1 or 0, and NaN where a silence says nothing about the device's rota."""
        self.label_delay: Floats = gaps(rows, 0)
        self._running = np.zeros((rows + 1, 2, 0, metrics), np.float32)

    def rows(self, start: int, end: int) -> slice:
        return slice(max(start - self.first, 0), max(end - self.first, 0))

    def time(self, window: int) -> int:
        """When a window starts."""
        return self.origin + window * self.clock.window

    def window_at(self, time: float) -> int:
        """The first window that starts at or after a time."""
        return -int((self.origin - time) // self.clock.window)

    def window_of(self, time: float) -> int:
        """The window that a time falls in."""
        return int((time - self.origin) // self.clock.window)

    def stretch_end(self, window: int, latest: int) -> int:
        """Of the stretch that a window is in, or `latest` if that is sooner. Long windows have no stretches."""
        clock = self.clock
        end = self.window_at((self.time(window) // clock.stretch + 1) * clock.stretch)
        return min(end, latest) if clock.has_blocks else latest

    def stretches(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        while start < end:
            yield start, (start := self.stretch_end(start, end))

    def times(self, start: int, end: int) -> Ints:
        return self.origin + np.arange(start, end) * self.clock.window

    def slots(self, start: int, end: int) -> Ints:
        return self.clock.slots(self.times(start, end))

    def samples_of(self, rows: slice) -> Floats:
        """By sampled metric. Those that one column counts share it in `samples`."""
        return self.samples[rows][..., self._watchlist.column_of]

    def totals(self, start: int, end: int, devices: Ints | slice = ALL) -> Floats:
        """The sum and the count of the shifts in a span, each by device and metric."""
        rows = self.rows(start, end)
        totals: Floats = self._running[rows.stop][:, devices] - self._running[rows.start][:, devices]
        return totals

    def store(self, windows: Windows, numbers: Mapping[str, int], start: int, end: int) -> None:
        """Put the windows of a span in their places. A device without a number has not reported yet."""
        self.reported[self.rows(start, end)] = 0
        known = [at for at, name in enumerate(windows.devices) if name in numbers]
        rows = (windows.times - self.origin) // self.clock.window - self.first
        cells = np.ix_(rows, np.array([numbers[windows.devices[at]] for at in known], np.int64))
        values = windows.values[:, known]
        self.values[cells] = _columns(values, windows.columns, [metric.name for metric in self._watchlist.metrics])
        self.samples[cells] = _columns(values, windows.columns, self._watchlist.sample_columns)
        self.reported[cells] = windows.present[:, known]
        if windows.label_delay is not None:
            self.label_delay[cells] = windows.label_delay[:, known]

    def add(self, shifts: Floats) -> None:
        start, self.end = self.end, self.end + len(shifts)
        self.shifts[self.rows(start, self.end)] = shifts
        self._add_up(start, ALL)

    def erase(self, devices: Ints, start: int, end: int) -> None:
        """Drop the shifts of an incident that is over, so that the next is not measured against them."""
        self.shifts[self.rows(start, end), devices] = np.nan
        self._add_up(start, devices)

    def _add_up(self, start: int, devices: Ints | slice) -> None:
        rows = self.rows(start, self.end)
        shifts = self.shifts[rows, devices]
        running = self._running[rows.start : rows.stop + 1, :, devices]
        running[1:, 0], running[1:, 1] = filled(shifts), ~np.isnan(shifts)
        accumulate(running)
        self._running[rows.start : rows.stop + 1, :, devices] = running

    def grow(self, devices: int) -> None:
        for name, blank in _BUFFERS.items():
            setattr(self, name, widen(getattr(self, name), devices, 1, blank))
        self._running = widen(self._running, devices, 2, 0)

    def roll(self, to: int) -> None:
        """Make room for a stretch or a lesson from `to` on. Those that are skipped stay empty."""
        kept = self.rows(to - self.kept, self.end)
        for name, blank in _BUFFERS.items():
            buffer = getattr(self, name)
            count = len(buffer[kept])
            _move_up(buffer, kept)
            buffer[count:] = blank
        self._running -= self._running[kept.stop].copy()
        _move_up(self._running, kept)
        self._running[count:] = 0
        self.first, self.end = to - self.kept, to


def _move_up(buffer: NDArray[Any], rows: slice) -> None:
    """Piece by piece, because numpy makes a copy of spans that overlap."""
    for first in range(rows.start, rows.stop, rows.start) if rows.start else ():
        piece = buffer[first : min(first + rows.start, rows.stop)]
        buffer[first - rows.start :][: len(piece)] = piece


def _columns(values: Floats, have: tuple[str, ...], wanted: list[str]) -> Floats:
    """A column that a batch lacks is undefined."""
    index = {name: at for at, name in enumerate(have)}
    if all(name in index for name in wanted):
        return values[..., [index[name] for name in wanted]]
    return widen(values, len(have) + 1, 2)[..., [index.get(name, -1) for name in wanted]]


_BUFFERS = dict.fromkeys(["values", "samples", "expected", "offsets", "shifts", "reported", "label_delay"], np.nan)
_BUFFERS |= dict.fromkeys(["sick", "paged", "quiet"], 0)
