"""Which causal factors are worth listing."""

import math
from itertools import islice
from typing import NamedTuple

from fleetwhy_rootcause.catalogue import Guess
from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.ranking import Chances
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import UNKNOWN, Source

_FEWEST_CAUSES, _MOST_CAUSES = 2, 5
"""The nearest causes are listed even if they are unlikely, so that the reader sees why."""
_WORTH_LISTING, WORTH_GUESSING = 0.01, 0.03


class Candidate(NamedTuple):
    cause: str
    chance: float
    source: Source
    change: int | None = None
    guess: Guess | None = None

    @property
    def confidence(self) -> float:
        """Rounded down, so that the sum stays within 1."""
        return math.floor(self.chance * 10_000) / 10_000


def candidates(seen: Sighting, chances: Chances, history: History) -> list[Candidate]:
    """Best first."""
    others = [
        Candidate(w.change(change), chance, "change", change=index)
        for index, (change, chance) in enumerate(zip(seen.incident.changes, chances.changes, strict=True))
        if chance >= _WORTH_LISTING
    ]
    others += [
        Candidate(guess.kind, chance, "catalogue", guess=guess)
        for guess, chance in chances.guesses
        if chance >= WORTH_GUESSING
    ]
    rest = max(1 - sum(chances.causes.values()) - sum(other.chance for other in others), 0)
    causes = [
        Candidate(history.spellings.usual(cause), chance, "cases")
        for place, (cause, chance) in enumerate(islice(chances.causes.items(), _MOST_CAUSES))
        if place < _FEWEST_CAUSES or chance >= _WORTH_LISTING
    ]
    return sorted([*causes, *others, Candidate(UNKNOWN, rest, "unknown")], key=lambda each: -each.confidence)
