"""Models with a step in front that takes the inputs back to their levels from before the incident."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fleetwhy_actions.simulation.graphs import Graph
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.samples import feed_of
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.wire import Sample

_MOVED = 4
"""In standard errors."""
_MOST_SCALE = 100


@dataclass(frozen=True)
class _Levels:
    mean: Array
    spread: Array
    missing: Array

    @classmethod
    def of(cls, rows: Array, pooled: bool) -> "_Levels":
        values = np.ma.masked_invalid(rows.reshape(-1, 1) if pooled else rows)
        mean, spread = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        return cls(np.ma.filled(mean, 0), np.ma.filled(spread, 0), np.ma.getmaskarray(values).mean(axis=0))


def corrections(content: bytes, now: Sequence[Sample], healthy: Sequence[Sample]) -> Iterator[tuple[str, bytes]]:
    """What each does, in words, and the model. They are to be chosen from."""
    ours, theirs = _rows(now), _rows(healthy)
    if not (names := [name for name in ours if name in theirs and ours[name].shape[1:] == theirs[name].shape[1:]]):
        raise ValueError("the model has no input of real numbers with the same shape as before the incident")
    error = (1 / len(now) + 1 / len(healthy)) ** 0.5
    for way in ("shifted", "shifted and scaled", "shifted and scaled as a whole"):
        graph, moved = Graph(content), list[str]()
        for name in names:
            is_whole = way.endswith("whole")
            present, past = _Levels.of(ours[name], is_whole), _Levels.of(theirs[name], is_whole)
            has_moved = _has_moved(present, past, error) | is_whole
            _correct(graph, name, ours[name].dtype, present, past, has_moved, scales="scaled" in way)
            columns, places = now[0].tensors[name].columns, np.flatnonzero(has_moved).tolist()
            if is_whole or not columns:
                moved += [name if is_whole else f"{w.count(len(places), 'value')} of {name}"] if places else []
            else:
                moved += [columns[place] for place in places]
        if moved:
            yield f"{w.listing(moved)} {way}", graph.content()


def _rows(samples: Sequence[Sample]) -> dict[str, Array]:
    feeds = [feed_of([each]) for each in samples]
    floats = [name for name, tensor in feeds[0].items() if tensor.dtype.kind == "f"]
    return {name: np.stack([feed[name].reshape(samples[0].tensors[name].shape) for feed in feeds]) for name in floats}


def _has_moved(present: _Levels, past: _Levels, error: float) -> Array:
    noise = _MOVED * error * np.hypot(present.spread, past.spread) / 2**0.5
    moved: Array = (abs(present.mean - past.mean) > noise) | (abs(present.spread - past.spread) > noise)
    return moved | (present.missing > past.missing + error)


def _correct(
    graph: Graph, name: str, dtype: np.dtype, present: _Levels, past: _Levels, has_moved: Array, scales: bool
) -> None:
    # A sensor that is stuck says nothing, so it gets its old mean.
    ratio = np.divide(past.spread, present.spread, out=np.zeros_like(past.spread), where=present.spread > 0)
    scale = np.where(has_moved & scales, np.minimum(ratio, _MOST_SCALE), 1)
    offset = np.where(has_moved, past.mean - scale * present.mean, 0)
    scaled = graph.step("Mul", name, scale.astype(dtype), in_front=True)
    result = graph.step("Add", scaled, offset.astype(dtype), in_front=True)
    if (present.missing > past.missing).any():
        gaps = graph.step("IsNaN", result, in_front=True)
        result = graph.step("Where", gaps, past.mean.astype(dtype), result, in_front=True)
    graph.rename(name, result)
