"""From the summaries that devices send to columns over a whole batch."""

from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain
from typing import Any

import numpy as np

from fleetwhy_edge.summaries import Tally
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_schemas.typed_names import fold


def joined(lists: Iterable[Iterable[float]]) -> Floats:
    return np.fromiter(chain.from_iterable(lists), np.float64)


def totals(size: int, values: Sequence[tuple[int, float]]) -> Floats:
    """The sum for each of `size` groups, from pairs of group and value."""
    group, value = np.array(values, np.float64).reshape(-1, 2).T
    return np.bincount(group.astype(np.int64), value, size).astype(np.float64)


class Entries:
    """Many short lists of names, each of some group, as one list of codes. The codes are in the order of the names."""

    def __init__(self, size: int, lists: Sequence[tuple[int, Sequence[Any]]]) -> None:
        every = list(chain.from_iterable(names for _, names in lists))
        self.size = size
        self.names = sorted(set(every))
        codes = {name: code for code, name in enumerate(self.names)}
        self.code: Ints = np.fromiter(map(codes.__getitem__, every), np.int64, len(every))
        groups = np.array([group for group, _ in lists], np.int64)
        self.group: Ints = np.repeat(groups, [len(names) for _, names in lists])

    def first(self, entries: int) -> "Entries":
        part = copy(self)
        part.code, part.group = self.code[:entries], self.group[:entries]
        return part

    def tally(self, counts: Floats, where: Floats | None = None) -> Tally:
        """Of the entries that have a count, or else that have one in `where`."""
        used = (counts if where is None else where) > 0
        return Tally.of_entries(self.size, self.group[used], self.code[used], counts[used])[0]

    def single_out(self, label: str | None) -> int | None:
        """The code of the positive class, which all its spellings get."""
        if label is None:
            return None
        alike = [code for code, name in enumerate(self.names) if fold(name) in (fold(label), _whole(fold(label)))]
        code = alike[0] if alike else len(self.names)
        self.code[np.isin(self.code, alike)] = code
        return code


def _whole(label: str) -> str:
    return label.removesuffix(".0") if label.removesuffix(".0").lstrip("+_").isdigit() else label
