"""The quickest copy of all that a call was given, and the way back from many such copies to columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.reading.tensors import Input

Feed = Mapping[str, Any]
_JOINED_AT_ONCE = 10
"""To join more, Python takes a large block from malloc, and that makes onnxruntime's next call slower."""


class Feeds:
    """Several tensors of numbers are packed into one record for each row, since each copy costs about the same."""

    def __init__(self, inputs: Sequence[Input], first: Feed) -> None:
        rows, self._inputs = len(first[inputs[0].name]), inputs
        packed = [each for each in inputs if each.copier.copy is np.ndarray.tobytes and len(first[each.name]) == rows]
        self._packed = packed if len(packed) > 1 else []
        self._apart = [each for each in inputs if each not in self._packed]
        self._record = np.dtype([(each.name, each.dtype, (each.copier.width,)) for each in self._packed])
        self.copies = len(self._apart) + bool(self._packed)
        self.is_one_record = self.copies == 1 and inputs[0].copier.copy is np.ndarray.tobytes
        """Whether the copy of one row is the bytes of its tensors, one after the other."""
        names = [each.name for each in self._packed]
        parts = np.array_split(np.array(names, object), math.ceil(len(names) / _JOINED_AT_ONCE)) if names else []
        self._parts = [itemgetter(*part) for part in parts]
        self.copy = self._copier()
        """Takes a feed and its number of rows."""

    def join(self, feed: Feed) -> bytes:
        """The record of one row; empty unless each of the packed tensors is a contiguous array of one row."""
        record = b""
        try:
            for part in self._parts:
                record += b"".join(part(feed))
        except TypeError:
            return b""
        return record if len(record) == self._record.itemsize else b""

    def _copier(self) -> Callable[[Feed, int], Any]:
        apart = [(each.name, each.copier.copy) for each in self._apart]
        if not self._packed:
            return lambda feed, _: [copy(feed[name]) for name, copy in apart]
        if not apart:
            return self._pack
        return lambda feed, rows: [*[copy(feed[name]) for name, copy in apart], self._pack(feed, rows)]

    def _pack(self, feed: Feed, rows: int) -> bytes:
        if rows == 1 and (record := self.join(feed)):
            return record
        records = np.empty(rows, self._record)
        for each in self._packed:
            records[each.name] = feed[each.name].reshape(-1, each.copier.width)
        return records.tobytes()

    def read(self, copies: Sequence[Any], rows: int) -> list[Array | None]:
        """For each input; None for one that has no fixed number of values for a row.

        A copy of a lone input is that of its own copier.
        """
        parts = [copies] if self.copies == 1 else list(zip(*copies, strict=True))
        found = {each.name: _read(each, own, rows) for each, own in zip(self._apart, parts, strict=False)}
        if self._packed:
            records = np.frombuffer(b"".join(parts[-1]), self._record)
            found |= {each.name: records[each.name] for each in self._packed}
        return [found[each.name] for each in self._inputs]


def _read(source: Input, copies: Sequence[Any], rows: int) -> Array | None:
    try:
        return source.copier.read(copies).reshape(rows, len(source.columns))
    except ValueError:
        return None
