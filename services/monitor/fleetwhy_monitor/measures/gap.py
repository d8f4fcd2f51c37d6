"""The gap between a model's accuracy and its confidence, followed through the labels as they arrive.

A hidden Markov filter on a grid of gaps. The gap creeps, and now and then it jumps, as under concept drift. So a
steady gap is averaged over many windows, while labels that contradict it soon outweigh all that came before.
"""

from itertools import pairwise

import numpy as np

from fleetwhy_edge.summaries.groups import Floats, Ints

QUANTILES = (0.05, 0.5, 0.95)
_STEPS = np.linspace(-3.22, 3.13, 128)
_GAPS = 0.08 * np.sinh(_STEPS)
"""From -1 to 0.9, and finest near 0."""
UNKNOWN: Floats = np.cosh(_STEPS) ** -0.5 / (np.cosh(_STEPS) ** -0.5).sum()
"""The belief before any label."""
_AFTER_JUMP = np.cosh(_STEPS) ** 0.5 / (np.cosh(_STEPS) ** 0.5).sum()
_JUMP, _CREEP, _PER_LABELS = 0.01, 0.1, 50
"""The chances of a jump, and of a step to either neighbour on the grid, in a window with that many labels or more."""
_SUREST = 1e-3
_OVERSHOOT = 0.01
_AT_ONCE = 256
"""Windows. So many beliefs fit into the processor's cache."""


def follow(beliefs: Floats, device: Ints, count: Floats, hits: Floats, promised: Floats) -> Floats:
    """The `QUANTILES` of the gap after each window of labels. Windows are sorted by device, and then by time.

    `beliefs` has a row for each device, and is brought up to date.
    """
    turn = np.arange(len(device)) - np.searchsorted(device, device)
    order, result = np.argsort(turn, kind="stable"), np.empty((len(device), len(QUANTILES)))
    for first in range(0, len(order), _AT_ONCE):
        rows = order[first : first + _AT_ONCE]
        chances = _likelihood(count[rows, None], hits[rows, None], promised[rows, None])
        pace, owners = np.minimum(count[rows, None] / _PER_LABELS, 1), device[rows]
        # All devices take their turn together; only a device's own windows have to wait for each other.
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(turn[rows])) + 1).tolist(), len(rows)]):
            belief = chances[start:stop]
            belief *= _aged(beliefs[owners[start:stop]], pace[start:stop])
            belief /= belief.sum(axis=1, keepdims=True)
            beliefs[owners[start:stop]] = belief
        result[rows] = _quantiles(chances)
    return result


def _likelihood(count: Floats, hits: Floats, promised: Floats) -> Floats:
    """Gaps that lead past 0 or 1 fit a flawless run equally well, and would hide a later loss of confidence."""
    wanted = promised + _GAPS
    accuracy = wanted.clip(_SUREST, 1 - _SUREST)
    fit = hits * np.log(accuracy) + (count - hits) * np.log(1 - accuracy) - ((wanted - accuracy) / _OVERSHOOT) ** 2
    chances: Floats = np.exp(np.maximum(fit - fit.max(axis=1, keepdims=True), -80))
    return chances


def _aged(belief: Floats, pace: Floats) -> Floats:
    flow = (belief[:, 1:] - belief[:, :-1]) * (_CREEP * pace)
    belief[:, :-1] += flow
    belief[:, 1:] -= flow
    belief += (_AFTER_JUMP - belief) * (_JUMP * pace)
    return belief


def _quantiles(beliefs: Floats) -> Floats:
    below, rows = beliefs.cumsum(axis=1), np.arange(len(beliefs))[:, None]
    place = np.column_stack([(below >= share).argmax(axis=1) for share in QUANTILES])
    between = place + 0.5 - (below[rows, place] - QUANTILES) / beliefs[rows, place]
    return np.asarray(np.interp(between, np.arange(len(_GAPS)), _GAPS))
