"""One device or group against another: the difference, whether it holds like for like, and what else differs."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fleetwhy_explainer.operator.attributes import DEVICE, Attribute
from fleetwhy_explainer.operator.difference import Difference, Sums
from fleetwhy_explainer.operator.pooling import Floats, Ints, Mask
from fleetwhy_explainer.operator.scope import IN_INCIDENTS, Periods, Scope
from fleetwhy_runtime.store.rollups import HOUR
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


@dataclass(frozen=True)
class _Cells:
    """The periods in which a device has data on one side."""

    devices: Ints
    periods: Ints
    times: Ints
    """The last at which it was on that side, which stands for the period when other attributes are looked up."""
    shares: Floats
    """Of the side's hours."""


def compare(scope: Scope, metric: Metric, a: str, b: str) -> Comparison:
    """`a` and `b` are choices such as `model=v7`. What is in `a` is never in `b`, which is by default all the rest."""
    periods, sides = scope.periods(_PERIODS), _sides(scope, a, b)
    difference = _difference(scope, metric, sides, periods.firsts)
    if not difference.a.devices or not difference.b.devices:
        empty = (scope.label(b) if b else "the others") if difference.a.devices else scope.label(a)
        raise InputError(f"there is no {metric.name} for {empty} in this span; try a longer one, or another choice")
    days = np.array([start.toordinal() for start in periods.starts])
    compared = {DEVICE} | {scope.parts(choice)[0] for choice in (a, b) if choice}
    cells = [_cells(scope, *each, periods.firsts) for each in zip(sides, (difference.a, difference.b), strict=True)]
    unlike = (_unlike(*each, cells, difference) for each in scope.attributes.items() if each[0] not in compared)
    others, sampled = _others(scope, metric, sides)
    by_time, by_device = np.arange(len(days)), np.arange(len(scope.numbers))[:, None]
    return Comparison(
        periods=periods,
        difference=difference,
        margin=difference.margin(days - days[0]),
        same_time=difference.within(by_time, by_time),
        same_devices=difference.within(by_device, by_device),
        attributes=sorted((each for each in islice(unlike, _OTHERS) if each), key=lambda each: -each.apart),
        metrics=sorted(others, key=lambda pair: -pair[1].spreads),
        days=(sampled, len(np.unique(scope.days[(sides[0] | sides[1]).any(axis=0)]))),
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
    return first & scope.chosen, (scope.having(b) & ~first if b else ~first) & scope.chosen


def _difference(scope: Scope, metric: Metric, sides: tuple[Mask, Mask], firsts: Ints) -> Difference:
    values, weights = scope.read(metric)
    return Difference(*(Sums.of(values, weights, side, firsts) for side in sides))


def _cells(scope: Scope, side: Mask, sums: Sums, firsts: Ints) -> _Cells:
    devices, periods = np.nonzero(sums.weights)
    places = np.arange(side.shape[1], dtype=np.int16)
    latest = np.maximum.reduceat(side * places, firsts, axis=1)[devices, periods]
    hours = np.add.reduceat(side, firsts, axis=1, dtype=np.int16)[devices, periods]
    return _Cells(devices, periods, scope.hours[latest] + HOUR // 2, hours / hours.sum())


def _unlike(name: str, attribute: Attribute, cells: list[_Cells], difference: Difference) -> Unlike | None:
    codes = [attribute.of(side.devices, side.times) for side in cells]
    a, b = (np.bincount(own, side.shares, len(attribute.values)) for own, side in zip(codes, cells, strict=True))
    if (apart := float(np.abs(a - b).sum() / 2)) < _WORTH_NAMING:
        return None
    strata = np.zeros((2, *difference.a.totals.shape), np.int64)
    for layer, own, side in zip(strata, codes, cells, strict=True):
        layer[side.devices, side.periods] = own
    shares = [(attribute.values[at], float(a[at]), float(b[at])) for at in (np.argmax(a - b), np.argmax(b - a))]
    return Unlike(name, apart, shares, difference.within(*strata))


def _others(scope: Scope, metric: Metric, sides: tuple[Mask, Mask]) -> tuple[list[tuple[Metric, Difference]], int]:
    metrics = [each for each in scope.metrics.values() if each not in (metric, IN_INCIDENTS)][:_OTHERS]
    rows = np.flatnonzero((sides[0] | sides[1]).any(axis=1))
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
