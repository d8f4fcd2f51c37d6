"""The hottest path: one row of numbers in each call.

After onnxruntime has run, the processor's caches are cold and every step costs several times its usual price. So this
takes fewer steps than a `Lane`, which gets all other calls. It even leaves the time of day to be worked out later.
"""

from struct import Struct
from time import perf_counter, time
from typing import Any

import numpy as np

from fleetwhy_edge.intake import OVERDRAFT, ROOM, Intake
from fleetwhy_edge.reading.feeds import Feed
from fleetwhy_edge.reading.lane import UNCHANGING, Lane, Note, take_all
from fleetwhy_edge.reading.names import listed
from fleetwhy_edge.reading.rows import Array, Rows

_MOST_TEXTS = 1000
_BYTES_PER_ID = 100
_bytes_of = np.ndarray.tobytes
"""What onnxruntime reads. A masked array's own method would fill in other values."""


class Singles:
    """Each call leaves one record of bytes: when it began and ended, its label, its inputs and its scores."""

    def __init__(self, intake: Intake, lane: Lane, other: Note) -> None:
        """`other` gets the calls that fit no record, such as those with several rows."""
        self._intake, self._lane, self._other = intake, lane, other
        lead, labels, scores = lane.inputs[0], lane.outputs.labels, lane.outputs.scores
        self._name, self._label, self._scores = lead.name, labels and labels.index, scores and scores.index
        self._join = lane.feeds.join if len(lane.inputs) > 1 else None
        self._from_list = Struct(f"{lead.copier.width}{lead.dtype.char}").pack if lead.dtype.kind in "fiu" else None
        self._texts = _Texts() if labels and labels.copier.dtype == object else None
        self._is_zip_map = bool(scores and scores.copier.copy is not np.ndarray.tobytes)
        self._inputs_size = sum(each.copier.size for each in lane.inputs)
        self._scores_size = scores.copier.size if scores else 0
        scored = f"{scores.copier.width}f" if scores and self._is_zip_map else f"{self._scores_size}s"
        self._pack = Struct(f"=ddq{self._inputs_size}s{scored}").pack
        self._record = np.dtype(f"f8, f8, i8, V{self._inputs_size}, V{self._scores_size}")
        self._pending = bytearray()
        self._named: list[Any] = []
        """The records of calls with an id, each followed by that."""
        self._most = ROOM // (lane.row_bytes + self._record.itemsize) * self._record.itemsize
        self._most_named = 2 * (ROOM // (lane.row_bytes + self._record.itemsize + _BYTES_PER_ID))

    @staticmethod
    def suit(intake: Intake, lane: Lane) -> bool:
        return lane.feeds.is_one_record and intake.clock is time

    def note(self, feed: Feed, outputs: Any, began: float, ended: float, ids: Any) -> None:
        tensor = feed[self._name]
        if len(tensor) != 1:
            return self._other(feed, outputs, began, ended, ids)
        if self._join:
            row = self._join(feed)
        else:
            row = self._from_list(*tensor[0]) if type(tensor) is list and self._from_list else _bytes_of(tensor)
        if len(row) != self._inputs_size:
            return self._other(feed, outputs, began, ended, ids)
        label = 0 if self._label is None else outputs[self._label].item()
        if self._texts is not None:
            label = self._texts[label]
        if self._is_zip_map:
            record = self._pack(began, ended, label, row, *outputs[self._scores][0].values())
        elif len(scores := b"" if self._scores is None else outputs[self._scores].tobytes()) == self._scores_size:
            record = self._pack(began, ended, label, row, scores)
        else:
            return self._other(feed, outputs, began, ended, ids)
        # Adding to a bytearray or a list is atomic, so threads need no lock.
        if ids is None:
            self._pending += record
            return self._crowded(len(self._pending) / self._most) if len(self._pending) > self._most else None
        self._named += record, ids if type(ids) in UNCHANGING else listed(ids)
        return self._crowded(len(self._named) / self._most_named) if len(self._named) > self._most_named else None

    def _crowded(self, fill: float) -> None:
        self._intake.room = min(self._intake.room, -1 if fill < 2 else -OVERDRAFT - 1)
        self._intake.relieve()

    def drain(self) -> Rows | None:
        plain, (named, given) = self._pending[:], take_all(self._named, 2)
        del self._pending[: len(plain)]
        records = np.frombuffer(plain + b"".join(named) if named else plain, self._record)
        if not (rows := len(records)):
            return None
        began, ended, labels, inputs, scores = (records[field] for field in self._record.names or ())
        found = self._lane.outputs.scores
        answers = self._lane.read_answers(
            lambda: self._read_labels(labels), lambda: found.copier.read([scores.tobytes()]) if found else None, rows
        )
        times, latency = ended + (time() - perf_counter()), (ended - began) * 1000
        ids = self._lane.read_ids(given, [1] * len(given))
        ids = ids and [""] * (rows - len(ids)) + ids
        return Rows(times, latency, False, *self._lane.read_inputs([inputs.tobytes()], rows), answers, ids)

    def _read_labels(self, labels: Array) -> Array | None:
        if not (found := self._lane.outputs.labels):
            return None
        return labels.astype(found.copier.dtype) if self._texts is None else self._texts.read(labels)


class _Texts(dict[object, int]):
    """A number for each label that is text. Two threads that add the same one at once get the same number."""

    def __init__(self) -> None:
        self._every: list[object] = []

    def __missing__(self, text: object) -> int:
        if len(self._every) >= _MOST_TEXTS:
            raise KeyError(text)
        self._every.append(text)
        return self.setdefault(text, self._every.index(text))

    def read(self, numbers: Array) -> Array:
        texts: Array = np.fromiter(self._every, object)[numbers]
        return texts
