"""What devices with the same inputs have seen in a batch: all that is compared with a reference."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from fleetwhy_monitor.measures.parts import Rows, Tables
from fleetwhy_schemas.summary import InferenceSummary

PREDICTIONS = ""
"""Predicted classes are learnt like an input of categories, under a name that no input can have."""


class Counted(NamedTuple):
    """One input of categories."""

    counts: Tables
    rows: Rows
    """All of them, and those in which it was missing."""


class Seen:
    def __init__(self) -> None:
        self.owners: list[int] = []
        self.sizes = Rows(2)
        """The rows, and the inputs."""
        self.numbers = Tables(6)
        """The five figures of `Moments`, and the rows in which the input was missing."""
        self.categories: dict[str, Counted] = defaultdict(lambda: Counted(Tables(1), Rows(2)))
        self.outside = Rows(2)
        """Of devices that were given ranges: the rows that left one, and those that were looked at."""
        self.outside_by_input = Tables(1)

    @staticmethod
    def inputs_of(summary: InferenceSummary) -> Hashable:
        return summary.numbers and tuple(summary.numbers.names), *summary.categories

    def add(self, owner: int, summary: InferenceSummary) -> None:
        numbers = summary.numbers
        self.owners.append(owner)
        self.sizes.add(owner, summary.count, len(numbers.names if numbers else ()) + len(summary.categories))
        if numbers:
            moments = numbers.count + numbers.mean + numbers.squares + numbers.lowest + numbers.highest
            self.numbers.add(owner, moments + numbers.missing, numbers.names)
        if classes := summary.classes:
            self.categories[PREDICTIONS].counts.add(owner, classes.predicted, classes.names)
        for name, each in summary.categories.items():
            counts, rows = self.categories[name]
            counts.add(owner, each.counts.values(), each.counts)
            rows.add(owner, sum(each.counts.values()) + each.others + each.missing, each.missing)
        if outside := summary.outside:
            self.outside.add(owner, outside.rows, summary.count - summary.errors)
            self.outside_by_input.add(owner, outside.inputs.values(), outside.inputs)
