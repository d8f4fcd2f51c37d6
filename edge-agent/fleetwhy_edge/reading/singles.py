"""The hottest path: one row of one tensor in each call.

After onnxruntime has run, the processor's caches are cold and every step costs several times its usual price. So this
takes fewer steps than a `Lane`, which gets all other calls. It even leaves the time of day to be worked out later.
"""

from collections.abc import Sequence
from time import perf_counter, time
from typing import Any

import numpy as np

from fleetwhy_edge.intake import OVERDRAFT, ROOM, Intake
from fleetwhy_edge.reading.feeds import Feed
from fleetwhy_edge.reading.lane import Lane, Note, take_all
from fleetwhy_edge.reading.rows import Array, Rows

_BYTES_PER_CALL = 150


class Singles:
    def __init__(self, intake: Intake, lane: Lane) -> None:
        self._intake, self._lane = intake, lane
        self._pending: list[Any] = []
        scores = lane.outputs.scores
        self._is_zip_map = bool(scores and scores.copier.copy is not np.ndarray.tobytes)
        self._fields = 4 + (scores.copier.width if scores and self._is_zip_map else 1)
        self.note = self._noter()

    @staticmethod
    def suit(intake: Intake, lane: Lane) -> bool:
        scores = lane.outputs.scores
        few_scores = not scores or scores.copier.width <= 100
        plain = len(lane.inputs) == 1 and lane.inputs[0].copier.copy is np.ndarray.tobytes
        return few_scores and plain and intake.clock is time

    def _noter(self) -> Note:
        intake, lane, pending = self._intake, self._lane, self._pending
        name, labels, scores, other = lane.inputs[0].name, lane.outputs.labels, lane.outputs.scores, lane.note
        first, second = labels and labels.index, scores and scores.index
        most = ROOM // (lane.row_bytes + _BYTES_PER_CALL) * self._fields

        def crowded() -> None:
            intake.room = min(intake.room, -1 if len(pending) < 2 * most else -OVERDRAFT - 1)
            intake.relieve()

        def note_zip_map(feed: Feed, outputs: Any, began: float, ended: float, ids: Any) -> None:
            tensor = feed[name]
            if len(tensor) != 1 or ids is not None:
                return other(feed, outputs, began, ended, ids)
            label = None if first is None else outputs[first].item()
            pending.extend((began, ended, tensor.tobytes(), label, *outputs[second][0].values()))
            return crowded() if len(pending) > most else None

        def note(feed: Feed, outputs: Any, began: float, ended: float, ids: Any) -> None:
            tensor = feed[name]
            if len(tensor) != 1 or ids is not None:
                return other(feed, outputs, began, ended, ids)
            label = None if first is None else outputs[first].item()
            pending.extend((began, ended, tensor.tobytes(), label, second is None or outputs[second].tobytes()))
            return crowded() if len(pending) > most else None

        return note_zip_map if self._is_zip_map else note

    def drain(self) -> Rows | None:
        began, ended, inputs, labels, *scores = take_all(self._pending, self._fields)
        if not (rows := len(began)):
            return None
        found = self._lane.outputs
        answers = self._lane.read_answers(
            lambda: np.fromiter(labels, found.labels.copier.dtype, rows) if found.labels else None,
            lambda: self._scores(scores),
            rows,
        )
        ends = np.fromiter(ended, np.float64, rows)
        times, latency = ends + (time() - perf_counter()), (ends - np.fromiter(began, np.float64, rows)) * 1000
        return Rows(times, latency, False, *self._lane.read_inputs(inputs, rows), answers)

    def _scores(self, fields: Sequence[list[Any]]) -> Array | None:
        if self._is_zip_map:
            return np.array([np.fromiter(each, np.float64, len(each)) for each in fields]).T
        return self._lane.outputs.scores.copier.read(fields[0]) if self._lane.outputs.scores else None
