"""The combinations worth finishing: the best of each type of model, and a blend."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.search.race import Candidate, Race

_TILTS = (0.25, 0.5, 0.75)
_GAIN = 0.002
"""The least that a tilt, or another model in a blend, has to add."""
_BLENDED, _CONSIDERED = 5, 10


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
        tilt = max(values, key=lambda each: values[each] - 4 * _GAIN * each)
    return Entry(tuple(members), tilt, problem.tilted(predictions, tilt))


def _blend(problem: Problem, race: Race, barred: Collection[str]) -> tuple[Candidate, ...]:
    """Starting from the best, add whichever helps most, within the project's limits. All count the same."""
    others = race.leaders(lambda recipe: (recipe.model, recipe.scaling))[:_CONSIDERED]
    if not others:
        return ()
    members: tuple[Candidate, ...] = (others.pop(0),)
    merit, handicap = members[0].merits[-1], race.handicap(members[0].costs)
    while len(members) < _BLENDED:
        larger = [(*members, other) for other in others if other not in members]
        allowed = [each for each in larger if race.handicap(_costs(each)) <= handicap and _id(each) not in barred]
        merits = [problem.merit(_mean(each)) for each in allowed]
        if not merits or max(merits) - merit < 4 * _GAIN * (1 - merit) + 1e-5:
            break
        members, merit = allowed[int(np.argmax(merits))], max(merits)
    return tuple(sorted(members, key=_number))


def _mean(members: Sequence[Candidate]) -> Array:
    return np.asarray(np.mean([member.predictions for member in members], axis=0, dtype=np.float64))


def _number(candidate: Candidate) -> int:
    return int(candidate.id[1:])


def _id(members: Sequence[Candidate]) -> str:
    return "-".join(member.id for member in sorted(members, key=_number))


def _costs(members: Sequence[Candidate]) -> dict[str, float]:
    return {metric: sum(member.costs[metric] for member in members) for metric in members[0].costs}
