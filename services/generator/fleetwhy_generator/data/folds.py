"""Which rows a model learns from, and on which others it is judged."""

import math
from dataclasses import dataclass

import numpy as np

from fleetwhy_generator.data.dataset import Array, Dataset, stratified_lots

_CUTS = (0.2, 0.4, 0.6, 0.8)
_FEWEST_TRAINING_ROWS = 4
_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS = 8000, 150_000


@dataclass(frozen=True)
class Fold:
    training: Array
    held_out: Array


def forward_folds(data: Dataset) -> list[Fold]:
    """Each learns up to a time and is judged on all that follows, as a model on a device is.

    Rows of one time stay together, and the latest rows count in every fold. The latest fold comes first. The earliest
    follows, since it is the cheapest and has most drift ahead of it.
    """
    assert data.times is not None
    starts = np.flatnonzero(np.diff(data.times)) + 1
    changes = np.flatnonzero(np.diff(data.target)) + 1
    starts = starts[starts >= max(int(changes[0]) + 1, _FEWEST_TRAINING_ROWS)]
    cuts = sorted({int(starts[np.abs(starts - share * len(data)).argmin()]) for share in _CUTS if len(starts)})
    rows = np.arange(len(data))
    return [_fold(data, rows[:cut], rows[cut:]) for cut in cuts[-1:] + cuts[:-1]]


def shuffled_folds(data: Dataset, originals: Array) -> list[Fold]:
    """Each has its share of every class. A copy goes with its original, so that no row is both learnt and asked."""
    count = 5 if len(data) < 1000 else 4 if len(data) < 5000 else 3
    firsts, group = np.unique(originals, return_inverse=True)
    strata = data.target[firsts] if data.classes else np.zeros(len(firsts), np.int64)
    place = np.empty(len(firsts), np.int64)
    place[np.lexsort((stratified_lots(strata), strata))] = np.arange(len(firsts)) % count
    splits = [(np.flatnonzero(place[group] != n), np.flatnonzero(place[group] == n)) for n in range(count)]
    return [_fold(data, training, rest) for training, rest in splits if len(rest) and np.ptp(data.target[training])]


def find_originals(data: Dataset) -> Array:
    """For each row, the first with the same inputs; but itself where inputs have so few values that rows must recur."""
    cells = np.ascontiguousarray(data.inputs)
    _, firsts, kind = np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    possible = math.prod(len(np.unique(column)) for column in cells[firsts[:2000], :50].T)
    return firsts[kind] if possible > 10 * len(firsts) and len(firsts) >= 10 else np.arange(len(data))


def _fold(data: Dataset, training: Array, held_out: Array) -> Fold:
    return Fold(training, data.sample(held_out, min(_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS // max(len(data.classes), 1))))
