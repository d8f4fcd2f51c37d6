"""How an incident compares with each profile, term by term."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.features import Floats
from fleetwhy_rootcause.profiles import Profiles

ASPECTS = ("shape", "size", "shared", "change", "order", "kind")
TERMS = ("agreement", "absence", "excess", *ASPECTS, "record", "known")
"""The first three divide the signature: metrics that fit, that failed to move, and that moved beyond the profile.
`record` is a profile's weight against that of a cause never seen, and `known` is 1 for every profile."""
BY_ASPECT, _EVIDENCE, _RECORD = slice(3, -2), slice(-2), slice(-2, None)
IMPOSSIBLE = -1e3


@dataclass(frozen=True)
class Likeness:
    """Log likelihood ratios of an incident against a cause never seen. Arrays are by profile."""

    among: Profiles
    terms: Floats
    """By profile and term."""
    by_metric: Floats
    term_of: NDArray[np.intp]
    """By profile and metric: which of the first three terms it counts for."""
    by_pair: Floats
    """The parts of the order, by profile and pair of metrics."""

    def total(self) -> Floats:
        """Of all the evidence."""
        total: Floats = self.terms[:, _EVIDENCE].sum(axis=1)
        return total

    def record(self) -> Floats:
        """The log of how many cases each profile counts for, against a cause never seen."""
        record: Floats = self.terms[:, _RECORD].sum(axis=1)
        return record

    def scaled(self, factors: Floats) -> "Likeness":
        """With each term times its factor, so that the ranking and its sentences rest on the same figures."""
        by_metric = self.by_metric * factors[self.term_of]
        return Likeness(self.among, self.terms * factors, by_metric, self.term_of, self.by_pair)
