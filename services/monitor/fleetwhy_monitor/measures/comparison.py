"""Compares a batch of summaries with what was learnt of their devices, and learns from those of the reference."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Groups, Moments, Tally
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.parts import Entries, joined, totals
from fleetwhy_monitor.measures.performance import class_mix
from fleetwhy_monitor.measures.ranges import Ranges
from fleetwhy_monitor.measures.reference import References
from fleetwhy_monitor.measures.standalone import Parts
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import MOST_CATEGORIES

_MOST_LEARNT_CATEGORIES = 2048
_PREDICTIONS = ""
"""Predicted classes are learnt like an input of categories, under a name that no input can have."""


class Categories(NamedTuple):
    counts: dict[str, float]
    rows: float
    missing: float


@dataclass
class Learnt:
    """One device's reference so far."""

    first: int
    last: int
    """The starts of its first and its latest window."""
    rows: float = 0
    names: tuple[str, ...] = ()
    numbers: Floats = field(default_factory=lambda: np.zeros((7, 0)))
    """For each of `names`: the five figures of `Moments`, the rows, and those in which it was missing."""
    categories: dict[str, Categories] = field(default_factory=dict)


class Comparison:
    """Groups are sorted by device and time. Each device's first one has no parts, and carries its `learnt`."""

    def __init__(
        self, project: Project, seconds: int, learnt: Sequence[Learnt], device: Ints, start: Ints, parts: Parts
    ) -> None:
        self._project, self._learnt, self._parts, self._size = project, learnt, parts, len(device)
        self._carried = np.diff(device, prepend=-1) > 0
        self._earlier = list(zip(np.flatnonzero(self._carried).tolist(), learnt, strict=True))
        rows = totals(self._size, [(g, part.count) for g, part in parts] + [(g, e.rows) for g, e in self._earlier])
        repeated = (start <= np.array([each.last for each in learnt])[device]) & ~self._carried
        until = project.reference.until.timestamp() if project.reference else None
        self._references = References(device, start, rows.astype(np.int64), seconds, until, self._carried, repeated)
        self._learning = np.unique(device[self._references.member & ~self._carried]).tolist()
        self._rows, self._start = rows, start
        inputs = np.zeros(self._size, np.int64)
        counts = [len(part.numbers.names if part.numbers else ()) + len(part.categories) for _, part in parts]
        np.maximum.at(inputs, [group for group, _ in parts], counts)
        self.inputs = InputMeasures(self._references, inputs)

    def run(self) -> dict[str, Floats]:
        ranges = Ranges(self._project, self._size, self._parts, self.inputs)
        self._compare_numbers(ranges)
        metrics = self._compare_categories()
        rows, last = self._by_device(self._rows), np.zeros(len(self._learnt), np.int64)
        np.maximum.at(last, self._references.device, self._start * self._references.member)
        for device in self._learning:
            self._learnt[device].rows, self._learnt[device].last = float(rows[device]), int(last[device])
        return metrics | self.inputs.metrics() | ranges.metrics()

    def _by_device(self, values: Floats) -> Floats:
        """The sum over each device's reference, this batch included."""
        return np.bincount(self._references.device, values * self._references.member).astype(np.float64)

    def _numbers(self) -> tuple[list[str], Floats]:
        """The figures of `Learnt.numbers`, by name and group."""
        sent = [(group, part.numbers) for group, part in self._parts if part.numbers]
        names = [(group, each.names) for group, each in sent] + [(group, each.names) for group, each in self._earlier]
        entries = Entries(self._size, names)
        count, mean, squares, lowest, highest, missing = (
            joined(getattr(each, figure) for _, each in sent)
            for figure in ("count", "mean", "squares", "lowest", "highest", "missing")
        )
        lowest[count == 0] = highest[count == 0] = np.nan
        new = np.array([count, mean, squares, lowest, highest, count + missing, missing])
        figures = np.concatenate([new, *(each.numbers for each in self._learnt)], axis=1)
        cells = Groups(entries.code * self._size + entries.group, len(entries.names) * self._size)
        if cells.rows.max(initial=0) > 1:
            pooled = np.array([*Moments(*figures[:5]).pooled(cells).figures, *map(cells.total, figures[5:])])
        else:
            pooled = np.zeros((7, cells.size))
            pooled[3:5] = np.nan
            pooled[:, cells.index] = figures
        return entries.names, pooled.reshape(7, -1, self._size)

    def _compare_numbers(self, ranges: Ranges) -> None:
        names, figures = self._numbers()
        after = np.zeros((len(self._learnt), 7, len(names)))
        devices = Groups(self._references.device, len(self._learnt))
        for column, name in enumerate(names):
            moments, (rows, missing) = Moments(*figures[:5, column]), figures[5:, column]
            self.inputs.add_numbers(name, moments, rows, missing)
            ranges.add(name, moments, rows)
            if self._learning:
                sound = moments.take(np.where(self._references.sound(moments), np.arange(self._size), -1))
                learnt = (*sound.pooled(devices).figures, self._by_device(rows), self._by_device(missing))
                after[:, :, column] = np.transpose(learnt)
        shared = tuple(names)
        for device in self._learning:
            self._learnt[device].names, self._learnt[device].numbers = shared, after[device].copy()

    def _categories(self) -> dict[str, list[tuple[int, Categories]]]:
        found: dict[str, list[tuple[int, Categories]]] = defaultdict(list)
        for group, part in self._parts:
            if part.classes:
                counts = dict(zip(part.classes.names, map(float, part.classes.predicted), strict=True))
                found[_PREDICTIONS].append((group, Categories(counts, 0, 0)))
            for name, each in part.categories.items():
                rows = sum(each.counts.values()) + each.others + each.missing
                found[name].append((group, Categories(dict(each.counts), rows, each.missing)))
        for group, learnt in self._earlier:
            for name in learnt.categories.keys() & found.keys():
                found[name].append((group, learnt.categories[name]))
        return found

    def _compare_categories(self) -> dict[str, Floats]:
        metrics = {}
        for name, found in sorted(self._categories().items()):
            entries = Entries(self._size, [(group, list(each.counts)) for group, each in found])
            counts = joined(each.counts.values() for _, each in found)
            rows = totals(self._size, [(group, each.rows) for group, each in found])
            missing = totals(self._size, [(group, each.missing) for group, each in found])
            if name == _PREDICTIONS:
                positive = entries.single_out(self._project.positive_label)
                tally = entries.tally(counts)
                metrics = class_mix(tally, self._references, positive)
            else:
                carried = self._carried[entries.group]
                tally = entries.tally(counts * ~carried).top(MOST_CATEGORIES).merge(entries.tally(counts * carried))
                self.inputs.add_categories(name, tally, entries.names, rows, missing)
            if self._learning:
                self._learn_categories(name, tally, entries.names, self._by_device(rows), self._by_device(missing))
        return metrics

    def _learn_categories(self, name: str, tally: Tally, names: list[str], rows: Floats, missing: Floats) -> None:
        member, device = self._references.member[tally.group], self._references.device[tally.group]
        total = Tally.of_entries(len(rows), device[member], tally.code[member], tally.count[member])[0]
        total = total.top(_MOST_LEARNT_CATEGORIES)
        counts: dict[int, dict[str, float]] = defaultdict(dict)
        for owner, code, count in zip(total.group.tolist(), total.code.tolist(), total.count.tolist(), strict=True):
            counts[owner][names[code]] = count
        for owner in self._learning:
            self._learnt[owner].categories[name] = Categories(counts[owner], float(rows[owner]), float(missing[owner]))
