"""Whether a change has moved a metric by more than chance would.

Each device is compared with itself, during the incident before the change and since. The devices of one window are
averaged first, so that noise which they share counts once. What the incident's untouched devices gained in the same
time is taken off. The few windows of a trial cannot show noise that drifts, so the days before the incident do.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetwhy_schemas.plan import tidy
from fleetwhy_schemas.rollout import Effect

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
_CHANCE = 0.001
"""Of a wrong verdict at one look. It is this small because there is a look after every window."""
_FEWEST_WINDOWS = 3
"""Before a change is called better, so that harm to another objective has had time to show."""
_LEAST_USE = 0.25
"""A change that surely closes less than this share of the gap to normal leaves things the same."""
_KNOWN_NOISE = 6
"""The degrees of freedom that a floor under the noise is worth."""
_STRETCHES = 6
"""The windows before the incident have to hold so many stretches, to show how far those differ."""


@dataclass(frozen=True)
class Watched:
    metric: str
    sign: float
    """1 where higher is better, -1 where lower is."""
    normal: float | None = None
    """Set for a symptom. Any other metric is watched only for harm."""
    noise: float = 0
    """The standard deviation of one healthy window, where that is known."""
    objective: float | None = None


class Cells(NamedTuple):
    """By window and device."""

    values: Floats
    counts: Floats | None
    """The observations behind each value."""
    usual: Flags
    """Before the incident."""
    before: Flags
    after: Flags


class _Move(NamedTuple):
    before: float
    size: float
    margin: float
    windows: int
    windows_before: int
    spread: float


def effect(watched: Watched, changed: Cells, untouched: Cells) -> Effect | None:
    """None until a changed device has a value on both sides."""
    if (own := _move(changed, watched.noise)) is None:
        return None
    raw = gain = watched.sign * own.size
    margin, usual = own.margin, _usual(changed)
    if (others := _move(untouched, watched.noise)) and np.isfinite(others.margin):
        gain, margin = raw - watched.sign * others.size, float(np.hypot(margin, others.margin))
        usual -= _usual(untouched)
    if not np.isfinite(margin):
        return None
    margin = max(margin, _wander(usual[~np.isnan(usual)], own.windows_before, own.windows))
    return Effect(
        metric=watched.metric,
        before=tidy(own.before),
        after=tidy(own.before + own.size),
        gain=tidy(gain),
        margin=tidy(margin),
        windows=own.windows,
        verdict=_verdict(watched, own, gain, margin),
    )


def _verdict(watched: Watched, own: _Move, gain: float, margin: float) -> Literal["better", "worse", "same", "unclear"]:
    raw = watched.sign * own.size
    if gain < -margin and raw < -own.margin and _matters(watched, own):
        return "worse"
    if gain > margin and raw > own.margin and own.windows >= _FEWEST_WINDOWS:
        return "better"
    gap = 0 if watched.normal is None else watched.sign * (watched.normal - own.before)
    return "same" if gap > 0 and max(gain, raw) + margin < _LEAST_USE * gap else "unclear"


def _matters(watched: Watched, own: _Move) -> bool:
    """A repair may cost a little of another objective."""
    if watched.normal is not None:
        return True
    if watched.objective is not None:
        return watched.sign * (own.before + own.size - watched.objective) < 0
    return abs(own.size) > 3 * own.spread


def _move(cells: Cells, noise: float) -> _Move | None:
    weights = np.ones_like(cells.values) if cells.counts is None else np.nan_to_num(cells.counts, nan=1).clip(0)
    weights, values = weights * ~np.isnan(cells.values), np.nan_to_num(cells.values)
    sides = [weights * cells.before, weights * cells.after]
    if not (paired := sides[0].any(axis=0) & sides[1].any(axis=0)).any():
        return None
    values, sides = values[:, paired], [side[:, paired] for side in sides]
    levels = np.average(values, axis=0, weights=sides[0])
    (_, earlier, first), (size, later, second) = (_series(values - levels, side) for side in sides)
    before, seen = float(np.average(levels, weights=sides[1].sum(axis=0))), sides[0] + sides[1]
    # Of one observation, so that a window of few counts for little.
    floor = noise**2 * float(seen[seen > 0].mean())
    if cells.counts is not None and values.min() >= 0 and values.max() <= 1:
        share = float(np.average(values, weights=seen))
        floor = max(floor, share * (1 - share))
    residuals, free = np.concatenate([first, second]), len(first) + len(second) - 2
    squares = float(residuals @ residuals)
    variance = max(squares / max(free, 1), floor)
    # Windows that resemble their neighbours say less than as many independent ones. Short series understate that.
    likeness = float(residuals[1:] @ residuals[:-1]) / squares if squares else 0
    likeness = min(max(likeness + (2 + 4 * max(likeness, 0)) / len(residuals) * (free > 4), 0), 0.9)
    lasting = max(squares / max(free, 1) * (1 + likeness) / (1 - likeness), floor)
    error = np.sqrt(lasting * (1 / earlier + 1 / later))
    margin = _quantile(free + _KNOWN_NOISE * (floor > 0)) * float(error) if free or floor else np.inf
    return _Move(before, size, margin, len(second), len(first), float(np.sqrt(variance / seen[seen > 0].mean())))


def _usual(cells: Cells) -> Floats:
    """By window, how far the devices were from their own levels before the incident; NaN without a value."""
    values = np.ma.masked_where(~cells.usual | np.isnan(cells.values), cells.values)
    usual: Floats = np.ma.filled((values - values.mean(axis=0)).mean(axis=1), np.nan)
    return usual


def _wander(usual: Floats, before: int, after: int) -> float:
    """The margin that the same comparison needs at times when nothing was changed."""
    if not (longest := len(usual) // _STRETCHES):
        return 0
    before, after = min(before, longest), min(after, longest)
    moves = np.convolve(usual, np.repeat([1 / after, -1 / before], [after, before]), "valid")
    # A quantile, since earlier incidents are among them. Four in five normal values are within 1.28 deviations.
    return _quantile(len(usual) // max(before, after)) * float(np.quantile(np.abs(moves), 0.8)) / 1.28


def _series(values: Floats, weights: Floats) -> tuple[float, float, Floats]:
    """The mean, its weight, and each window's distance from it on the scale of one observation."""
    totals = weights.sum(axis=1)
    means, totals = (values * weights).sum(axis=1)[totals > 0] / totals[totals > 0], totals[totals > 0]
    mean = float(np.average(means, weights=totals))
    return mean, float(totals.sum()), (means - mean) * np.sqrt(totals)


def _quantile(free: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(free, 1 - _CHANCE))
