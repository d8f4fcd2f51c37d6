"""What is compared between incidents."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.catalogue import Catalogue, Guess
from fleetwhy_rootcause.order import WAYS, Pair, orders
from fleetwhy_rootcause.suspects import suspicion
from fleetwhy_schemas.incident import Incident

Floats = NDArray[np.float64]
Trait = tuple[str, str]
"""An aspect (shape, size, shared or change) and one of its values."""
Fact = Trait | tuple[Pair, str]
"""Or a pair of metrics, and the way in which they moved."""

_KNEE = 8.0
"""Shifts beyond this are compressed, so that a metric that is usually constant does not drown the others."""
_SHARED_NOISE, _SLOW_NOISE = 0.06, 0.2
"""The variance of a shift that more devices do not average away, and the share that more windows do not."""
_SIZE_STEP = 2.5
_CLEAR_KIND = 0.4


@dataclass(frozen=True)
class Features:
    incident: Incident
    signature: Floats
    """By the columns of `Vocabulary.metrics` as they were when it was made. NaN where there is no shift."""
    noise: float
    """The variance of one shift."""
    traits: dict[Trait, float]
    """How far each trait holds. The values of one aspect add up to 1."""
    orders: dict[Pair, Floats]
    suspicion: list[float]
    guesses: list[Guess]

    @property
    def kind(self) -> str | None:
        """What the catalogue takes it for, if that is clear."""
        return self.guesses[0].kind if self.guesses and self.guesses[0].chance >= _CLEAR_KIND else None

    def value(self, aspect: str) -> str:
        """The value of the aspect that holds most."""
        return max((holds, value) for (name, value), holds in self.traits.items() if name == aspect)[1]

    def way(self, pair: Pair) -> str:
        return WAYS[self.orders[pair].argmax()]

    def facts(self) -> Iterator[Fact]:
        """What a person would count: devices can share two attributes, but only one change fits best."""
        yield from (trait for trait in self.traits if trait[0] in ("shape", "shared"))
        yield "change", self.value("change")
        yield from ((pair, self.way(pair)) for pair in self.orders)


class Vocabulary:
    """Gives each metric a column as it turns up."""

    def __init__(self, window: timedelta, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._window = window
        self.metrics: dict[str, int] = {}

    def describe(self, incident: Incident) -> Features:
        columns = [self.metrics.setdefault(metric, len(self.metrics)) for metric in incident.signature]
        signature = np.full(len(self.metrics), np.nan)
        signature[columns] = _KNEE * np.arcsinh(np.array(list(incident.signature.values())) / _KNEE)
        windows = max(timedelta(hours=incident.active_hours) / self._window, 1)
        noise = _SHARED_NOISE + (_SLOW_NOISE + (1 - _SLOW_NOISE) / windows) / len(incident.devices)
        suspects, guesses = suspicion(incident), self._catalogue.guesses(incident)
        traits = _traits(incident, suspects)
        return Features(incident, signature, noise, traits, orders(incident, self._window), suspects, guesses)


def _traits(incident: Incident, suspects: list[float]) -> dict[Trait, float]:
    # A size lies between two classes, so that 5 devices resemble 6.
    beyond, size = math.modf(math.log(len(incident.devices), _SIZE_STEP))
    traits = {
        ("shape", incident.shape): 1.0,
        ("size", str(int(size))): 1 - beyond,
        ("size", str(int(size) + 1)): beyond,
        ("change", ""): 1 - sum(suspects),
    }
    shared = list(incident.shared) if len(incident.devices) > 1 else []
    for attribute in shared or [""]:
        traits["shared", attribute] = 1 / max(len(shared), 1)
    for change, chance in zip(incident.changes, suspects, strict=True):
        traits["change", change.component] = traits.get(("change", change.component), 0) + chance
    return traits
