"""The state of a search as combinations and trials."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.data.similarity import Profile, similarity
from fleetwhy_generator.jobs import Examined
from fleetwhy_generator.recipes import Recipe
from fleetwhy_generator.search.search import Search
from fleetwhy_generator.search.shortlist import Entry
from fleetwhy_schemas import wording
from fleetwhy_schemas.ranking import Combination, Overlap, Trial


class Describer:
    def __init__(self, problem: Problem, to_come: Profile | None) -> None:
        self._problem, self._to_come = problem, to_come
        self._part = cache(lambda recipe: recipe.part(problem))

    def combination(self, entry: Entry, examined: Examined | None) -> Combination:
        problem, recipes = self._problem, [member.recipe for member in entry.members]
        blended = f"The mean of {len(recipes)} models. " if len(recipes) > 1 else ""
        tilted = (
            f"Each class's probability is divided by its share to the power of {entry.tilt:g}, to favour rare ones. "
        )
        answer = (
            "The label is the most probable class." if problem.data.classes else "The amount is in the target's unit."
        )
        kinds = list(dict.fromkeys(recipe.model for recipe in recipes))
        folds = [problem.scorer.value(problem.truth[part], entry.predictions[part]) for part in problem.parts]
        return Combination(
            id=entry.id,
            onnx=examined and f"{entry.id}.onnx",
            title=f"blend of {len(recipes)}: {wording.listing(kinds, 5)}" if blended else self._title(recipes[0]),
            parts=tuple(map(self._part, recipes)),
            postprocessing=blended + (tilted if entry.tilt else "") + answer,
            figures=problem.figures(entry.predictions) | (examined.figures if examined else entry.costs),
            folds=(*folds[1:], folds[0]),
            evidence=examined and examined.evidence,
            similarity=examined and self._similarity(recipes, examined),
        )

    def trials(self, search: Search, finalists: set[str]) -> Iterator[Trial]:
        for each in search.race.candidates.values():
            yield Trial(
                id=each.id,
                title=self._title(each.recipe),
                state="finalist" if each.id in finalists else each.state,
                progress=len(each.merits) / len(self._problem.folds),
                quality=each.quality,
                reason=each.reason,
            )
        for name, reason in search.barred.items():
            if name not in search.race.candidates:
                pruned = reason == "pruned"
                yield Trial(
                    id=name,
                    title="blend",
                    state="pruned" if pruned else "failed",
                    progress=1,
                    quality=None,
                    reason="" if pruned else reason,
                )

    def baseline(self) -> dict[str, float]:
        data = self._problem.data
        answers = []
        for fold in self._problem.folds:
            known = data.target[fold.training]
            answer = np.bincount(known, minlength=len(data.classes)) if data.classes else [known.mean()]
            answers.append(np.tile(answer, (len(fold.held_out), 1)))
        return self._problem.figures(np.vstack(answers))

    def _title(self, recipe: Recipe) -> str:
        part = self._part(recipe)
        details = [text for text in (part.preprocessing, part.data_set) if text not in ("as measured", "all rows")]
        return f"{recipe.model} ({'; '.join(details)})" if details else recipe.model

    def _similarity(self, recipes: list[Recipe], examined: Examined) -> Overlap | None:
        if not self._to_come:
            return None
        every = np.arange(len(self._problem.data))
        rows = np.unique(np.concatenate([recipe.chosen(self._problem, every) for recipe in recipes]))
        return similarity(self._problem.data, rows, examined.evidence.inputs_used, self._to_come)
