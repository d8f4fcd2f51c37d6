"""The latest windows, with what the monitor made of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetwhy_monitor import tally
from fleetwhy_monitor.arrays import ALL, Floats, Ints, Mask, accumulate, gaps, widen
from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.watchlist import Watchlist
from fleetwhy_schemas.batch import Windows

LOOKBACK = 128
"""The most windows that any decision about an incident reads."""
_HUGE = 1e28
"""No value counts as more. A failed sensor may report the largest float32, which leaves no room to compute."""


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
        self._offsets: Floats | None = None
        self.sick: Mask = np.zeros((rows, 0, metrics), bool)
        """Not to be learnt as normal."""
        self.paged: Mask = np.zeros((rows, 0), bool)
        """Part of an incident that has ended."""
        self.quiet: Ints = np.zeros((rows, 0), np.int8)
        """The code of the reason not to page, or 0."""
        self.reported: Floats = gaps(rows, 0)
        """1 or 0, and NaN where a silence says nothing about the device's rota."""
        self.label_delay: Floats = gaps(rows, 0)
        self.spread: Floats = gaps(0, metrics)
        """By device and metric: the one that the latest windows were judged with."""
        self._running = np.zeros((rows + 1, 0, metrics), np.int32)
        """The tally of the shifts before each row."""

    @property
    def offsets(self) -> Floats:
        """The part of `expected` that is due to the product in hand. It takes no memory until a product has one."""
        return np.broadcast_to(np.float32(0), self.values.shape) if self._offsets is None else self._offsets

    def set_offsets(self, rows: slice, offsets: Floats) -> None:
        if self._offsets is None:
            self._offsets = np.zeros_like(self.values)
        self._offsets[rows] = offsets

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

    def shifts(
        self, start: int, end: int, devices: Ints | slice = ALL, metrics: Ints | slice = ALL
    ) -> tuple[Floats, Floats]:
        """The shifts, and whether there is one, as 1 or 0. Where there is nothing to judge, both are 0.

        A shift is the value minus what was expected, in spreads, with lone spikes cut down.
        """
        rows = self.rows(start, end)
        running = self._running[rows.start : rows.stop + 1]
        running = (running[:, devices] if isinstance(devices, slice) else running.take(devices, 1))[..., metrics]
        return tally.unpacked(running[1:] - running[:-1])

    def gaps(self, start: int, end: int, devices: Ints) -> Floats:
        """The values minus what was expected, by window, device and metric."""
        rows = self.rows(start, end)
        return self.values[rows].take(devices, 1) - self.expected[rows].take(devices, 1)

    def totals(self, start: int | Ints, end: int, devices: Ints) -> tuple[Floats, Floats]:
        """The sum and the count of the shifts in at most `LOOKBACK` windows, each by device and metric.

        The start may be by device.
        """
        upto = self._running[max(end - self.first, 0)].take(devices, 0)
        if isinstance(start, int):
            return tally.unpacked(upto - self._running[max(start - self.first, 0)].take(devices, 0))
        return tally.unpacked(upto - self._running[np.maximum(start - self.first, 0), devices])

    def mean(self, start: int, end: int, devices: Ints) -> Floats:
        """By metric, over the same and all these devices. 0 without a shift."""
        sums, counts = self.totals(start, end, devices)
        mean: Floats = sums.sum(0) / np.maximum(counts.sum(0), 1)
        return mean

    def store(self, windows: Windows, numbers: Ints, start: int, end: int) -> None:
        """Put the windows of a span in their places. `numbers` are of their devices; -1 if one has not reported yet."""
        self.reported[self.rows(start, end)] = 0
        known = (numbers >= 0).nonzero()[0]
        cells = ((windows.times - self.origin) // self.clock.window - self.first)[:, None], numbers[known]
        values = windows.values.take(known, 1).clip(-_HUGE, _HUGE)
        self.values[cells] = _columns(values, windows.columns, self._watchlist.names)
        self.samples[cells] = _columns(values, windows.columns, self._watchlist.sample_columns)
        self.reported[cells] = windows.present.take(known, 1)
        if windows.label_delay is not None:
            self.label_delay[cells] = windows.label_delay.take(known, 1)

    def add(self, shifts: Floats) -> None:
        running = self._running[self.end - self.first :][: len(shifts) + 1]
        running[1:] = tally.packed(shifts)
        accumulate(running)
        self.end += len(shifts)

    def erase(self, devices: Ints, start: int, end: int) -> None:
        """Drop the shifts of an incident that is over, so that the next is not measured against them."""
        rows, running = self.rows(start, end), self._running[: self.end - self.first + 1]
        running[rows.stop + 1 :, devices] += running[rows.start, devices] - running[rows.stop, devices]
        running[rows.start : rows.stop + 1, devices] = running[rows.start, devices]

    def grow(self, devices: int) -> None:
        for name, blank in self._buffers():
            setattr(self, name, widen(getattr(self, name), devices, 1, blank))
        self._running = widen(self._running, devices, 1, 0)

    def roll(self, to: int) -> None:
        """Make room for a stretch or a lesson from `to` on. Those that are skipped stay empty."""
        kept = self.rows(to - self.kept, self.end)
        for name, blank in self._buffers():
            buffer = getattr(self, name)
            count = len(buffer[kept])
            _move_up(buffer, kept)
            buffer[count:] = blank
        latest = self._running[kept.stop if count else 0].copy()
        _move_up(self._running, kept)
        self._running[count : self.kept + 1] = latest
        self.first, self.end = to - self.kept, to

    def _buffers(self) -> list[tuple[str, float]]:
        return [(name, blank) for name, blank in _BUFFERS.items() if getattr(self, name) is not None]


def _move_up(buffer: NDArray[Any], rows: slice) -> None:
    """Piece by piece, because numpy makes a copy of spans that overlap."""
    for first in range(rows.start, rows.stop, rows.start) if rows.start else ():
        piece = buffer[first : min(first + rows.start, rows.stop)]
        buffer[first - rows.start :][: len(piece)] = piece


def _columns(values: Floats, have: tuple[str, ...], wanted: list[str]) -> Floats:
    """A column that a batch lacks is undefined."""
    if have[: len(wanted)] == tuple(wanted):
        return values[..., : len(wanted)]
    index = {name: at for at, name in enumerate(have)}
    found = values.take([index.get(name, 0) for name in wanted], 2) if have else gaps(*values.shape[:2], len(wanted))
    found[..., [name not in index for name in wanted]] = np.nan
    return found


_BUFFERS = dict.fromkeys(["values", "samples", "expected", "reported", "label_delay"], np.nan)
_BUFFERS |= dict.fromkeys(["sick", "paged", "quiet", "_offsets"], 0)
