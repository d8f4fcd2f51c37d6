"""One device or group against another: the difference, whether it holds like for like, and what else differs."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fleetwhy_explainer.operator.attributes import DEVICE
from fleetwhy_explainer.operator.difference import Difference, Sums
from fleetwhy_explainer.operator.pooling import Ints, Mask
from fleetwhy_explainer.operator.scope import IN_INCIDENTS, Periods, Scope
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.errors import InputError

_PERIODS = 112
_OTHERS = 40
_DEVICE_DAYS = 150_000
"""The other metrics together are read on about this many; beyond it, on an even sample of the days."""
_WORTH_NAMING = 0.2


@dataclass(frozen=True)
class Unlike:
    """An attribute whose values are spread differently over the two sides."""

    name: str
    apart: float
    """The share of a side that would have to change its value to match the other."""
    shares: list[tuple[str, float, float]]
    """The values that differ most, with their shares of each side."""
    within: float | None
    """The difference where both sides have the same value."""


@dataclass(frozen=True)
class Comparison:
    periods: Periods
    difference: Difference
    margin: float | None
    same_time: float | None
    same_devices: float | None
    attributes: list[Unlike]
    metrics: list[tuple[Metric, Difference]]
    """The others, by the size of their difference."""
    days: tuple[int, int]
    """On how many days the other metrics were compared, and how many there are."""


def compare(scope: Scope, metric: Metric, a: str, b: str) -> Comparison:
    """`a` and `b` are choices such as `model=v7`. What is in `a` is never in `b`, which is by default all the rest."""
    periods, sides = scope.periods(_PERIODS), _sides(scope, a, b)
    difference = _difference(scope, metric, sides, periods.firsts)
    if not difference.a.devices or not difference.b.devices:
        empty = (b or "the others") if difference.a.devices else a
        raise InputError(f"there is no {metric.name} for {empty} in this span; try a longer one, or another choice")
    days = np.array([start.toordinal() for start in periods.starts])
    compared = {DEVICE} | {scope.parts(choice)[0] for choice in (a, b) if choice}
    middles = scope.hours[(periods.firsts + np.append(periods.firsts[1:], len(scope.hours))) // 2]
    unlike = (_unlike(scope, name, middles, difference) for name in scope.attributes if name not in compared)
    others, sampled = _others(scope, metric, sides)
    return Comparison(
        periods=periods,
        difference=difference,
        margin=difference.margin(days - days[0]),
        same_time=difference.within(np.arange(len(days))),
        same_devices=difference.within(np.arange(len(scope.numbers))[:, None]),
        attributes=sorted((each for each in islice(unlike, _OTHERS) if each), key=lambda each: -each.apart),
        metrics=sorted(others, key=lambda pair: -pair[1].spreads),
        days=(sampled, len(np.unique(scope.days))),
    )


def suggestions(scope: Scope) -> list[tuple[str, str, str]]:
    """For each attribute that varies within the span, its two commonest values."""
    found = []
    for name in islice(scope.choices(), _OTHERS):
        values = scope.attributes[name].values
        counts = np.bincount(scope.codes(name, scope.hours[:: -(-len(scope.hours) // 24)]).ravel())[1:]
        if np.count_nonzero(counts) > 1:
            first, second = np.argsort(-counts, kind="stable")[:2] + 1
            found.append((name, values[first], values[second]))
    return found


def _sides(scope: Scope, a: str, b: str) -> tuple[Mask, Mask]:
    first = scope.having(a)
    return first, scope.having(b) & ~first if b else ~first


def _difference(scope: Scope, metric: Metric, sides: tuple[Mask, Mask], firsts: Ints) -> Difference:
    values, weights = scope.read(metric)
    return Difference(*(Sums.of(values, weights, side, firsts) for side in sides))


def _unlike(scope: Scope, name: str, hours: Ints, difference: Difference) -> Unlike | None:
    codes, values = scope.codes(name, hours).astype(np.int64), scope.attributes[name].values
    counts = [np.bincount(codes[side.weights > 0], minlength=len(values)) for side in (difference.a, difference.b)]
    a, b = (each / each.sum() for each in counts)
    if (apart := float(np.abs(a - b).sum() / 2)) < _WORTH_NAMING:
        return None
    shares = [(values[code], float(a[code]), float(b[code])) for code in (np.argmax(a - b), np.argmax(b - a))]
    return Unlike(name, apart, shares, difference.within(codes))


def _others(scope: Scope, metric: Metric, sides: tuple[Mask, Mask]) -> tuple[list[tuple[Metric, Difference]], int]:
    metrics = [each for each in scope.metrics.values() if each not in (metric, IN_INCIDENTS)][:_OTHERS]
    rows = np.flatnonzero(((sides[0] | sides[1]) & scope.chosen).any(axis=1))
    most = max(_DEVICE_DAYS // (max(len(metrics), 1) * len(rows)), 4)
    days = [np.unique(scope.days[side.any(axis=0)]) for side in sides]
    if len(taken := np.union1d(*days)) > most:
        taken = np.union1d(*(_spread(each, most // 2) for each in days))
    kept, names = np.isin(scope.days, taken), list(scope.devices)
    part = replace(scope.only([names[row] for row in rows]), hours=scope.hours[kept])
    first, second = (side[np.ix_(rows, kept)] for side in sides)
    pairs = [(each, _difference(part, each, (first, second), np.zeros(1, np.int64))) for each in metrics]
    return [pair for pair in pairs if not np.isnan(pair[1].value)], len(taken)


def _spread(days: Ints, most: int) -> Ints:
    """Evenly, but never a whole number of weeks apart."""
    step = -(-len(days) // most)
    return days[step // 2 :: step + (step % 7 == 0)]
