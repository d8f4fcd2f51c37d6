"""The hot path: a call leaves a few copies in a list, and thousands of calls are read at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fleetwhy_edge.intake import Intake
from fleetwhy_edge.reading.feeds import Feed, Feeds
from fleetwhy_edge.reading.names import listed, spell_ids
from fleetwhy_edge.reading.outputs import Outputs, read_answers
from fleetwhy_edge.reading.rows import Answers, Array, Rows
from fleetwhy_edge.reading.tensors import Input

Note = Callable[[Feed, Sequence[Any], float, float, Any], None]
"""Takes a call's inputs and outputs, when it began and ended by the performance counter, and its ids."""
Read = Callable[[], Array | None]
_FIELDS = 7
_BYTES_PER_CALL, _BYTES_PER_COPY = 200, 60
_BYTES_AT_ONCE = 1 << 20
UNCHANGING = (str, int)


def take_all(pending: list[Any], fields: int) -> list[list[Any]]:
    """Each field of the records in a flat list, which other threads may be extending."""
    end = len(pending)
    taken = [pending[field:end:fields] for field in range(fields)]
    del pending[:end]
    return taken


class Lane:
    """The calls of one model that ask for the same outputs."""

    def __init__(self, intake: Intake, inputs: Sequence[Input], first: Feed, outputs: Outputs) -> None:
        self._intake, self.inputs, self.outputs, self.feeds = intake, inputs, outputs, Feeds(inputs, first)
        self._pending: list[Any] = []
        copiers = [each.copier for each in inputs] + [each.copier for each in (outputs.labels, outputs.scores) if each]
        # Reading a row takes more memory than holding it, and a text is larger than its pointer.
        self.row_bytes = 32 + sum(each.width * (64 if each.dtype == object else 8) for each in copiers)
        self.most_rows = max(_BYTES_AT_ONCE // self.row_bytes, 1)
        self.note = self._noter()

    def _noter(self) -> Note:
        """Takes arrays of up to `most_rows` rows. Anything else raises, and leaves no trace."""
        intake, extend, row_bytes, most_rows = self._intake, self._pending.extend, self.row_bytes, self.most_rows
        name, copy, is_lone = self.inputs[0].name, self.inputs[0].copier.copy, len(self.inputs) == 1
        copy_all, call_bytes = self.feeds.copy, _BYTES_PER_CALL + _BYTES_PER_COPY * self.feeds.copies
        (first, copy_first), (second, copy_second) = (
            (each.index, each.copier.copy) if each else (0, type) for each in (self.outputs.labels, self.outputs.scores)
        )

        def note(feed: Feed, outputs: Sequence[Any], began: float, ended: float, ids: Any) -> None:
            tensor = feed[name]
            rows = len(tensor)
            if not 0 < rows <= most_rows:
                raise OverflowError
            # One extension by a tuple is atomic, so threads need no lock.
            extend(
                (
                    intake.clock(),
                    ended - began,
                    rows,
                    copy(tensor) if is_lone else copy_all(feed, rows),
                    copy_first(outputs[first]),
                    copy_second(outputs[second]),
                    ids if ids is None or type(ids) in UNCHANGING else listed(ids),
                )
            )
            intake.room -= rows * row_bytes + call_bytes
            if intake.room < 0:
                intake.relieve()

        return note

    def drain(self) -> Rows | None:
        times, seconds, sizes, inputs, labels, scores, ids = take_all(self._pending, _FIELDS)
        if not times:
            return None
        found, rows = self.outputs, np.fromiter(sizes, np.int64, len(sizes))
        total = int(rows.sum())
        latency = np.full(total, np.nan)
        latency[np.cumsum(rows) - rows] = np.fromiter(seconds, np.float64, len(rows)) * 1000
        return Rows(
            np.repeat(np.fromiter(times, np.float64, len(rows)), rows),
            latency,
            False,
            *self.read_inputs(inputs, total),
            self.read_answers(
                lambda: found.labels.copier.read(labels) if found.labels else None,
                lambda: found.scores.copier.read(scores) if found.scores else None,
                total,
            ),
            self.read_ids(ids, sizes),
        )

    def read_inputs(self, copies: list[Any], rows: int) -> tuple[tuple[str, ...], Array | None, dict[str, Array]]:
        names: tuple[str, ...] = ()
        numbers = []
        categories: dict[str, Array] = {}
        for each, values in zip(self.inputs, self.feeds.read(copies, rows), strict=True):
            if values is None:
                self._intake.problems.note("inputs", f"the input {each.name!r} has no fixed number of values for a row")
            elif values.dtype == object:
                categories |= dict(zip(each.columns, values.T, strict=True))
            else:
                names += each.columns
                numbers.append(values)
        return names, np.hstack(numbers) if numbers else None, categories

    def answers_of(self, outputs: Sequence[Any], rows: int) -> Answers:
        """Those of one call."""
        labels, scores = self.outputs.labels, self.outputs.scores
        return self.read_answers(
            lambda: labels.read(outputs) if labels else None, lambda: scores.read(outputs) if scores else None, rows
        )

    def read_answers(self, read_labels: Read, read_scores: Read, rows: int) -> Answers:
        try:
            labels, scores = read_labels(), read_scores()
            return read_answers(
                None if labels is None else labels.reshape(rows),
                None if scores is None else scores.reshape(rows, scores.shape[1]),
                self.outputs.classes,
            )
        except (ValueError, TypeError) as error:
            self._intake.problems.note("outputs", "could not read the outputs; `answer` can map them", error)
            return Answers()

    def read_ids(self, ids: list[Any], sizes: list[int]) -> list[str] | None:
        if not any(ids) and ids.count(None) == len(ids):
            return None
        if set(map(type, ids)) <= {*UNCHANGING} and sum(sizes) == len(ids):
            return spell_ids(ids)
        every: list[object] = []
        for given, rows in zip(ids, sizes, strict=True):
            own = given if type(given) is list else [given]
            if len(own) != rows and given is not None:
                self._intake.problems.note("ids", f"{len(own)} ids came for {rows} rows, so their labels cannot count")
            every += own if len(own) == rows else [None] * rows
        return spell_ids(every)
