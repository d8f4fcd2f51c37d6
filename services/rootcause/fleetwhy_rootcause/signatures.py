"""How much likelier a signature is under a known profile than under a cause never seen."""

import numpy as np

from fleetwhy_rootcause.features import Floats

_SCALES = np.exp(np.linspace(-1.8, 1.8, 11))[:, None, None]
"""A fault is its profile's signature times one of these."""
_SCALE_PRIOR = (1 + (np.log(_SCALES[:, 0]) / 0.55) ** 2 / 4) ** -2.5
_LOG_SCALE_PRIOR = np.log(_SCALE_PRIOR / _SCALE_PRIOR.sum())
_VARIATION = 0.25
"""How much one shift varies between faults of one profile, relative to its size."""
_LEAK = 0.03
"""How much any metric may move, relative to the largest shift."""
_MOVING_SHARE = 0.2
"""The share of metrics that an unknown cause moves."""
_TAILS = 20
"""Degrees of freedom of Student's t. One odd metric does not rule a cause out."""


class Signatures:
    """What some profiles lead one to expect. A metric that either side lacks counts for nothing."""

    def __init__(self, sums: Floats, precisions: Floats, cases: Floats, strays: Floats) -> None:
        """`sums` and `precisions` are by profile and metric: of the shifts weighted by precision, and of that.

        `strays` is by metric: the chance that it moves for reasons of its own. That limits what it can rule out.
        """
        self.means = sums / np.maximum(precisions, 1e-6)
        self._known, self._strays = precisions > 1e-6, strays
        doubt = 1 / np.where(self._known, precisions, 1)
        # Most metrics do not move, so a mean within its own noise is taken to be about zero.
        moved = self.means**2 / (self.means**2 + 2 * doubt)
        typical = self.means * moved
        spread = (
            doubt * (0.3 + 0.7 * moved)
            + (_VARIATION * typical) ** 2 * (1 + 1 / cases[:, None])
            + (_LEAK * np.abs(typical).max(axis=1, keepdims=True, initial=0)) ** 2
        )
        self._typical, self._spread = _SCALES * typical, _SCALES**2 * spread

    def compare(self, signature: Floats, noise: float) -> tuple[Floats, Floats]:
        """Log likelihood ratios by profile, and their parts by profile and metric at the scale that fits best."""
        is_there = signature == signature
        shifts = np.where(is_there, signature, 0)
        parts = _density(shifts - self._typical, noise + self._spread)
        parts *= (1 - self._strays) / _unknown(shifts, noise)
        parts += self._strays
        np.log(parts, out=parts)
        parts *= self._known & is_there
        totals = parts @ np.ones(len(shifts)) + _LOG_SCALE_PRIOR
        best = totals.max(axis=0)
        return best + np.log(np.exp(totals - best).sum(axis=0)), parts[totals.argmax(axis=0), np.arange(len(best))]


def _unknown(shifts: Floats, noise: float) -> Floats:
    largest = float(np.abs(shifts).max(initial=0))
    variances = np.array([[noise + (_LEAK * largest) ** 2], [noise + max(0.7 * largest, 1.5) ** 2]])
    density: Floats = np.array([1 - _MOVING_SHARE, _MOVING_SHARE]) @ _density(shifts, variances)
    return density


def _density(errors: Floats, variance: Floats) -> Floats:
    """Of Student's t, without the constant, which cancels in a ratio."""
    density: Floats = errors * errors / variance
    density += _TAILS
    np.log(density, out=density)
    density -= np.log(_TAILS)
    density *= -(_TAILS + 1) / 2
    np.exp(density, out=density)
    density /= np.sqrt(variance)
    return density
