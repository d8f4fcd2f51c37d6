"""How much likelier a signature is under a known profile than under a cause never seen."""

import math

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.features import Floats

_Singles = NDArray[np.float32]

_SCALES = np.exp(np.linspace(-1.8, 1.8, 11, dtype=np.float32))[:, None, None]
"""A fault is its profile's signature times one of these."""
_SCALE_PRIOR = (1 + (np.log(_SCALES[:, 0]) / 0.55) ** 2 / 4) ** -2.5
_LOG_SCALE_PRIOR = np.log(_SCALE_PRIOR / _SCALE_PRIOR.sum())
_VARIATION = 0.25
"""How much one shift varies between faults of one profile, relative to its size."""
_LEAK = 0.03
"""How much any metric may move, relative to the largest shift."""
_STILL_OR_MOVING = np.array([0.8, 0.2], np.float32)
"""The shares of metrics that an unknown cause leaves alone, and moves."""
_TAILS = 20
"""Degrees of freedom of Student's t. One odd metric does not rule a cause out."""


class Signatures:
    """What some profiles lead one to expect. A metric that either side lacks counts for nothing."""

    def __init__(self, sums: Floats, precisions: Floats, cases: Floats, strays: Floats) -> None:
        """`sums` and `precisions` are by profile and metric: of the shifts weighted by precision, and of that.

        `strays` is by metric: the chance that it moves for reasons of its own. That limits what it can rule out.
        """
        self.means = sums / np.maximum(precisions, 1e-6)
        self._known, self._strays = precisions > 1e-6, strays.astype(np.float32)
        doubt = 1 / np.where(self._known, precisions, 1)
        # Most metrics do not move, so a mean within its own noise is taken to be about zero.
        moved = self.means**2 / (self.means**2 + 2 * doubt)
        typical = self.means * moved
        spread = (
            doubt * (0.3 + 0.7 * moved)
            + (_VARIATION * typical) ** 2 * (1 + 1 / cases[:, None])
            + (_LEAK * np.abs(typical).max(axis=1, keepdims=True, initial=0)) ** 2
        )
        # Single precision takes half the time, and is exact beyond the digits of a confidence.
        self._typical, self._spread = _SCALES * typical.astype(np.float32), _SCALES**2 * spread.astype(np.float32)

    def compare(self, signature: Floats, noise: float) -> tuple[Floats, Floats]:
        """Log likelihood ratios by profile, and their parts by profile and metric at the scale that fits best."""
        is_there = signature == signature
        shifts = np.where(is_there, signature, 0).astype(np.float32)
        parts = _density(shifts - self._typical, noise + self._spread)
        parts *= (1 - self._strays) / _unknown(shifts, noise)
        parts += self._strays
        np.log(parts, out=parts)
        parts *= self._known & is_there
        totals = parts @ np.ones_like(shifts) + _LOG_SCALE_PRIOR
        best = parts[totals.argmax(axis=0), np.arange(len(self.means))]
        return np.logaddexp.reduce(totals, axis=0, dtype=float), best.astype(float)


def _unknown(shifts: _Singles, noise: float) -> _Singles:
    largest = float(np.abs(shifts).max(initial=0))
    variances = np.array([[noise + (_LEAK * largest) ** 2], [noise + max(0.7 * largest, 1.5) ** 2]], np.float32)
    density: _Singles = _STILL_OR_MOVING @ _density(shifts, variances)
    return density


def _density(errors: _Singles, variance: _Singles) -> _Singles:
    """Of Student's t, without the constant, which cancels in a ratio."""
    density: _Singles = errors * errors / variance
    density += _TAILS
    np.log(density, out=density)
    density -= math.log(_TAILS)
    density *= -(_TAILS + 1) / 2
    np.exp(density, out=density)
    density /= np.sqrt(variance)
    return density
