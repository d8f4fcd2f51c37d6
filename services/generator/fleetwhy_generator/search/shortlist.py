"""The combinations worth finishing: the best of each type of model, and a blend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.search.race import Candidate, Race

_TILTS = (0.25, 0.5, 0.75)
_GAIN = 0.008
"""The least that a whole tilt has to add, and the share of the errors that another model has to save a blend."""
_BLENDED, _HEDGED, _CONSIDERED = 5, 3, 10
_ABOUT_AS_GOOD = 1.5


@dataclass(frozen=True, eq=False)
class Entry:
    members: tuple[Candidate, ...]
    tilt: float
    predictions: Array

    @property
    def id(self) -> str:
        return _id(self.members)

    @property
    def costs(self) -> dict[str, float]:
        return _costs(self.members)


def shortlist(problem: Problem, race: Race, barred: Collection[str]) -> list[Entry]:
    """The most promising first, since that is the order in which they are finished."""
    groups: list[tuple[Candidate, ...]] = [(leader,) for leader in race.leaders(lambda recipe: recipe.model_type)]
    if len(blend := _blend(problem, race, barred)) > 1:
        groups.insert(1, blend)
    return [_entry(problem, members) for members in groups]


def _entry(problem: Problem, members: Sequence[Candidate]) -> Entry:
    predictions, tilt = _mean(members), 0.0
    if problem.data.classes:
        values = {
            each: problem.figures(problem.tilted(predictions, each))[problem.scorer.quality] for each in (0, *_TILTS)
        }
        # Rare classes need some favour for a mean F1. Over time, folds are too few to overrule that lightly.
        usual = 0.5 * (problem.forward and problem.scorer.quality == "f1")
        tilt = max(values, key=lambda each: values[each] - _GAIN * abs(each - usual))
    return Entry(tuple(members), tilt, problem.tilted(predictions, tilt))


def _blend(problem: Problem, race: Race, barred: Collection[str]) -> tuple[Candidate, ...]:
    """Starting from the best, add whichever helps most, within the project's limits. All count the same."""
    others = race.leaders(lambda recipe: (recipe.model, recipe.scaling))[:_CONSIDERED]
    members = tuple(others[:1])

    def allowed(larger: tuple[Candidate, ...]) -> bool:
        return race.handicap(_costs(larger)) <= race.handicap(others[0].costs) and _id(larger) not in barred

    # Drift to come is not that of the folds, so models that are about as good join without having to prove their use.
    for other in race.leaders(lambda recipe: recipe.model)[1:_HEDGED] if problem.forward else ():
        if 1 - other.merits[-1] <= _ABOUT_AS_GOOD * (1 - others[0].merits[-1]) and allowed((*members, other)):
            members += (other,)
    while 0 < len(members) < _BLENDED:
        merit, larger = problem.merit(_mean(members)), [(*members, each) for each in others if each not in members]
        merits = {each: problem.merit(_mean(each)) for each in larger if allowed(each)}
        if not merits or max(merits.values()) - merit < _GAIN * (1 - merit) + 1e-5:
            break
        members = max(merits, key=merits.__getitem__)
    return tuple(sorted(members, key=_number))


def _mean(members: Sequence[Candidate]) -> Array:
    return np.asarray(np.mean([member.predictions for member in members], axis=0, dtype=np.float64))


def _number(candidate: Candidate) -> int:
    return int(candidate.id[1:])


def _id(members: Sequence[Candidate]) -> str:
    return "-".join(member.id for member in sorted(members, key=_number))


def _costs(members: Sequence[Candidate]) -> dict[str, float]:
    return {metric: sum(member.costs[metric] for member in members) for metric in members[0].costs}
