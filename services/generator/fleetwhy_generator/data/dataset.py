"""The rows to learn from, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] | None = None
    """Of a column of text. Its cells are places among these, and NaN for any other text."""


@dataclass(frozen=True)
class Dataset:
    """In order of time, if there is one."""

    columns: tuple[Column, ...]
    inputs: Array
    """float32 by row and column, with NaN for a missing value."""
    target: Array
    """Places among `classes`, or amounts."""
    classes: tuple[str, ...]
    labels: Array
    """What a model answers for each class."""
    lines: Array
    times: Array | None = None

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def is_text(self) -> Array:
        return np.array([column.categories is not None for column in self.columns])

    @cached_property
    def lots(self) -> Array:
        """A random number from 0 to 1 for each row. The rows below any bound are a sample with every class in it."""
        return stratified_lots(self.target if self.classes else np.zeros(len(self), np.int64))

    def sample(self, rows: Array, most: int) -> Array:
        """A larger sample holds every smaller one."""
        return rows if len(rows) <= most else np.sort(rows[np.argpartition(self.lots[rows], most)[:most]])


def stratified_lots(strata: Array) -> Array:
    shuffled = np.random.default_rng(0).permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    lots = np.empty(len(strata))
    lots[order] = (np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)) / np.repeat(sizes, sizes)
    return lots
