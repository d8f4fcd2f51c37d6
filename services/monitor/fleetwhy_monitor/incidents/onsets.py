"""When each metric of an incident began to move."""

import numpy as np

from fleetwhy_monitor.arrays import Floats, mean, ratio, totals
from fleetwhy_monitor.incidents.problem import Deviation
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.normal.spikes import uncut
from fleetwhy_monitor.trail import LOOKBACK, Trail

_BEFORE = 24
"""A metric may lead the incident's start, and its level before it moved has to be seen too."""
_COMMON_NOISE, _UNEVEN = 0.08, 0.12
"""The variance that more devices do not average away, and how much a fault wavers, as a share of its size."""
_LEVEL_PRECISION = 4.0
"""How firmly a metric is expected to have been at its normal before it moved."""
_CLEAR = 4.0
"""The log-likelihood ratio that a beginning needs."""


def onsets(trail: Trail, noise: Noise, problem: Deviation, now: int) -> dict[int, tuple[int, float]]:
    """As before, once the start is out of reach, or was erased because the incident had ended and has come back."""
    since, members = max(problem.start - _BEFORE, now - LOOKBACK), problem.members
    if since >= problem.start or not trail.totals(problem.start, problem.opened)[1][members].any():
        return problem.onsets
    sums, counts = totals(uncut(trail.shifts[trail.rows(since, now), members]), 1)
    found = _fit(sums, counts, mean(noise.over(4)[members]), problem.start - since)
    return {metric: (since + row, error) for metric, (row, error) in found.items()}


def _fit(sums: Floats, counts: Floats, variance: Floats, start: int) -> dict[int, tuple[int, float]]:
    """By metric: the row in which it began to move, and the standard error of that in rows.

    `sums` and `counts` are of the members' shifts, by row and metric, and `start` is the incident's row. A step and a
    ramp are fitted from every row, and weighed by their likelihood. So a faint or gradual move gets a wide error, and
    does not pass for a late one.
    """
    shifts, rows = ratio(sums, counts, 0).astype(np.float64), np.arange(len(sums))
    size = ratio(sums[start:].sum(0), counts[start:].sum(0), 0) - sums[:start].sum(0) / (counts[:start].sum(0) + 4)
    weights = 1 / (ratio(variance + 0 * counts, counts, np.inf) + _COMMON_NOISE + (_UNEVEN * size) ** 2)
    ramps = np.maximum(rows - rows[:, None] + 1.0, 0)
    shapes = np.stack([ramps.clip(0, 1), ramps])
    total, covered = weights.sum(0) + _LEVEL_PRECISION, shapes @ weights
    along = shapes @ (weights * shifts) - covered * (weights * shifts).sum(0) / total
    power = shapes**2 @ weights - covered**2 / total
    fits = np.maximum(along * np.sign(size), 0) ** 2 / (2 * power + 1e-9) * (counts > 0)
    best = fits.max((0, 1))
    chances = np.exp(fits - best).sum(0)
    chances /= chances.sum(0)
    middle = (chances.cumsum(0) >= 0.5).argmax(0)
    errors = np.sqrt((chances * (rows[:, None] - middle) ** 2).sum(0))
    return {metric: (int(middle[metric]), float(errors[metric])) for metric in np.flatnonzero(best > _CLEAR).tolist()}
