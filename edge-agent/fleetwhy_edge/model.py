"""An onnxruntime session whose calls are watched."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from time import perf_counter, time
from typing import TYPE_CHECKING, Any

import numpy as np

from fleetwhy_edge.intake import Intake
from fleetwhy_edge.reading.feeds import Feed
from fleetwhy_edge.reading.lane import Lane, Note
from fleetwhy_edge.reading.names import listed
from fleetwhy_edge.reading.outputs import Outputs
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.reading.singles import Singles
from fleetwhy_edge.reading.tensors import Input
from fleetwhy_edge.samples import Call, Sampler

Answer = Callable[[Any], Any]
Asked = tuple[str, ...] | None


class Model:
    """Has all that its `session` has. Only `run` is watched."""

    def __init__(
        self,
        session: Any,
        intake: Intake,
        inputs: Sequence[Input],
        classes: tuple[str, ...],
        answer: Answer | None,
        sampler: Sampler | None,
        digits: str,
    ) -> None:
        self.session, self.digits = session, digits
        """What answers, and the first digits of its hash. A command replaces both."""
        self._intake, self._sampler = intake, sampler
        self._inputs, self._classes, self._answer = inputs, classes, answer
        self._names = [each.name for each in session.get_outputs()]
        """Unless it is given them, onnxruntime looks them up for each call."""
        self._unsampled_until = -math.inf if sampler else math.inf
        """By the performance counter, which a call reads anyway."""
        self._lanes: dict[object, Lane] = {}
        self._direct: dict[object, Note] = {}
        """For calls whose tensors need no preparation."""
        self._latest: tuple[object, Note | None] = object(), None
        """The outputs that were asked for last, and their entry in `_direct`. Comparing is quicker than looking up."""

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: Any = None, ids: Any = None
    ) -> Any:
        """As onnxruntime's. `ids` has one id for each row, by which `Agent.label` can refer to it later."""
        began = perf_counter()
        try:
            outputs = self.session.run(output_names or self._names, input_feed, run_options)
        except Exception:
            self._intake.count(self._rows(input_feed), failed=True)
            raise
        ended = perf_counter()
        names, note = self._latest
        answers = outputs
        try:
            if output_names != names:
                answers, note = self._route(output_names, outputs)
            if note and ended < self._unsampled_until:
                note(input_feed, answers, began, ended, ids)
                return outputs
        except Exception:
            pass  # the slower way takes it, or says what is wrong
        self._note(tuple(output_names) if output_names else None, input_feed, outputs, answers, ended - began, ids)
        return outputs

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _route(self, output_names: Sequence[str] | None, outputs: Any) -> tuple[Any, Note | None]:
        """The outputs, or the arrays that `answer` makes of them or its error; and their direct way, if any."""
        if not self._answer:
            asked = tuple(output_names) if output_names else None
            if note := self._direct.get(asked):
                self._latest = output_names[:] if type(output_names) is list else asked, note
            return outputs, note
        arrays, key = [], []
        try:
            answer = self._answer(outputs)
            for each in answer if isinstance(answer, tuple) else (answer,):
                arrays.append(array := np.asarray(each))
                key.append((array.dtype.char, array.size))
        except Exception as error:
            return error, None
        return arrays, self._direct.get(tuple(key))

    def _rows(self, feed: Any) -> int:
        try:
            return max(len(self._inputs[0].as_rows(feed[self._inputs[0].name])), 1)
        except Exception:
            return 1

    def _note(self, asked: Asked, feed: Feed, outputs: Any, answers: Any, seconds: float, ids: Any) -> None:
        """The way of a first call, a huge batch, a sample, and a batch that is mapped or is no array."""
        if not self._inputs:
            self._intake.count(1, seconds)
            return
        done = 0
        try:
            tensors = {each.name: each.as_rows(feed[each.name]) for each in self._inputs}
            if not (rows := len(tensors[self._inputs[0].name])):
                return
            answers, lane = self._prepare(asked, tensors, answers, rows)
            known = None if ids is None else listed(ids)
            if rows <= lane.most_rows:
                lane.note(tensors, answers, 0, seconds, known)
            else:
                for done in range(0, rows, lane.most_rows):
                    part = slice(done, done + lane.most_rows)
                    own = {name: _cut(tensor, part, rows) for name, tensor in tensors.items()}
                    cut = [_cut(answer, part, rows) for answer in answers]
                    lane.note(own, cut, 0, np.nan if done else seconds, known and known[part])
            done = rows
            if self._sampler and self._is_due(self._sampler, now := self._intake.clock()):
                named, read = dict(zip(asked or self._names, outputs, strict=True)), lane.answers_of(answers, rows)
                call = Call(self.digits, self._inputs, tensors, named, read, self._classes, known)
                self._sampler.take(now, rows, call)
        except Exception as error:
            self._intake.problems.note("inputs", "counted a call, but could not read it", error)
            self._intake.count(self._rows(feed) - done, np.nan if done else seconds)

    def _is_due(self, sampler: Sampler, now: float) -> bool:
        if self._intake.clock is time:  # a simulated clock may jump at any call
            self._unsampled_until = perf_counter() + sampler.until_next(now)
        return sampler.is_due(now)

    def _prepare(self, asked: object, tensors: Feed, outputs: Any, rows: int) -> tuple[Sequence[Any], Lane]:
        """The outputs in one of the usual forms, and the lane for them."""
        key = asked
        if self._answer:  # unlike a model, a function may give another type each time
            outputs = self._by_row(outputs, rows)
            key = tuple([(each.dtype.char, each.shape[1]) for each in outputs])
        if lane := self._lanes.get(key):
            return outputs, lane
        found = Outputs.find(outputs, rows, self._classes, mapped=self._answer is not None)
        if not found.labels and not found.scores:
            self._intake.problems.note(
                "outputs", "found no label, scores or number in the outputs; `answer` can map them"
            )
        lane = self._lanes[key] = Lane(self._intake, self._inputs, tensors, found)
        self._intake.open(self, lane)
        if all(each.batched for each in self._inputs):
            self._direct[key] = note = _refuse if self._answer else lane.note
            if Singles.suit(self._intake, lane):
                self._intake.open(self, singles := Singles(self._intake, lane, note))
                self._direct[key] = singles.note
        return outputs, lane

    def _by_row(self, answers: list[Array] | Exception, rows: int) -> list[Array]:
        try:
            if isinstance(answers, Exception):
                raise answers
            return [each.reshape(rows, -1) for each in answers]
        except Exception as error:
            self._intake.problems.note("answer", "`answer` failed, or gave no answer for each row", error)
            return [np.zeros((rows, 0))]


def _refuse(*_: object) -> None:
    """Only the slower way checks that mapped outputs have an answer for each row."""
    raise LookupError


def wrapping(session: type) -> type[Model]:
    """A Model that passes on all else to a session of this class. A `__getattr__` would slow every call down."""
    names = (name for name in dir(session) if not name.startswith("_") and name != "run")
    return type("Model", (Model,), {name: property(attrgetter(f"session.{name}")) for name in names})


def _cut(values: Any, part: slice, rows: int) -> Any:
    return values[part] if (isinstance(values, list) or np.ndim(values)) and len(values) == rows else values
