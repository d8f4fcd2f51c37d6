"""Running samples through a model, as the agent does."""

from collections.abc import Sequence
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from fleetwhy_actions.simulation.watch import Watched
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.outputs import Outputs, read_answers
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.runner import open_session
from fleetwhy_edge.samples import feed_of
from fleetwhy_schemas.wire import Sample

_ROWS_AT_ONCE = 64
_TIMED_CALLS = 5


class Replay(Watched):
    """Raises ValueError, with the reason, for a model that cannot be opened, run or read."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        try:
            with self.running():
                self.session = open_session(content, threads=1)
        except Exception as error:  # onnxruntime's errors have no common class
            raise ValueError(f"it cannot be opened: {_brief(error)}") from None

    def outputs(self, samples: Sequence[Sample]) -> list[Any]:
        """As if all had been one batch."""
        takes_any = all(each.shape and not isinstance(each.shape[0], int) for each in self.session.get_inputs())
        step = _ROWS_AT_ONCE if takes_any and all(each.batched for each in samples[0].tensors.values()) else 1
        calls = [self.call(feed_of(samples[first : first + step]))[0] for first in range(0, len(samples), step)]
        return [_joined(parts, len(samples)) for parts in zip(*calls, strict=True)]

    def answers(self, samples: Sequence[Sample]) -> Array:
        return answers_in(self.outputs(samples), samples[0].classes)

    def latency_ms(self, sample: Sample) -> float:
        seconds = [self.call(feed_of([sample]))[1] for _ in range(_TIMED_CALLS)]
        return float(f"{1000 * np.median(seconds):.2g}")

    def call(self, feed: dict[str, Array]) -> tuple[list[Any], float]:
        """The outputs, and the seconds that they took."""
        try:
            with self.running():
                began = perf_counter()
                return list(self.session.run(None, feed)), perf_counter() - began
        except Exception as error:
            raise ValueError(f"it cannot take the samples: {_brief(error)}") from None


def answers_in(outputs: Sequence[Any], classes: tuple[str, ...]) -> Array:
    """Classes as text, or amounts."""
    found = Outputs.find(outputs, len(outputs[0]), classes, mapped=False)
    labels = found.labels.read(outputs)[:, 0] if found.labels else None
    answers = read_answers(labels, found.scores.read(outputs) if found.scores else None, found.classes)
    if answers.predictions is not None:
        return spelt(answers.predictions.tolist())
    if answers.amounts is None:
        raise ValueError("it gives neither a class nor an amount")
    return answers.amounts


def spelt(classes: Sequence[object]) -> Array:
    return np.array([spell(each) for each in classes], str)


def _joined(parts: Sequence[Any], rows: int) -> Any:
    if isinstance(parts[0], list):
        return list(chain.from_iterable(parts))
    values = np.concatenate([np.ravel(part) for part in parts])
    # Boxes and the like are no answer, and must not pass for one.
    is_even = len({np.size(part) for part in parts[:-1]}) <= 1 and values.size % rows == 0
    return values.reshape(rows, -1) if is_even else np.zeros((rows, 0))


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
