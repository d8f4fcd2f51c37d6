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


def numeric_drift(window: Moments, reference: Moments, sigmas: Floats | float) -> Floats:
    """The 2-Wasserstein distance d of two normal curves, in deviations of the reference, as d / (1 + d)."""
    rows = np.where(window.count > 0, window.count, np.nan)
    known = np.where(reference.count >= _FEWEST_VALUES, reference.count, np.nan)
    unit = np.maximum(reference.deviation, _RESOLUTION * np.abs(reference.mean) + 1e-30)
    shift = (window.mean - reference.mean) / unit
    stretch = np.nan_to_num((window.deviation - reference.deviation) / unit)
    # Chance is judged by the wider of the two, so that one wild value in a window is not taken for drift.
    width, usual = np.fmax(window.deviation / unit, 1) ** 2, _spread_noise(reference)
    margin = sigmas**2 * (1 + sigmas**2 / known)
    excess = np.maximum(shift**2 - margin * (width / rows + 1 / known), 0)
    excess += np.maximum(
        stretch**2 - margin * (np.maximum(width * _spread_noise(window), usual) / rows + usual / known), 0
    )
    distance = np.sqrt(excess)
    result: Floats = distance / (1 + distance)
    return result


def _spread_noise(moments: Moments) -> Floats:
    """n times the relative variance of a deviation: (kurtosis - 1) / 4. The extremes give an idea of kurtosis."""
    reach = ratio(np.fmax(moments.highest - moments.mean, moments.mean - moments.lowest), moments.deviation) ** 2
    noise: Floats = (np.fmax(3, np.maximum(reach / 3, ratio(reach**2, moments.count))) - 1) / 4
    return noise


def category_drift(window: Tally, references: References, sigmas: Floats | float) -> tuple[Floats, NDArray[np.bool_]]:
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
