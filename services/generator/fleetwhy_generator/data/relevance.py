"""How much of the target each input explains alone."""

import numpy as np

from fleetwhy_generator.data.dataset import Array

_BINS = 16


def relevance(inputs: Array, target: Array, classes: int, is_text: Array) -> Array:
    """From 0 to 1: the share of the target's variance (or Gini impurity) between an input's bins, less chance."""
    goal = target if classes else (target - target.mean()) / (target.std() or 1)
    bins = int(np.clip(len(target) // 10, 2, _BINS))
    found = [
        _explained(_binned(column, text, bins), goal, classes) for column, text in zip(inputs.T, is_text, strict=True)
    ]
    return np.array(found)


def _binned(column: Array, is_text: bool, bins: int) -> Array:
    """Missing values have a bin of their own."""
    missing = np.isnan(column)
    if is_text or missing.all():
        return np.where(missing, 0, column + 1).astype(np.int64)
    known = np.sort(column[~missing])
    edges = np.unique(known[np.arange(bins) * len(known) // bins])
    return np.where(missing, 0, 1 + np.searchsorted(edges, column))


def _explained(bins: Array, goal: Array, classes: int) -> float:
    sizes = np.bincount(bins)
    sums: Array
    if classes:
        sums = np.bincount(bins * classes + goal, minlength=len(sizes) * classes).reshape(-1, classes)
    else:
        sums = np.bincount(bins, goal)[:, None]
    overall = float((sums.sum(axis=0) ** 2).sum()) / len(goal)
    between = ((sums**2).sum(axis=1) / np.maximum(sizes, 1)).sum() - overall
    unexplained = 1 - between / max(len(goal) - overall, 1e-9)
    return float(np.clip(1 - unexplained * (len(goal) - 1) / max(len(goal) - int(np.count_nonzero(sizes)), 1), 0, 1))
