"""Tries recipes fold by fold, drops those that fall behind, and varies those that lead."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.jobs import Validate, Validated
from fleetwhy_generator.recipes import Recipe, Space
from fleetwhy_schemas.ranking import TrialState

Handicap = Callable[[Mapping[str, float]], tuple[float, ...]]
"""How far size and latency are from what the project asks; lower is better."""

_BEHIND, _BEHIND_OVER_TIME, _NOISE = 0.1, 0.3, 0.005
_DRAWS = 200
_KEPT = 12
"""Of each model, since each holds its predictions."""


@dataclass(eq=False)
class Candidate:
    id: str
    recipe: Recipe
    growth: float
    """The rows of its final fit, for each row of its first fold."""
    state: TrialState = "running"
    reason: str = ""
    predictions: Array = field(default_factory=lambda: np.zeros(0))
    merits: list[float] = field(default_factory=list)
    """After each fold, of all its folds so far."""
    quality: float | None = None
    costs: dict[str, float] = field(default_factory=dict)
    seconds: float = 0
    """Of its first fold."""

    @property
    def finishing_seconds(self) -> float:
        """The final fit, and the three of the learning curve."""
        return self.seconds * (self.growth + 1.5)

    def end(self, state: TrialState, reason: str) -> None:
        self.state, self.reason, self.predictions = state, reason, np.zeros(0)


class Race:
    def __init__(self, problem: Problem, space: Space, handicap: Handicap, most: int) -> None:
        self.candidates: dict[str, Candidate] = {}
        self.handicap = handicap
        self._problem, self._space, self._most = problem, space, most
        self._openings, self._tried = list(space.openings()), set[Recipe]()
        self._random = np.random.default_rng(0)

    def leaders(self, kind: Callable[[Recipe], Hashable]) -> list[Candidate]:
        """The best of each kind, best first."""
        best: dict[Hashable, Candidate] = {}
        for candidate in self._validated():
            best.setdefault(kind(candidate.recipe), candidate)
        return list(best.values())

    def next_job(self, busy: Iterable[str], seconds: float) -> Validate | None:
        """`seconds` are left for the search."""
        taken = set(busy)
        candidate = next((c for c in self.candidates.values() if c.state == "running" and c.id not in taken), None)
        # Once time is up, a further candidate would only take the cores from the one that is awaited.
        has_room = len(self.candidates) < self._most and (seconds > 0 or not taken)
        if not candidate and has_room and (recipe := self._propose(seconds)):
            self._tried.add(recipe)
            every, first = np.arange(len(self._problem.data)), self._problem.folds[0].training
            growth = len(recipe.chosen(self._problem, every)) / len(recipe.chosen(self._problem, first))
            candidate = Candidate(f"c{len(self.candidates) + 1}", recipe, growth)
            self.candidates[candidate.id] = candidate
        return Validate(candidate.id, candidate.recipe, len(candidate.merits)) if candidate else None

    def take(self, job: Validate, outcome: Validated, seconds: float) -> None:
        problem, candidate = self._problem, self.candidates[job.id]
        if job.fold == 0:
            candidate.costs, candidate.seconds, candidate.predictions = outcome.figures, seconds, outcome.predictions
        else:
            candidate.predictions = np.vstack([candidate.predictions, outcome.predictions])
        candidate.merits.append(problem.merit(candidate.predictions))
        candidate.quality = problem.figures(candidate.predictions)[problem.scorer.quality]
        if len(candidate.merits) == len(problem.folds):
            candidate.state = "validated"
            alike = [each for each in self._validated() if each.recipe.model == candidate.recipe.model]
            for each in alike[_KEPT:]:
                each.end("dropped", f"behind {alike[0].id}")
        elif rival := self._beaten_by(candidate):
            candidate.end("dropped", f"behind {rival.id}")

    def trails(self, candidate: Candidate) -> bool:
        """Whether it is clearly behind the best of all, in the folds that it has done."""
        return any(self._beats(best, candidate) for best in self._validated()[:1])

    def _validated(self) -> list[Candidate]:
        done = [each for each in self.candidates.values() if each.state == "validated"]
        return sorted(done, key=lambda each: (self.handicap(each.costs), -each.merits[-1]))

    def _beaten_by(self, candidate: Candidate) -> Candidate | None:
        """Only a model of its own kind counts: a weaker kind may still be the smallest, or improve a blend."""
        rival = next((each for each in self._validated() if each.recipe.model == candidate.recipe.model), None)
        return rival if rival and self._beats(rival, candidate) else None

    def _beats(self, rival: Candidate, candidate: Candidate) -> bool:
        if (theirs := self.handicap(rival.costs)) != (ours := self.handicap(candidate.costs)):
            return theirs < ours
        fold = len(candidate.merits) - 1
        if self._problem.forward and not fold:  # the latest fold alone says little about drift
            return False
        margin = (_BEHIND_OVER_TIME if self._problem.forward else _BEHIND) / (fold + 1)
        return 1 - candidate.merits[fold] > (1 - rival.merits[fold]) * (1 + margin) + _NOISE

    def _propose(self, seconds: float) -> Recipe | None:
        leaders = self.leaders(lambda recipe: recipe.model)
        # Linear models cost next to nothing, so their hedges need not wait for the slow openings.
        cheap = [
            each
            for leader in leaders
            if leader.recipe.model_type == "linear"
            for each in self._space.hedged(leader.recipe)
        ]
        linear = [each for each in self._openings if each.model_type == "linear"] if cheap else []
        # More rows for a strong leader are worth more than the remaining openings.
        strong = [each for each in leaders[:1] if each.recipe.model_type not in ("linear", "tree")]
        planned = [
            *linear,
            *cheap,
            *self._follow_ups(strong, seconds),
            *self._openings,
            *self._follow_ups(leaders[:3], seconds),
        ]
        return next((each for each in planned if each not in self._tried), None) or self._varied(leaders, seconds)

    def _follow_ups(self, leaders: list[Candidate], seconds: float) -> Iterator[Recipe]:
        for leader in leaders:
            grown, validating = self._space.grown(leader.recipe), len(self._problem.folds) * leader.seconds
            # Part of a fit's time does not grow with its rows, and finishing is two jobs side by side.
            if (validating + leader.finishing_seconds / 2) * (grown.rows / leader.recipe.rows) ** 0.75 < seconds:
                yield grown
            if validating < seconds:
                yield from self._space.hedged(leader.recipe)

    def _varied(self, leaders: list[Candidate], seconds: float) -> Recipe | None:
        folds = len(self._problem.folds)
        if not (leaders := [each for each in leaders if folds * each.seconds < seconds]):
            return None
        # Those near the best are varied most, and linear models, which cost next to nothing.
        losses = 1 + _NOISE - np.array([each.merits[-1] for each in leaders])
        odds = (losses[0] / losses).clip(0.5, 1) ** (4 if self._problem.forward else 8)
        odds *= [3 if each.recipe.model_type == "linear" else 1 for each in leaders]
        for place in self._random.choice(len(leaders), _DRAWS, p=odds / odds.sum()):
            recipe = leaders[int(place)].recipe
            for _ in range(self._random.geometric(0.5)):
                recipe = self._space.near(recipe, self._random)
            if recipe not in self._tried:
                return recipe
        return None
