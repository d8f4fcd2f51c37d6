"""From likeness to probabilities."""

import math
from dataclasses import dataclass

import numpy as np

from fleetwhy_rootcause.catalogue import Guess
from fleetwhy_rootcause.features import Floats, Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.learning import TEMPER
from fleetwhy_rootcause.library import Library
from fleetwhy_rootcause.likeness import BY_ASPECT, Likeness
from fleetwhy_schemas.typed_names import fold

_NEW_LOOKS = 0.2
"""Of what resembles no case, the share that is a known cause all the same."""
_MISFILED = 0.1
_DOUBT = 0.01
"""The least that "none of these" ever gets."""
_SIBLINGS = 0.3
"""Beside a first case, the weight of a new cause that differs from it in one respect. More cases shrink it."""
_TRUST, _FADING_CASES = 0.7, 10
"""The most that the catalogue gets of what cases and changes leave open. It falls to half as cases come in."""


@dataclass(frozen=True)
class Chances:
    likeness: Likeness
    causes: dict[str, float]
    """Of the causes that cases name, best first."""
    by_profile: Floats
    """What each profile gives its cause."""
    floors: dict[str, float]
    """What each cause owes to merely being common."""
    scores: Floats
    """By profile: its log odds against a cause never seen."""
    changes: list[float]
    """By the incident's changes: the chance that it did the harm, in a way that no case names."""
    guesses: list[tuple[Guess, float]]
    """What remains with the catalogue's own names."""
    adopted: dict[str, tuple[Guess, float]]
    """By cause: the guess that adds most to it, and how much."""


def rank(seen: Sighting, history: History) -> Chances:
    """Cases come first. Changes share what they leave, and the catalogue what is left then."""
    library = history.library(seen.incident)
    likeness = library.weigh(seen.features)
    among, total, record = likeness.among, likeness.total(), likeness.record()
    scores = record + TEMPER * total
    by_profile, unlike_any = _shares(scores, _siblings(likeness, total, len(library)))
    # However alike they look, all of a profile's tickets may name the wrong cause.
    by_profile *= (1 - _MISFILED**among.cases) * (1 - _DOUBT)
    floors = _new_looks(likeness, record, history, unlike_any)
    causes = dict(floors)
    for cause, chance in zip(among.causes, np.bincount(among.cause_of, by_profile).tolist(), strict=True):
        causes[cause] += chance
    rest = 1 - sum(causes.values())
    changes = [rest * chance for chance in seen.suspicion]
    trusted = (rest - sum(changes)) * _TRUST * (1 + _FADING_CASES / (_FADING_CASES + len(library))) / 2
    guesses: list[tuple[Guess, float]] = []
    adopted: dict[str, tuple[Guess, float]] = {}
    for guess in seen.guesses:
        shares = _wordings(guess.kind, library, history)
        for cause, share in shares.items():
            causes[cause] += (chance := trusted * guess.chance * share)
            if cause not in adopted or chance > adopted[cause][1]:
                adopted[cause] = guess, chance
        if fold(guess.kind) not in shares:
            guesses.append((guess, trusted * guess.chance * (1 - sum(shares.values()))))
    causes = dict(sorted(causes.items(), key=lambda item: -item[1]))
    return Chances(likeness, causes, by_profile, floors, scores, changes, guesses, adopted)


def _shares(scores: Floats, siblings: Floats) -> tuple[Floats, float]:
    """The chance of each profile, and of a cause never seen, whose own score is 0."""
    top = max(scores.max(initial=0), siblings.max(initial=0))
    known, new = np.exp(scores - top), math.exp(-top) + float(np.exp(siblings - top).sum())
    whole = float(known.sum()) + new
    return known / whole, new / whole


def _siblings(likeness: Likeness, total: Floats, cases: int) -> Floats:
    """Scores, by profile, of a new cause that looks like it but for the point on which it fits worst.

    Most faults hurt the same objectives. With few cases, agreeing on those says little about which fault it is.
    """
    worst = np.minimum(likeness.by_metric.min(axis=1, initial=0), likeness.terms[:, BY_ASPECT].min(axis=1))
    scores: Floats = math.log(_SIBLINGS / max(cases, 1) / likeness.among.new_weight) + TEMPER * (total - worst)
    return scores


def _new_looks(likeness: Likeness, record: Floats, history: History, chance: float) -> dict[str, float]:
    """Shared out mostly among cases without metrics, which could have looked like anything; then by context alone."""
    counts = {cause: float(len(history.unmatched.get(cause, ()))) for cause, n in history.sizes.items() if n}
    among, context = likeness.among, np.exp(record + TEMPER * likeness.terms[:, BY_ASPECT].sum(axis=1))
    for cause, weight in zip(among.causes, np.bincount(among.cause_of, context).tolist(), strict=True):
        counts[cause] += 0.1 * among.new_weight * weight
    each = chance * _NEW_LOOKS / (sum(counts.values()) + 1)
    return {cause: each * n for cause, n in counts.items()}


def _wordings(kind: str, library: Library, history: History) -> dict[str, float]:
    """How a guess is shared out among the causes that tickets named when the catalogue guessed the same."""
    named = {cause: n for cause, n in library.kinds[kind].items() if n}
    if is_named := history.sizes[fold(kind)]:
        named[fold(kind)] = named.get(fold(kind), 0) + 1
    total = sum(named.values()) + (0 if is_named else 0.5)
    return {cause: n / total for cause, n in named.items()}
