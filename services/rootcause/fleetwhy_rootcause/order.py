"""Which of an incident's metrics moved first."""

from datetime import timedelta
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fleetwhy_schemas.incident import Incident, Onset

Pair = tuple[str, str]
"""Two metrics, in alphabetical order."""
WAYS = ("before", "with", "after")
"""How the first of a pair moved, against the second."""
USUAL = np.array([0.15, 0.7, 0.15])
"""How often a cause never seen moves two metrics in each way."""

_MOST_METRICS = 5
_LAGS = np.arange(1.0, 25)
_LAG_CHANCES = _LAGS**-1.5 / (_LAGS**-1.5).sum()
_ROUNDING = 0.08
"""The variance, in windows, that is left between two certain onsets."""


def orders(incident: Incident, window: timedelta) -> dict[Pair, NDArray[np.float64]]:
    """For each pair of its strongest symptoms: how well each way fits their onsets, adding up to 1."""
    strongest = sorted(incident.symptoms, key=lambda symptom: -abs(symptom.shift))
    onsets = sorted([(each.metric, each.onset) for each in strongest if each.onset][:_MOST_METRICS])
    return {(a, b): _fits(first, second, window) for (a, first), (b, second) in combinations(onsets, 2)}


def lesson(fits: NDArray[np.float64]) -> NDArray[np.float64]:
    """What a case adds to the count of each way: nothing if its onsets are too vague to prefer one."""
    counts: NDArray[np.float64] = fits * USUAL / (fits @ USUAL) * (3 * fits.max() - 1) / 2
    return counts


def _fits(first: Onset, second: Onset, window: timedelta) -> NDArray[np.float64]:
    lag = (second.time - first.time) / window
    variance = _ROUNDING + (first.error_minutes**2 + second.error_minutes**2) * (timedelta(minutes=1) / window) ** 2
    # An onset is mostly exact and now and then far off, so the tails are heavy.
    before, together, after = ((1 + (lag - lags) ** 2 / (2 * variance)) ** -2.5 for lags in (_LAGS, 0, -_LAGS))
    fits = np.array([before @ _LAG_CHANCES, together, after @ _LAG_CHANCES])
    shares: NDArray[np.float64] = fits / fits.sum()
    return shares
