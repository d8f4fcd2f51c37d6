"""From the summaries that devices send to columns over a whole batch.

A parsed summary is hundreds of small objects. So each is read once, while they are in the processor's cache, and its
figures are put aside under a number, its `owner`. Which group that stands for is known only at the batch's end.
"""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from itertools import chain
from struct import Struct, pack
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Tally
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_schemas.typed_names import fold

Names = tuple[str, ...]


class Grouping(NamedTuple):
    size: int
    """The number of groups."""
    group: Ints
    """By owner."""

    @classmethod
    def one_each(cls, size: int) -> "Grouping":
        return cls(size, np.arange(size))


class Rows:
    """Rows of `width` figures."""

    def __init__(self, width: int) -> None:
        self._width, self._pack, self._packed = width, Struct(f"{width + 1}d").pack, bytearray()

    def __bool__(self) -> bool:
        return bool(self._packed)

    def add(self, owner: int, *figures: float) -> None:
        self._packed += self._pack(owner, *figures)

    def columns(self, grouping: Grouping) -> tuple[Ints, Floats]:
        """The group of each row, and the figures by column and row."""
        table = np.frombuffer(self._packed).reshape(-1, self._width + 1).T.copy()
        return grouping.group[table[0].astype(np.int64)], table[1:]

    def totals(self, grouping: Grouping) -> Floats:
        """By column and group."""
        group, columns = self.columns(grouping)
        return np.array([np.bincount(group, each, grouping.size) for each in columns], np.float64)


class Tables:
    """Small tables of `width` columns, one below the other. Their rows may have names."""

    def __init__(self, width: int) -> None:
        self._owners: list[int] = []
        self._lengths: list[int] = []
        self._names: list[Names] = []
        self._shared: dict[Names, Names] = {}
        self._width, self._packed = width, bytearray()

    def __bool__(self) -> bool:
        return bool(self._owners)

    def add(self, owner: int, figures: Collection[float], names: Iterable[str] = ()) -> None:
        """`figures` has one column after the other."""
        own = tuple(names)
        self._owners.append(owner)
        self._lengths.append(len(figures) // self._width)
        self._names.append(self._shared.setdefault(own, own))
        self._packed += pack(f"{len(figures)}d", *figures)

    def columns(self) -> Floats:
        """By column and row."""
        lengths = np.array(self._lengths, np.int64)
        first = np.arange(lengths.sum()) + (self._width - 1) * self.spread(lengths.cumsum() - lengths)
        figures, stride = np.frombuffer(self._packed), self.spread(lengths)
        return np.array([figures[first + column * stride] for column in range(self._width)])

    def groups(self, grouping: Grouping) -> Ints:
        """Of each row."""
        return self.spread(grouping.group[self._owners])

    def spread(self, per_table: Ints) -> Ints:
        return np.repeat(per_table, self._lengths)

    def lists(self, grouping: Grouping) -> list[tuple[int, Names]]:
        """For `Entries`."""
        return list(zip(grouping.group[self._owners].tolist(), self._names, strict=True))


class Entries:
    """Many short lists of names, each of some group, as one list of codes. The codes are in the order of the names."""

    def __init__(self, size: int, lists: Sequence[tuple[int, Names]]) -> None:
        kinds: dict[Names, int] = {}
        kind = np.array([kinds.setdefault(names, len(kinds)) for _, names in lists], np.int64)
        every = list(chain.from_iterable(kinds))
        self.size = size
        self.names = sorted(set(every))
        codes = {name: code for code, name in enumerate(self.names)}
        sizes = np.array(list(map(len, kinds)), np.int64)
        lengths = sizes[kind]
        place = np.arange(lengths.sum()) + np.repeat(sizes.cumsum()[kind] - lengths.cumsum(), lengths)
        self.code: Ints = np.fromiter(map(codes.__getitem__, every), np.int64, len(every))[place]
        self.group: Ints = np.repeat(np.array([group for group, _ in lists], np.int64), lengths)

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
