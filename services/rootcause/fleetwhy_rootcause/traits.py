"""How often each profile's cases had each shape, size, shared attribute, change, order and kind."""

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause import order
from fleetwhy_rootcause.features import Fact, Features, Floats

_ASPECTS = {"shape": 0, "size": 1, "shared": 2, "change": 3}
_ASPECT_WEIGHTS = np.array([0.8, 0.6, 0.6, 1.0])
"""Below 1 where aspects repeat each other: a site is always larger than a line."""
_BORROWED_CASES = 1.0
"""A profile's traits start as this many cases' worth of the traits of all cases."""
_OTHER_KIND = -5.0
"""For a profile whose cases the catalogue took for something else. It knows which metrics tell faults apart."""
_SILENCE, _NO_KIND = 0, 1


class Traits:
    def __init__(self) -> None:
        self._columns: dict[Fact, int] = {("shape", "silence"): _SILENCE, ("kind", ""): _NO_KIND}
        self._counts = np.zeros((0, 0))
        """By a profile's row, and column."""

    def count(self, row: int, features: Features, sign: int) -> None:
        columns = self._columns_of(features, row + 1)
        amounts = [*features.traits.values(), *order.lessons(features.orders).ravel().tolist(), 1]
        self._counts[row, columns] += sign * np.array(amounts)

    def compare(
        self, features: Features, rows: NDArray[np.intp], cases: Floats, all_cases: int
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Log likelihood ratios by profile and aspect; the order's by profile and pair; and which are ruled out."""
        columns, traits = [*self._columns_of(features), _NO_KIND, _SILENCE], len(features.traits)
        every = np.maximum(self._counts.take(columns, axis=1), 0)
        counts, usual = every[rows], (every[:, :traits].sum(axis=0) + 0.5) / (all_cases + 2)
        holds = np.zeros((traits, len(_ASPECTS)))
        for index, ((aspect, _), share) in enumerate(features.traits.items()):
            holds[index, _ASPECTS[aspect]] = share
        ratios = (counts[:, :traits] / usual + _BORROWED_CASES) / (cases[:, None] + _BORROWED_CASES)
        by_pair = _compare_orders(features, counts[:, traits:-3])
        by_aspect = np.zeros((len(rows), len(_ASPECTS) + 2))
        by_aspect[:, :-2], by_aspect[:, -2] = _ASPECT_WEIGHTS * np.log(ratios @ holds), by_pair.sum(axis=1)
        if features.kind:
            by_aspect[:, -1] = _OTHER_KIND * (counts[:, -3] + counts[:, -2] == 0)
        # Silence has no signature that could contradict another's, so it is kept apart by rule.
        return by_aspect, by_pair, (counts[:, -1] > 0) != features.is_silence

    def _columns_of(self, features: Features, rows: int = 0) -> list[int]:
        """Of its traits, of each way of its pairs, and of its kind."""
        facts: list[Fact] = [*features.traits, *[(pair, way) for pair in features.pairs for way in order.WAYS]]
        known = self._columns
        columns = [known.setdefault(fact, len(known)) for fact in [*facts, ("kind", features.kind or "")]]
        self._counts = grown(self._counts, rows, len(known))
        return columns


def _compare_orders(features: Features, counts: Floats) -> Floats:
    if not features.pairs:
        return counts
    fits = features.orders
    counts = counts.reshape(len(counts), *fits.shape) + _BORROWED_CASES * order.USUAL
    ways = np.ones(len(order.WAYS))
    # Pairs repeat each other: n metrics have only n - 1 gaps between them.
    share = 2 / len({metric for pair in features.pairs for metric in pair})
    ratios: Floats = share * np.log((counts * fits) @ ways / (counts @ ways) / (fits @ order.USUAL))
    return ratios


def grown(table: Floats, rows: int, columns: int) -> Floats:
    """With at least that many rows and columns, and some to spare."""
    if rows <= table.shape[0] and columns <= table.shape[1]:
        return table
    more = [
        need * 3 // 2 - have if need > have else 0 for need, have in zip((rows, columns), table.shape, strict=False)
    ]
    return np.pad(table, [(0, n) for n in (*more, 0)[: table.ndim]])
