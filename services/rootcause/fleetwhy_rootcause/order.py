"""Which of an incident's metrics moved first."""

from datetime import timedelta
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fleetwhy_schemas.incident import Incident

Pair = tuple[str, str]
"""Two metrics, in alphabetical order."""
WAYS = ("before", "with", "after")
"""How the first of a pair moved, against the second."""
USUAL = np.array([0.15, 0.7, 0.15])
"""How often a cause never seen moves two metrics in each way."""

_MOST_METRICS = 5
_LAGS = np.arange(-24.0, 25)
_LAG_CHANCES = np.column_stack([_LAGS > 0, _LAGS == 0, _LAGS < 0]) * np.abs(_LAGS[:, None]).clip(1) ** -1.5
_LAG_CHANCES /= _LAG_CHANCES.sum(axis=0)
"""By lag, in windows, and way."""
_ROUNDING = 0.08
"""The variance, in windows, that is left between two certain onsets."""


def orders(incident: Incident, window: timedelta) -> tuple[tuple[Pair, ...], NDArray[np.float64]]:
    """The pairs of its strongest symptoms; and for each, how well each way fits their onsets, adding up to 1."""
    strongest, minute = (
        sorted(incident.symptoms, key=lambda symptom: -abs(symptom.shift)),
        timedelta(minutes=1) / window,
    )
    onsets = [
        (each.metric, (each.onset.time - incident.started_at) / window, (each.onset.error_minutes * minute) ** 2)
        for each in strongest
        if each.onset
    ]
    pairs = list(combinations(sorted(onsets[:_MOST_METRICS]), 2))
    gaps = np.array([(b[1] - a[1], 2 * (_ROUNDING + a[2] + b[2])) for a, b in pairs]).reshape(-1, 2)
    # An onset is mostly exact and now and then far off, so the tails are heavy.
    fits = (1 + (gaps[:, :1] - _LAGS) ** 2 / gaps[:, 1:]) ** -2.5 @ _LAG_CHANCES
    return tuple((a[0], b[0]) for a, b in pairs), fits / fits.sum(axis=1, keepdims=True)


def lessons(fits: NDArray[np.float64]) -> NDArray[np.float64]:
    """What a case adds to the count of each pair's ways: nothing if its onsets are too vague to prefer one."""
    counts: NDArray[np.float64] = fits * USUAL * ((3 * fits.max(axis=1) - 1) / 2 / (fits @ USUAL))[:, None]
    return counts
