"""How much each kind of evidence is worth in this plant, learnt from how past rankings fared against their tickets."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fleetwhy_rootcause.features import Floats
from fleetwhy_rootcause.likeness import IMPOSSIBLE, TERMS, Likeness

TEMPER = 0.7
"""Metrics are treated as independent and are not, so likelihood ratios start out at this power."""
_PRIOR = np.array([TEMPER] * (len(TERMS) - 2) + [1, 0])
_PRIOR_PRECISION = 1.0
_LEAST = np.array([0.1] * (len(TERMS) - 1) + [-np.inf])
"""No plant's tickets turn a likeness into a reason against a cause."""
_RIVALS = 6
_FEWEST, _MOST = 15, 300
"""The weights rest on the latest cases."""
_BATCH, _SETTLED = 5, 120
"""They are fitted again at every fifth case, and once they rest on enough to move little, after half as many again."""
_MISFILED, _NEW_LOOK, _FIRST_TICKET = 0.15, 0.2, 1 / 3
"""The chance that a ticket names any known cause at random; and, where no profile applies, that it names a known
cause, or one that had no case yet."""
_AS_IF_NEW = 0.05
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True, slots=True)
class Trial:
    """What a ranking had before it, without the incident's own tickets."""

    causes: tuple[str, ...]
    """The nearest."""
    terms: Floats
    """Of each one's nearest profile."""
    known: int
    """How many causes had been named by then."""


Example = tuple[Trial, str, bool]
"""With the cause that a case named later, and whether that cause was known to the ranking."""


class Learning:
    def __init__(self) -> None:
        self._trials: dict[str, Trial] = {}
        self._labels: dict[str, tuple[str, str]] = {}
        """By case: its incident and its cause."""
        self._causes: dict[str, int] = {}
        self.taught: dict[str, tuple[str, str]] = {}
        """The labels that the factors rest on."""
        self._doubted: set[str] = set()
        """Those of them that have been taken out since the last ranking."""
        self._due, self._factors = _FEWEST, _factors(_PRIOR)

    def label(self, case: str, incident: str, cause: str) -> None:
        self._labels[case] = incident, cause
        self._causes.setdefault(cause, len(self._causes))

    def forget(self, case: str) -> None:
        self._labels.pop(case, None)
        if case in self.taught:
            self._doubted.add(case)

    def note(self, incident: str, likeness: Likeness) -> None:
        terms, profiles, nearest = likeness.terms, likeness.among.each, dict[str, int]()
        for row in (terms @ -_PRIOR).argsort(kind="stable").tolist():
            if len(nearest) == _RIVALS or terms[row, 0] <= IMPOSSIBLE:
                break
            nearest.setdefault(profiles[row].cause, row)
        self._trials[incident] = Trial(tuple(nearest), terms.take(list(nearest.values()), axis=0), len(self._causes))

    def factors(self) -> Floats:
        """By term, for `Likeness.scaled`. The likelihood ratios' are 1 until there are cases to learn from."""
        if len(self._labels) >= self._due or any(self._labels.get(case) != self.taught[case] for case in self._doubted):
            self._learn()
        self._doubted.clear()
        return self._factors

    def _learn(self) -> None:
        latest = {
            case: label for case, label in islice(reversed(self._labels.items()), _MOST) if label[0] in self._trials
        }
        self.taught = latest if len(latest) >= _FEWEST else {}
        trials = ((self._trials[incident], cause) for incident, cause in self.taught.values())
        examples = [(trial, cause, self._causes[cause] < trial.known) for trial, cause in trials]
        self._factors = _factors(_fit(examples) if examples else _PRIOR)
        self._due = len(self._labels) + (_BATCH if len(examples) < _SETTLED else len(examples) // 2)


def _factors(weights: Floats) -> Floats:
    return weights / np.where(_PRIOR, _PRIOR, 1)


def _fit(examples: list[Example]) -> Floats:
    """A logistic regression on which of two options was the cause, from the difference of their terms."""
    from sklearn.linear_model import LogisticRegression  # It takes a second to load.

    differences, counts = _contests(examples)
    # It takes no prior but zero. So each term also gets made-up contests, won as often as its first weight predicts.
    alone, won = np.eye(len(TERMS)), 1 / (1 + np.exp(-_PRIOR))
    model = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky").fit(
        np.vstack([differences, alone, alone]),
        np.arange(len(counts) + 2 * len(TERMS)) < len(counts) + len(TERMS),
        sample_weight=np.concatenate([counts, _PRIOR_PRECISION / (1 - won), _PRIOR_PRECISION / won]),
    )
    weights: Floats = np.maximum(model.coef_[0], _LEAST).round(2)  # The last digits may differ between processors.
    return weights


def _contests(examples: list[Example]) -> tuple[Floats, Floats]:
    """The winner's terms less the loser's, and how much each contest counts. The last option is a cause never seen."""
    terms = np.zeros((len(examples), _RIVALS + 1, len(TERMS)))
    present, named = np.zeros((2, *terms.shape[:2]), bool)
    ticket = np.zeros(present.shape)
    present[:, -1] = True
    for at, (trial, cause, was_known) in enumerate(examples):
        rivals, known = len(trial.causes), max(trial.known, 1)
        terms[at, :rivals], present[at, :rivals] = trial.terms, True
        named[at, :rivals] = [each == cause for each in trial.causes]
        ticket[at] = np.where(named[at], 1, _MISFILED / known)
        ticket[at, -1] = (_NEW_LOOK + _MISFILED) / known if was_known else _FIRST_TICKET

    # A ticket that contradicts a clear likeness is more likely misfiled than right, and then teaches next to nothing.
    chances = _chances(terms, present)
    truth = chances * ticket / (chances * ticket).sum(axis=1, keepdims=True)
    # Weighed by the chance that it comes down to those two, contests have the gradient of a choice among all.
    counts = truth[:, :, None] * (chances[:, :, None] + chances[:, None]) * present[:, None]
    # New causes are rare among tickets, so each case also shows how its cause would have fared had it been new.
    others = _chances(terms, present & ~named)
    counts[:, -1] += _AS_IF_NEW * (truth * named).sum(axis=1, keepdims=True) * (others[:, -1:] + others) * (others > 0)
    example, winner, loser = np.nonzero(counts * (1 - np.eye(_RIVALS + 1)) > _NEGLIGIBLE)
    return terms[example, winner] - terms[example, loser], counts[example, winner, loser]


def _chances(terms: Floats, present: NDArray[np.bool_]) -> Floats:
    scores = np.where(present, terms @ _PRIOR, -np.inf)
    chances: Floats = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
    return chances
