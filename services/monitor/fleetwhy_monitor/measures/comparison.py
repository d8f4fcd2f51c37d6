"""Compares a batch of summaries with what was learnt of their devices, and learns from those of the reference."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Groups, Moments, Tally
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures.inputs import InputMeasures
from fleetwhy_monitor.measures.parts import Entries, Grouping, Names
from fleetwhy_monitor.measures.performance import class_mix
from fleetwhy_monitor.measures.ranges import Ranges
from fleetwhy_monitor.measures.reference import References
from fleetwhy_monitor.measures.seen import PREDICTIONS, Counted, Seen
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import MOST_CATEGORIES

_MOST_LEARNT_CATEGORIES = 2048


class Categories(NamedTuple):
    names: Names
    counts: tuple[float, ...]
    rows: float
    missing: float


@dataclass
class Learnt:
    """One device's reference so far."""

    first: int
    last: int
    """The starts of its first and its latest window."""
    rows: float = 0
    names: Names = ()
    numbers: Floats = field(default_factory=lambda: np.zeros((7, 0)))
    """For each of `names`: the five figures of `Moments`, the rows, and those in which it was missing."""
    categories: dict[str, Categories] = field(default_factory=dict)


class Comparison:
    """Groups are sorted by device and time. Each device's first one has no summary, and carries its `learnt`."""

    def __init__(
        self,
        project: Project,
        seconds: int,
        learnt: Sequence[Learnt],
        device: Ints,
        start: Ints,
        seen: Seen,
        grouping: Grouping,
    ) -> None:
        self._project, self._learnt, self._seen, self._grouping = project, learnt, seen, grouping
        self._size, self._carried = len(device), np.diff(device, prepend=-1) > 0
        self._earlier = list(zip(np.flatnonzero(self._carried).tolist(), learnt, strict=True))
        rows = seen.sizes.totals(grouping)[0]
        rows[self._carried] = [each.rows for each in learnt]
        repeated = (start <= np.array([each.last for each in learnt])[device]) & ~self._carried
        until = project.reference.until.timestamp() if project.reference else None
        self._references = References(device, start, rows.astype(np.int64), seconds, until, self._carried, repeated)
        self._learning = np.unique(device[self._references.member & ~self._carried]).tolist()
        self._rows, self._start = rows, start
        inputs = np.zeros(self._size, np.int64)
        group, (_, counts) = seen.sizes.columns(grouping)
        np.maximum.at(inputs, group, counts.astype(np.int64))
        self.inputs = InputMeasures(self._references, inputs)

    def run(self) -> dict[str, Floats]:
        ranges = Ranges(self._project, self._seen, self._grouping, self.inputs)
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
        sent = self._seen.numbers
        entries = Entries(self._size, sent.lists(self._grouping) + [(group, e.names) for group, e in self._earlier])
        count, mean, squares, lowest, highest, missing = sent.columns()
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

    def _categories(self, name: str, sent: Counted) -> tuple[Entries, Floats, Floats, Floats]:
        """With the count of each entry, and by group the rows and those in which it was missing."""
        known = [(group, found) for group, each in self._earlier if (found := each.categories.get(name))]
        lists = sent.counts.lists(self._grouping) + [(group, each.names) for group, each in known]
        counts = np.append(sent.counts.columns(), [count for _, each in known for count in each.counts])
        rows, missing = sent.rows.totals(self._grouping)
        groups = [group for group, _ in known]
        rows[groups], missing[groups] = [each.rows for _, each in known], [each.missing for _, each in known]
        return Entries(self._size, lists), counts, rows, missing

    def _compare_categories(self) -> dict[str, Floats]:
        metrics = {}
        for name, sent in sorted(self._seen.categories.items()):
            entries, counts, rows, missing = self._categories(name, sent)
            if name == PREDICTIONS:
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
        found, counts = tuple([names[code] for code in total.code.tolist()]), tuple(total.count.tolist())
        edges = np.searchsorted(total.group, np.arange(len(rows) + 1)).tolist()
        sizes = list(zip(rows.tolist(), missing.tolist(), strict=True))
        shared: dict[Names, Names] = {}
        for owner in self._learning:
            own = slice(edges[owner], edges[owner + 1])
            learnt = Categories(shared.setdefault(found[own], found[own]), counts[own], *sizes[owner])
            self._learnt[owner].categories[name] = learnt
