"""The windows that the normal is to learn from. Short ones leave the trail before the day is over, as blocks."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fleetwhy_monitor.arrays import (
    ALL,
    Floats,
    Ints,
    Mask,
    filled,
    grouped,
    in_parts,
    mean,
    median,
    ratio,
    replaced,
    widen,
    within,
)
from fleetwhy_monitor.clock import HOUR
from fleetwhy_monitor.trail import Trail
from fleetwhy_monitor.watchlist import Band, Watchlist

FEWEST = 2
"""The values that it takes to fit a normal."""
_FIRST_VALUES = 1 << 22
"""How many of the first day's values stay whole. A small fleet needs all of them to show its noise."""
_OVERLAP = 4 * HOUR
"""This much of the last lesson stays, because a pattern is only seen some hours after it has occurred."""


class Blocks(NamedTuple):
    """By block, device and metric. A block is one window, or the mean of the short ones in a slot of the day."""

    slots: Ints
    values: Floats
    """Net of the product in hand."""
    samples: Floats
    """Of one window, by sampled metric."""
    sick: Mask
    farthest: Floats | float = 0
    """How far above or below the mean the window is that was farthest from the normal."""
    scatter: Floats | None = None
    """By device and metric: the root mean square of the windows around their blocks' means. None for whole windows."""


class _Stretch(NamedTuple):
    """Like `Blocks`, but the samples are by their column."""

    end: int
    slots: Ints
    values: Floats
    samples: Floats
    sick: Mask
    farthest: Ints
    """The upper half of each float's bits. Two digits are enough, but float16 would overflow."""


class Lesson:
    def __init__(self, trail: Trail, watchlist: Watchlist) -> None:
        self._trail, self._watchlist = trail, watchlist
        self._stretches: list[_Stretch] = []
        self._first: deque[tuple[int, Blocks]] = deque()
        self._squares = np.zeros((2, 0, len(watchlist)))
        """Their sum and their number."""

    def grow(self, devices: int) -> None:
        self._squares = widen(self._squares, devices, 1, 0)
        for at, (end, slots, *arrays) in enumerate(self._stretches):
            wider = (widen(array, devices, 1, np.nan if array.dtype.kind == "f" else 0) for array in arrays)
            self._stretches[at] = _Stretch(end, slots, *wider)

    def fold(self, start: int, end: int, weights: Floats, reach: Floats) -> None:
        """Keep a stretch as blocks. No window counts as further than `reach` from the middle of its block.

        `weights` are by sampled metric.
        """
        trail, size = self._trail, (end - start) * len(self._watchlist)
        if end <= trail.clock.lesson and size * len(reach) <= _FIRST_VALUES:
            whole = self.read(start, end, self._watchlist.whole)
            self._first.append((end, whole._replace(samples=whole.samples[:0])))
            while sum(whole.values.size for _, whole in self._first) > _FIRST_VALUES:
                self._first.popleft()
        firsts = np.unique(trail.clock.blocks(trail.times(start, end)), return_index=True)[1]
        parts = [self._fold(start, end, firsts, part, weights, reach[part]) for part in in_parts(len(reach), size)]
        middle, sick, farthest = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
        samples = trail.samples[trail.rows(start, end)]
        usual = mean(grouped(replaced(samples, samples <= 0), firsts))
        farthest = (farthest.view(np.int32) >> 16).astype(np.int16)
        self._stretches.append(_Stretch(end, trail.slots(start, end)[firsts], middle, usual, sick, farthest))

    def _fold(
        self, start: int, end: int, firsts: Ints, devices: slice, sampled: Floats, reach: Floats
    ) -> tuple[Floats, Mask, Floats]:
        trail, cells = self._trail, (self._trail.rows(start, end), devices)
        values = grouped(trail.values[cells] - trail.offsets[cells], firsts)
        # A block is sick if it has no healthy window. Otherwise it goes by those alone.
        skipped = grouped(self._sick(start, end, ALL, devices), firsts, False)
        sick = skipped.any(0) & (skipped | np.isnan(values)).all(0)
        values[skipped & ~sick] = np.nan
        weights = (~np.isnan(values)).astype(np.float32)
        weights[..., self._watchlist.sampled] *= grouped(sampled[:, devices], firsts, 0)

        middle = median(values)
        pulls = within(filled(values - middle) * weights, reach)
        middle += ratio((pulls * weights).sum(0), (weights * weights).sum(0), 0)
        # On the first day a series may never be well, and must still get a spread.
        weights *= ~sick | (end <= trail.clock.lesson)
        errors = filled(values - middle) * weights
        squares = np.square(within(errors, reach), dtype=np.float64)
        self._squares[:, devices] += squares.sum((0, 1)), (weights > 0).sum((0, 1))
        lowest, highest = errors.min(0), errors.max(0)
        lean = filled(middle - (trail.expected[cells][firsts] - trail.offsets[cells][firsts]))
        return middle, np.asarray(sick), np.where(lean + highest > -(lean + lowest), highest, lowest)

    def read(self, start: int, end: int, band: Band, devices: Ints | slice = ALL) -> Blocks:
        """Whole windows as long as the trail has them. Otherwise `end` is where the latest stretch ended."""
        trail, rows = self._trail, self._trail.rows(start, end)
        cells, columns = (ALL, devices, band.metrics), self._watchlist.column_of[band.sampled]
        if start >= trail.first or not self._stretches:
            values = trail.values[rows][cells] - trail.offsets[rows][cells]
            samples, sick = trail.samples[rows, devices][..., columns], self._sick(start, end, band.metrics, devices)
            blocks = Blocks(trail.slots(max(start, trail.first), end), values, samples, sick)
        else:
            stretches = [each for each in self._stretches if each.end > start]
            squares, count = self._squares[cells]
            blocks = Blocks(
                np.concatenate([each.slots for each in stretches]),
                np.concatenate([each.values[cells] for each in stretches]),
                np.concatenate([each.samples[:, devices][..., columns] for each in stretches]),
                np.concatenate([each.sick[cells] for each in stretches]),
                (np.concatenate([each.farthest[cells] for each in stretches], dtype=np.int32) << 16).view(np.float32),
                np.sqrt(squares / np.maximum(count, 1)).astype(np.float32),
            )
        if end > trail.clock.lesson:
            return blocks
        return blocks._replace(sick=blocks.sick & ((~blocks.sick & ~np.isnan(blocks.values)).sum(0) >= FEWEST))

    def first_day(self, now: int) -> Iterator[tuple[Ints, Floats, Mask]]:
        """The slots, values and sickness of its windows that are still whole, a stretch at a time."""
        trail, devices = self._trail, self._squares.shape[1]
        for end, whole in self._first:
            if end <= trail.first:
                yield whole.slots, widen(whole.values, devices, 1), widen(whole.sick, devices, 1, 0)
        for start, end in trail.stretches(max(trail.first, 0), now):
            whole = self.read(start, end, self._watchlist.whole)
            yield whole.slots, whole.values, whole.sick

    def close(self, now: int) -> None:
        self._first.clear()
        self._stretches = [each for each in self._stretches if each.end > now - self._trail.clock.windows(_OVERLAP)]
        self._squares[:] = 0

    def _sick(self, start: int, end: int, metrics: slice, devices: Ints | slice) -> Mask:
        trail = self._trail
        sick = trail.sick[trail.rows(start, end), devices, metrics].copy()
        if end <= trail.clock.lesson:  # a fault may be just starting
            sick |= self._watchlist.harm(trail.shifts(start, end, devices, metrics)[0], metrics) >= 3
        return sick
