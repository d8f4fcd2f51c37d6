"""From likeness to probabilities."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_rootcause.catalogue import Guess
from fleetwhy_rootcause.features import Features, Floats
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.learning import TEMPER
from fleetwhy_rootcause.library import Library
from fleetwhy_rootcause.likeness import Likeness
from fleetwhy_schemas.names import fold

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
class Ranking:
    causes: dict[str, float]
    """Probabilities of the causes that cases name, best first."""
    profiles: dict[str, int]
    """By cause: its likest profile in the likeness, unless the cause owes more to merely being common."""
    changes: list[float]
    """By the incident's changes: the chance that it did the harm, in a way that no case names."""
    guesses: list[tuple[Guess, float]]
    """What remains with the catalogue's own names."""
    adopted: dict[str, tuple[Guess, float]]
    """By cause: the guess that adds most to it, and how much."""


def rank(features: Features, likeness: Likeness, library: Library, history: History) -> Ranking:
    """Cases come first. Changes share what they leave, and the catalogue what is left then."""
    causes, profiles = _from_cases(likeness, library, history)
    rest = 1 - sum(causes.values())
    changes = [rest * chance for chance in features.suspicion]
    trusted = (rest - sum(changes)) * _TRUST * (1 + _FADING_CASES / (_FADING_CASES + len(library))) / 2
    guesses: list[tuple[Guess, float]] = []
    adopted: dict[str, tuple[Guess, float]] = {}
    for guess in features.guesses:
        shares = _wordings(guess.kind, library, history)
        for cause, share in shares.items():
            causes[cause] += (chance := trusted * guess.chance * share)
            adopted[cause] = max(adopted.get(cause, (guess, 0.0)), (guess, chance), key=lambda pair: pair[1])
        if fold(guess.kind) not in shares:
            guesses.append((guess, trusted * guess.chance * (1 - sum(shares.values()))))
    return Ranking(dict(sorted(causes.items(), key=lambda item: -item[1])), profiles, changes, guesses, adopted)


def _wordings(kind: str, library: Library, history: History) -> dict[str, float]:
    """How a guess is shared out among the causes that tickets named when the catalogue guessed the same."""
    named = +library.kinds[kind]
    if history.sizes[fold(kind)]:
        named[fold(kind)] += 1
        return {cause: n / named.total() for cause, n in named.items()}
    return {cause: n / (named.total() + 0.5) for cause, n in named.items()}


def _from_cases(likeness: Likeness, library: Library, history: History) -> tuple[dict[str, float], dict[str, int]]:
    new = np.logaddexp.reduce([np.log(likeness.new_weight), *_siblings(likeness, library)])
    scores = np.append(np.log(likeness.weights) + TEMPER * likeness.total, new)
    *chances, unlike_any = np.exp(scores - np.logaddexp.reduce(scores)).tolist()

    causes = _new_looks(likeness, history, unlike_any)
    floors = dict(causes)
    profiles: dict[str, int] = {}
    for index in np.argsort(-scores[:-1], kind="stable").tolist():
        profile = likeness.profiles[index]
        # However alike they look, all of a profile's tickets may name the wrong cause.
        chance = chances[index] * (1 - _MISFILED ** len(profile.cases)) * (1 - _DOUBT)
        causes[profile.cause] += chance
        if chance >= floors[profile.cause] or not history.unmatched.get(profile.cause):
            profiles.setdefault(profile.cause, index)
    return causes, profiles


def _siblings(likeness: Likeness, library: Library) -> Floats:
    """Log weights, by profile, of a new cause that looks like it but for the point on which it fits worst.

    Most faults hurt the same objectives. With few cases, agreeing on those says little about which fault it is.
    """
    worst = np.column_stack([likeness.by_metric, *likeness.by_aspect.values()]).min(axis=1, initial=0)
    weights: Floats = np.log(_SIBLINGS / max(len(library), 1)) + TEMPER * (likeness.total - worst)
    return weights


def _new_looks(likeness: Likeness, history: History, chance: float) -> dict[str, float]:
    """Shared out mostly among cases without metrics, which could have looked like anything; then by context alone."""
    counts = {cause: float(len(history.unmatched.get(cause, ()))) for cause, n in history.sizes.items() if n}
    context = likeness.weights * np.exp(TEMPER * sum(likeness.by_aspect.values()))
    for profile, weight in zip(likeness.profiles, context.tolist(), strict=True):
        counts[profile.cause] += 0.1 * weight
    total = sum(counts.values()) + 1
    return {cause: chance * _NEW_LOOKS * n / total for cause, n in counts.items()}
