"""Predictions that wait for their labels."""

from __future__ import annotations

from array import array
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import compress

Prediction = tuple[float, str | float]
"""Its time, and its class or amount."""


@dataclass
class Awaited:
    """In columns, oldest first. A row whose id is empty waits for nothing."""

    ids: list[str] = field(default_factory=list)
    times: array[float] = field(default_factory=lambda: array("d"))
    answers: list[str | float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> Awaited:
        return Awaited(self.ids[part], self.times[part], self.answers[part])

    def extend(self, later: Awaited) -> None:
        self.ids += later.ids
        self.times += later.times
        self.answers += later.answers

    def clear(self) -> None:
        del self.ids[:], self.times[:], self.answers[:]

    def take(self, wanted: Container[str]) -> dict[str, Prediction]:
        """The latest prediction of each of these ids. All their rows lose the id."""
        found = {}
        for row in sorted((row for row, key in enumerate(self.ids) if key in wanted), key=self.times.__getitem__):
            found[self.ids[row]], self.ids[row] = (self.times[row], self.answers[row]), ""
        return found

    def with_ids(self) -> Awaited:
        if all(ids := self.ids):
            return self
        return Awaited([*filter(None, ids)], array("d", compress(self.times, ids)), [*compress(self.answers, ids)])
