"""From likeness to probabilities."""

from dataclasses import dataclass

import numpy as np

from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.library import Library, Likeness

_TEMPER = 0.7
"""Metrics are treated as independent and are not, so likelihood ratios are taken to this power."""
_NEW_CAUSES, _NEW_SHARE = 1.0, 0.1
"""A cause never seen weighs as much as this many cases, plus this share of all that there are."""
_NEW_LOOKS = 0.2
"""Of what resembles no case, the share that is a known cause all the same."""
_MISFILED = 0.1
_DOUBT = 0.01
"""The least that "none of these" ever gets."""


@dataclass(frozen=True)
class Ranking:
    causes: dict[str, float]
    """Probabilities by cause. What is left of 1 is the chance that it is none of them."""
    profiles: dict[str, int]
    """By cause: its likest profile in the likeness, unless the cause owes more to merely being common."""


def rank(likeness: Likeness, library: Library, history: History) -> Ranking:
    new = np.log(_NEW_CAUSES + _NEW_SHARE * len(library))
    scores = np.append(np.log(likeness.weights) + _TEMPER * likeness.total, new)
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
    return Ranking(dict(sorted(causes.items(), key=lambda item: -item[1])), profiles)


def _new_looks(likeness: Likeness, history: History, chance: float) -> dict[str, float]:
    """Shared out mostly among cases without metrics, which could have looked like anything; then by context alone."""
    counts = {cause: float(len(history.unmatched.get(cause, ()))) for cause, n in history.sizes.items() if n}
    context = likeness.weights * np.exp(sum(likeness.by_aspect.values()))
    for profile, weight in zip(likeness.profiles, context.tolist(), strict=True):
        counts[profile.cause] += 0.1 * weight
    total = sum(counts.values()) + 1
    return {cause: chance * _NEW_LOOKS * n / total for cause, n in counts.items()}
