"""Whether a program can be given another model without noticing. Each check raises ValueError, with the reason."""

from collections.abc import Sequence
from threading import Timer
from typing import Any

import numpy as np
from onnxruntime import RunOptions

from fleetwhy_edge.reading.tensors import dtype_of
from fleetwhy_schemas.typed_names import quote, quotes

_FREE_SIZE = 64
"""For an axis of any length, besides the first."""
_MOST_SECONDS = 60
"""For a blank row. A model that never answers would hold up every later command, its own undoing among them."""


def check_fit(running: Any, new: Any) -> None:
    """Both are sessions. What is declared of outputs is often vague, so both also answer a blank row."""
    for kind, ours, theirs in (
        ("inputs", running.get_inputs(), new.get_inputs()),
        ("outputs", running.get_outputs(), new.get_outputs()),
    ):
        wanted, found = ([f"{each.name} {each.type}" for each in side] for side in (ours, theirs))
        if wanted != found and (kind == "outputs" or set(wanted) != set(found)):
            raise ValueError(f"its {kind} are {quotes(found)}, but the program's are {quotes(wanted)}")
    shapes = {each.name: each.shape for each in new.get_inputs()}
    for each in running.get_inputs():
        if not _takes(shapes[each.name], each.shape):
            raise ValueError(f"its input {quote(each.name)} has the shape {shapes[each.name]}, not {each.shape}")
    try:
        expected = blank_answer(running)
    except ValueError:
        return  # only real rows can tell, and those fall back on the previous model
    for output, ours, theirs in zip(new.get_outputs(), expected, blank_answer(new), strict=True):
        if _form(ours, output.shape) != _form(theirs, output.shape):
            raise ValueError(f"its output {quote(output.name)} has other classes or another shape")


def blank_answer(session: Any) -> list[Any]:
    feed = {}
    for each in session.get_inputs():
        shape = [size if isinstance(size, int) else _FREE_SIZE if axis else 1 for axis, size in enumerate(each.shape)]
        feed[each.name] = np.full(shape, "" if each.type == "tensor(string)" else 0, dtype_of(each))
    options = RunOptions()
    limit = Timer(_MOST_SECONDS, setattr, (options, "terminate", True))
    limit.daemon = True
    limit.start()
    try:
        return list(session.run(None, feed, options))
    except Exception as error:  # onnxruntime's errors have no common class
        raise ValueError(f"it cannot answer{f' in {_MOST_SECONDS} s' if options.terminate else f': {error}'}") from None
    finally:
        limit.cancel()


def _takes(new: Sequence[object], running: Sequence[object]) -> bool:
    fits = (not isinstance(ours, int) or ours == theirs for ours, theirs in zip(new, running, strict=True))
    return len(new) == len(running) and all(fits)


def _form(output: Any, declared: Sequence[object]) -> object:
    """An axis that is declared to vary, such as that of a detector's boxes, may differ."""
    if isinstance(output, np.ndarray):
        varying = {axis for axis, size in enumerate(declared) if not isinstance(size, int)} - {output.ndim - 1}
        return [None if axis in varying else size for axis, size in enumerate(output.shape)]
    return [list(each) for each in output if isinstance(each, dict)]
