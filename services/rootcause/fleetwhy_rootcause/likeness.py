"""How an incident compares with each profile, term by term."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.features import Fact, Features, Floats

ASPECTS = ("shape", "size", "shared", "change", "order", "kind")
TERMS = ("agreement", "absence", "excess", *ASPECTS, "record", "known")
"""The first three divide the signature: metrics that fit, that failed to move, and that moved beyond the profile.
`record` is a profile's weight against that of a cause never seen, and `known` is 1 for every profile."""
IMPOSSIBLE = -1e3


@dataclass
class Profile:
    """Cases of one cause that look alike. A cause that shows in two ways has two, and a misfiled case its own."""

    cause: str
    row: int
    cases: dict[str, Features] = field(default_factory=dict)
    """By id, latest last."""
    kinds: Counter[str | None] = field(default_factory=Counter)
    """What the catalogue took its cases for."""
    facts: Counter[Fact] = field(default_factory=Counter)
    """In how many of its cases each held."""


@dataclass(frozen=True)
class Likeness:
    """Log likelihood ratios of an incident against a cause never seen. Arrays are by profile."""

    profiles: list[Profile]
    weights: Floats
    """How many cases each profile counts for."""
    new_weight: float
    """The same for a cause never seen."""
    total: Floats
    by_metric: Floats
    falls_short: NDArray[np.bool_]
    """By profile and metric: whether the incident moved less than the profile."""
    by_pair: Floats
    """The parts of the order, by profile and pair of metrics."""
    by_aspect: dict[str, Floats]

    def terms(self) -> Floats:
        """By profile and term."""
        misfits = np.minimum(self.by_metric, 0)
        parts = [(misfits * self.falls_short).sum(axis=1), (misfits * ~self.falls_short).sum(axis=1)]
        parts += [self.by_aspect[aspect] for aspect in ASPECTS]
        record = np.log(self.weights / self.new_weight)
        return np.column_stack([self.total - sum(parts), *parts, record, np.ones_like(record)])

    def scaled(self, factors: Floats) -> "Likeness":
        """With each term times its factor, so that the ranking and its sentences rest on the same figures."""
        terms = self.terms() * factors
        agreement, absence, excess, *aspects, _, _ = factors.tolist()
        by_metric = np.where(self.by_metric >= 0, agreement, np.where(self.falls_short, absence, excess))
        return replace(
            self,
            weights=self.new_weight * np.exp(terms[:, -2:].sum(axis=1)),
            total=terms[:, :-2].sum(axis=1),
            by_metric=self.by_metric * by_metric,
            by_aspect={name: self.by_aspect[name] * factor for name, factor in zip(ASPECTS, aspects, strict=True)},
        )
