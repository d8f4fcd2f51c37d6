"""Cases of one cause that look alike."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.features import Fact, Features, Floats
from fleetwhy_rootcause.signatures import Signatures

_RECENT = 20


@dataclass(eq=False)
class Profile:
    """A cause that shows in two ways has two, and a misfiled case its own."""

    cause: str
    row: int
    cases: dict[str, Features] = field(default_factory=dict)
    """By id, latest last."""
    kinds: Counter[str | None] = field(default_factory=Counter)
    """What the catalogue took its cases for."""
    facts: Counter[Fact] = field(default_factory=Counter)
    """In how many of its cases each held."""
    _directions: Floats | None = None

    def count(self, features: Features, sign: int) -> None:
        self.kinds[features.kind] += sign
        for fact in features.facts():
            self.facts[fact] += sign
        self._directions = None

    def recent(self) -> tuple[str, ...]:
        """Its latest cases, the latest first."""
        return tuple(islice(reversed(self.cases), _RECENT))

    def nearest(self, features: Features, most: int) -> tuple[str, ...]:
        """Of the recent cases, those whose signatures point most nearly the same way."""
        recent, width = self.recent(), len(features.signature)
        if self._directions is None or self._directions.shape[1] != width:
            signatures = np.zeros((len(recent), width))
            for row, case in zip(signatures, recent, strict=True):
                signature = self.cases[case].signature[:width]
                row[: len(signature)] = signature
            signatures[np.isnan(signatures)] = 0
            self._directions = signatures / (np.linalg.norm(signatures, axis=1, keepdims=True) + 1e-9)
        likeness = (self._directions * np.where(np.isnan(features.signature), 0, features.signature)).sum(axis=1)
        return tuple(recent[row] for row in (-likeness).argsort(kind="stable")[:most].tolist())


@dataclass(frozen=True)
class Profiles:
    """Profiles that have cases, as they stand. Arrays are by profile."""

    each: list[Profile]
    rows: NDArray[np.intp]
    causes: list[str]
    cause_of: NDArray[np.intp]
    """Indices into `causes`."""
    cases: Floats
    """How many each has."""
    record: Floats
    """The log of how many each counts for, against `new_weight`."""
    new_weight: float
    """How many cases a cause never seen counts for."""
    signatures: Signatures
