"""The running totals of one open window, which stay small however much is added."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fleetwhy_edge.summaries import Moments
from fleetwhy_edge.summaries.groups import Floats
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.summary import MOST_CATEGORIES, MOST_CLASSES, OTHER_CLASSES, InferenceSummary, LabelSummary

_MOST_HELD = 2048


class ByClass(dict[str, list[float]]):
    """A few sums for each class."""

    def add(self, name: str, *sums: float) -> None:
        if (held := self.get(name)) is None:
            if len(self) >= _MOST_HELD and name != OTHER_CLASSES:
                return self.add(OTHER_CLASSES, *sums)
            self[name] = list(sums)
        else:
            for place, value in enumerate(sums):
                held[place] += value
        return None

    def columns(self, most: int, *names: str) -> dict[str, Any]:
        """The classes with the largest sums under their own names, and the rest as one."""
        kept = self
        if len(self) > most:
            kept = ByClass()
            for rank, name in enumerate(sorted(self, key=lambda name: (-sum(self[name]), name))):
                kept.add(name if rank < most - 1 else OTHER_CLASSES, *self[name])
        return {"names": tuple(kept)} | dict(zip(names, zip(*kept.values(), strict=True), strict=False))


@dataclass
class Inferences:
    """Of the rows that have the same inputs."""

    names: tuple[str, ...] = ()
    count: int = 0
    errors: int = 0
    latency: Counter[int] = field(default_factory=Counter)
    classes: ByClass = field(default_factory=ByClass)
    has_probabilities: bool = True
    amounts: list[float] = field(default_factory=lambda: [0, 0.0])
    """How many there were, and their sum."""
    input_rows: int = 0
    numbers: Floats | None = None
    """By figure of `Moments`, and by each of `names`."""
    categories: dict[str, Counter[str]] = field(default_factory=dict)
    missing: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    """By input, and under the empty name, for any."""

    def add_numbers(self, figures: Floats) -> None:
        merged = figures if self.numbers is None else Moments(*self.numbers).merge(Moments(*figures)).figures
        self.numbers = np.array(merged)

    def add_categories(self, name: str, counts: Iterable[tuple[str, int]]) -> None:
        held = self.categories.setdefault(name, Counter())
        held.update(dict(counts))
        if len(held) > _MOST_HELD:
            self.categories[name] = Counter(dict(held.most_common(_MOST_HELD // 2)))

    def add_inputs(self, other: "Inferences") -> None:
        self.input_rows += other.input_rows
        self.missing.update(other.missing)
        if other.numbers is not None:
            self.add_numbers(other.numbers)
        for name, counts in other.categories.items():
            self.add_categories(name, counts.items())

    def summary(self, most: int = MOST_CLASSES) -> InferenceSummary:
        """With at most that many classes and categories. With 0, it leaves out the inputs as well."""
        fields: dict[str, Any] = {"count": self.count, "errors": self.errors}
        if self.latency:
            fields["latency"] = {"buckets": tuple(self.latency), "calls": tuple(self.latency.values())}
        if self.classes:
            sums = ("predicted", "scored", "confidence", "probability")[: 3 + self.has_probabilities]
            fields["classes"] = self.classes.columns(max(most, 2), *sums)
        if self.amounts[0]:
            fields["amounts"] = {"count": self.amounts[0], "mean": self.amounts[1] / self.amounts[0]}
        return InferenceSummary.model_validate(fields | self._inputs(min(most, MOST_CATEGORIES)) if most else fields)

    def _inputs(self, most: int) -> dict[str, Any]:
        fields: dict[str, Any] = {"categories": {}}
        if self.numbers is not None:
            count = self.numbers[0].astype(np.int64)
            figures = np.where(count > 0, self.numbers[1:], 0).tolist()
            fields["numbers"] = dict(zip(("mean", "squares", "lowest", "highest"), figures, strict=True))
            fields["numbers"].update(names=self.names, count=count.tolist(), missing=(self.input_rows - count).tolist())
        for name, held in self.categories.items():
            counts = dict(sorted(held.items(), key=lambda each: (-each[1], each[0]))[:most])
            others = self.input_rows - self.missing[name] - sum(counts.values())
            fields["categories"][name] = {"counts": counts, "others": others, "missing": self.missing[name]}
        if self.outside:
            fields["outside"] = {"rows": self.outside[""], "inputs": {n: c for n, c in self.outside.items() if n}}
        return fields


@dataclass
class Labels:
    """Of the labels for the inferences of one window."""

    count: int = 0
    delay: float = 0
    classes: ByClass = field(default_factory=ByClass)
    absolute_error: float = 0
    squared_error: float = 0
    signed_error: float = 0

    def add_class(self, answer: str, truth: str, delay: float, times: int = 1) -> None:
        hits = times * (answer == truth)
        self.classes.add(answer, times, hits, hits)
        if not hits:
            self.classes.add(truth, 0, times, 0)
        self._count(delay, times)

    def add_error(self, error: float, delay: float, times: int = 1) -> None:
        self.absolute_error += times * abs(error)
        self.squared_error += times * error * error
        self.signed_error += times * error
        self._count(delay, times)

    def _count(self, delay: float, times: int) -> None:
        self.count += times
        self.delay += times * max(delay, 0)

    def summary(self, start: int) -> LabelSummary:
        fields: dict[str, Any] = {"start": utc(start), "count": self.count, "delay": self.delay}
        if self.classes:
            fields["classes"] = self.classes.columns(MOST_CLASSES, "predicted", "actual", "hits")
        else:
            fields |= {name: getattr(self, name) for name in ("absolute_error", "squared_error", "signed_error")}
        return LabelSummary.model_validate(fields)
