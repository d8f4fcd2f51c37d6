"""When each metric of an incident began to move."""

import numpy as np

from fleetwhy_monitor.arrays import Floats
from fleetwhy_monitor.incidents.problem import Deviation
from fleetwhy_monitor.normal.noise import Noise
from fleetwhy_monitor.normal.spikes import uncut
from fleetwhy_monitor.trail import LOOKBACK, Trail

_BEFORE = 24
"""A metric may lead the incident's start, and its level before it moved has to be seen too."""
IN_REACH = LOOKBACK - _BEFORE
"""For this many windows after its start, all that bears on an incident's onsets can still be read."""
_COMMON_NOISE, _UNEVEN = 0.08, 0.12
"""The variance that more devices do not average away, and how much a fault wavers, as a share of its size."""
_LEVEL_PRECISION = 4.0
"""How firmly a metric is expected to have been at its normal before it moved."""
_LEAST = 0.4
"""A metric that has moved less than this is far from being a symptom."""
_CLEAR = 4.0
"""The log-likelihood ratio that a beginning needs."""


def onsets(trail: Trail, noise: Noise, problem: Deviation, now: int) -> dict[int, tuple[int, float]]:
    """As before, once the start is out of reach, or was erased because the incident had ended and has come back."""
    since, members = max(problem.start - _BEFORE, now - LOOKBACK), problem.members
    if since >= problem.start or not trail.totals(problem.start, problem.opened, members)[1].any():
        return problem.onsets
    shifts, counts = trail.shifts(since, problem.end or now, members)
    sums, counts = np.einsum("tdm->tm", uncut(shifts)), np.einsum("tdm->tm", counts)
    found = _fit(sums, counts, noise.over(4).take(members, 0).sum(0) / len(members), problem.start - since)
    return {metric: (since + row, error) for metric, (row, error) in found.items()}


def _fit(sums: Floats, counts: Floats, variance: Floats, start: int) -> dict[int, tuple[int, float]]:
    """By metric: the row in which it began to move, and the standard error of that in rows.

    `sums` and `counts` are of the members' shifts, by row and metric, and `start` is the incident's row. A step and a
    ramp are fitted from every row, and weighed by their likelihood. So a faint or gradual move gets a wide error, and
    does not pass for a late one.
    """
    size = sums[start:].sum(0) / np.maximum(counts[start:].sum(0), 1) - sums[:start].sum(0) / (
        counts[:start].sum(0) + 4
    )
    metrics = (np.abs(size) > _LEAST).nonzero()[0]
    sums, counts, variance, size = (each.take(metrics, -1) for each in (sums, counts, variance, size))
    each = 1 / (variance + counts * (_COMMON_NOISE + (_UNEVEN * size) ** 2))
    # Backwards, a running sum is the product with a step from each row, and a running sum of that with a ramp.
    steps = np.array([counts * each, sums * each * np.sign(size)])[:, ::-1].cumsum(1, np.float64)
    ramps = steps.cumsum(1)
    covered, along = np.array([steps, ramps]).swapaxes(0, 1)
    level = covered / (steps[0, -1] + _LEVEL_PRECISION)
    power = np.array([steps[0], 2 * ramps[0].cumsum(0) - ramps[0]]) - covered * level
    fits = (along - level * steps[1, -1]).clip(0, np.inf) ** 2 / (2 * power + 1e-9)
    fits = fits[:, ::-1] * (counts > 0)
    best = np.maximum(*fits).max(0)
    moved = (best > _CLEAR).nonzero()[0]
    chances = np.exp(fits[..., moved] - best[moved]).sum(0)
    chances /= chances.sum(0)
    middle = (chances.cumsum(0) >= 0.5).argmax(0)
    errors = np.sqrt((chances * (np.arange(len(sums))[:, None] - middle) ** 2).sum(0))
    return dict(zip(metrics[moved].tolist(), zip(middle.tolist(), errors.tolist(), strict=True), strict=True))
