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
from fleetwhy_rootcause.telling.facts import reading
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


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    """What an incident looked like at one time. Two are kept of each for ever, so they hold nothing by device."""

    incident: str
    signature: Floats
    """By the columns of `Vocabulary.metrics` as they were when it was made. NaN where there is no shift."""
    noise: float
    """The variance of one shift."""
    devices: int
    traits: dict[Trait, float]
    """How far each trait holds. The values of one aspect add up to 1."""
    pairs: tuple[Pair, ...]
    orders: Floats
    """By pair and way."""
    kind: str | None
    """What the catalogue takes it for, if that is clear."""
    readings: dict[str, str]
    """By the metrics of its symptoms: how each moved, in words."""
    gaps: dict[str, float]
    """The same, as observed less expected."""

    @property
    def is_silence(self) -> bool:
        return ("shape", "silence") in self.traits

    def shifts(self) -> list[float]:
        """The signature as the monitor gave it, with 0 where there is no shift."""
        return [0 if math.isnan(each) else _KNEE * math.sinh(each / _KNEE) for each in self.signature.tolist()]

    def value(self, aspect: str) -> str:
        """The value of the aspect that holds most."""
        return max((holds, value) for (name, value), holds in self.traits.items() if name == aspect)[1]

    def ways(self) -> dict[Pair, str]:
        return {pair: WAYS[way] for pair, way in zip(self.pairs, self.orders.argmax(axis=1).tolist(), strict=True)}

    def facts(self) -> Iterator[Fact]:
        """What a person would count: devices can share two attributes, but only one change fits best."""
        yield from (trait for trait in self.traits if trait[0] in ("shape", "shared"))
        yield "change", self.value("change")
        yield from self.ways().items()


@dataclass(frozen=True)
class Sighting:
    """An incident that is being ranked, with all that it shows by itself."""

    incident: Incident
    features: Features
    suspicion: list[float]
    guesses: list[Guess]


class Vocabulary:
    """Gives each metric a column as it turns up."""

    def __init__(self, window: timedelta, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._window = window
        self.metrics: dict[str, int] = {}

    def describe(self, incident: Incident) -> Sighting:
        for metric in incident.signature:
            self.metrics.setdefault(metric, len(self.metrics))
        shifts = np.array([incident.signature.get(metric, math.nan) for metric in self.metrics])
        windows = max(timedelta(hours=incident.active_hours) / self._window, 1)
        readings = {symptom.metric: reading(symptom) for symptom in incident.symptoms}
        suspects, guesses = suspicion(incident), self._catalogue.guesses(incident, readings)
        pairs, fits = orders(incident, self._window)
        features = Features(
            incident=incident.id,
            signature=_KNEE * np.arcsinh(shifts / _KNEE),
            noise=_SHARED_NOISE + (_SLOW_NOISE + (1 - _SLOW_NOISE) / windows) / len(incident.devices),
            devices=len(incident.devices),
            traits=_traits(incident, suspects),
            pairs=pairs,
            orders=fits,
            kind=guesses[0].kind if guesses and guesses[0].chance >= _CLEAR_KIND else None,
            readings=readings,
            gaps={symptom.metric: symptom.observed - symptom.expected for symptom in incident.symptoms},
        )
        return Sighting(incident, features, suspects, guesses)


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
