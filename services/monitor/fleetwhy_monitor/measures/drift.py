"""How far a distribution has moved from its reference, from 0 to 1, beyond what sampling explains.

`sigmas` is how many standard errors count as chance. Taking them off keeps a window with few rows near 0.
"""

import numpy as np
from numpy.typing import NDArray

from fleetwhy_edge.summaries import Moments, Tally
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.reference import References

_FEWEST_VALUES = 5
_RESOLUTION = 1e-6
"""Relative to a value. Below it, a difference is the rounding of float32."""


def numeric_drift(window: Moments, reference: Moments, sigmas: float) -> Floats:
    """The 2-Wasserstein distance d of two normal curves, in deviations of the reference, as d / (1 + d)."""
    rows = np.where(window.count > 0, window.count, np.nan)
    known = np.where(reference.count >= _FEWEST_VALUES, reference.count, np.nan)
    unit = np.maximum(reference.deviation, _RESOLUTION * np.abs(reference.mean) + 1e-30)
    shift = (window.mean - reference.mean) / unit
    stretch = np.nan_to_num((window.deviation - reference.deviation) / unit)
    # With heavy tails the spread of a sample is less certain. How far the extremes reach stands in for kurtosis.
    reach = np.fmax(reference.highest - reference.mean, reference.mean - reference.lowest) / unit
    kurtosis = np.maximum(3, reach**2 / 3)
    chance = sigmas**2 * (1 / rows + 1 / known) * (1 + sigmas**2 / known)
    excess = np.maximum(shift**2 - chance, 0) + np.maximum(stretch**2 - chance * (kurtosis - 1) / 4, 0)
    distance = np.sqrt(excess)
    result: Floats = distance / (1 + distance)
    return result


def category_drift(window: Tally, references: References, sigmas: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The total variation distance, and which entries are categories that the reference never had."""
    rows = window.per_group()
    known, seen = references.total(rows), references.occurrences(window)
    kinds = references.total(window.per_group(seen == 0))
    overlap = window.per_group(np.minimum(window.count / rows[window.group], ratio(seen, known[window.group])))
    error = np.sqrt(ratio(rows + known, rows * known))
    chance = error * np.where(kinds > 1, 0.4 * np.sqrt(np.maximum(kinds - 1, 0)) + 0.35 * sigmas, 0)
    # Where the reference kept meeting new values, as with serial numbers, one more is no news.
    closed = known >= _FEWEST_VALUES * np.maximum(kinds, 1)
    new = (seen == 0) & closed[window.group]
    distance = np.maximum(1 - overlap - chance, ratio(window.per_group(window.count * new), rows))
    return np.where(closed, distance, np.nan), new
