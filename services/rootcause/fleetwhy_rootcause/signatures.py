"""How much likelier a signature is under a known profile than under a cause never seen."""

import numpy as np

from fleetwhy_rootcause.features import Floats

_SCALES = np.exp(np.linspace(-1.8, 1.8, 11))
"""A fault is its profile's signature times one of these."""
_SCALE_PRIOR = (1 + (np.log(_SCALES) / 0.55) ** 2 / 4) ** -2.5
_LOG_SCALE_PRIOR = np.log(_SCALE_PRIOR / _SCALE_PRIOR.sum())
_VARIATION = 0.25
"""How much one shift varies between faults of one profile, relative to its size."""
_LEAK = 0.03
"""How much any metric may move, relative to the largest shift."""
_MOVING_SHARE = 0.2
"""The share of metrics that an unknown cause moves."""
_TAILS = 20
"""Degrees of freedom of Student's t. One odd metric does not rule a cause out."""


def compare(
    signature: Floats, noise: float, strays: Floats, means: Floats, precisions: Floats, cases: Floats
) -> tuple[Floats, Floats]:
    """Log likelihood ratios by profile, and their parts by profile and metric at the scale that fits best.

    `means` and `precisions` are by profile and metric. A metric that either side lacks counts for nothing.
    `strays` is by metric: the chance that it moves for reasons of its own. That limits what it can rule out.
    """
    known = (precisions > 1e-6) & ~np.isnan(signature)
    shifts = np.nan_to_num(signature)
    doubt = 1 / np.where(known, precisions, 1)
    # Most metrics do not move, so a mean within its own noise is taken to be about zero.
    moved = means**2 / (means**2 + 2 * doubt)
    typical = means * moved
    spread = (
        doubt * (0.3 + 0.7 * moved)
        + (_VARIATION * typical) ** 2 * (1 + 1 / cases[:, None])
        + (_LEAK * np.abs(typical).max(axis=1, keepdims=True, initial=0)) ** 2
    )
    scales = _SCALES[:, None, None]
    parts = _log_t(shifts - scales * typical, noise + scales**2 * spread) - _unknown(shifts, noise)
    parts = np.log((1 - strays) * np.exp(parts) + strays) * known
    totals = parts.sum(axis=2) + _LOG_SCALE_PRIOR[:, None]
    return np.logaddexp.reduce(totals, axis=0), parts[totals.argmax(axis=0), np.arange(len(means))]


def _unknown(shifts: Floats, noise: float) -> Floats:
    largest = np.abs(shifts).max(initial=0)
    still = np.log(1 - _MOVING_SHARE) + _log_t(shifts, noise + (_LEAK * largest) ** 2)
    moving = np.log(_MOVING_SHARE) + _log_t(shifts, noise + max(0.7 * largest, 1.5) ** 2)
    density: Floats = np.logaddexp(still, moving)
    return density


def _log_t(errors: Floats, variance: Floats | float) -> Floats:
    """Without the constant, which cancels in a ratio."""
    density: Floats = -0.5 * np.log(variance) - (_TAILS + 1) / 2 * np.log1p(errors**2 / (_TAILS * variance))
    return density
