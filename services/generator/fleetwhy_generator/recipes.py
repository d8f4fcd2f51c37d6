"""What can be tried: a data set, a preprocessing, a model and its parameters."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_schemas.ranking import FEWEST_OF_A_CLASS, Part
from fleetwhy_schemas.wording import count

DATA_SETS = {"all": "all rows", "recent": "the later half of the rows", "rebalanced": "classes weighted equally"}
SCALINGS = {
    "none": "as measured",
    "standard": "standardised",
    "robust": "scaled by quartiles, outliers softened",
    "log": "signed logarithms",
    "row": "each row scaled to length 1",
    "root row": "signed roots, each row scaled to length 1",
    "log row": "signed logarithms, each row centred",
}
ROW_SCALINGS = ("row", "root row", "log row")
"""They cancel what moves all inputs together, such as a dimmer lamp, a weaker sample or ageing sensors."""


@dataclass(frozen=True)
class Algorithm:
    model_type: str
    steps: Mapping[str, tuple[float, ...]]
    """The values of each parameter, in order."""
    start: Mapping[str, float]
    predicts: str = "either"


_FOREST = {"trees": (10, 30, 60, 120, 240), "leaf_rows": (1, 2, 4, 10, 30), "split_share": (0.1, 0.2, 0.35, 0.6, 1)}
_PENALTIES = (0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000)
ALGORITHMS = {
    "logistic regression": Algorithm("linear", {"penalty": _PENALTIES}, {"penalty": 1}, "classes"),
    "linear discriminant": Algorithm(
        "linear", {"shrinkage": (0.0001, 0.001, 0.01, 0.03, 0.1, 0.3, 0.6)}, {"shrinkage": 0.01}, "classes"
    ),
    "ridge regression": Algorithm("linear", {"penalty": _PENALTIES}, {"penalty": 1}, "amounts"),
    "decision tree": Algorithm(
        "tree", {"depth": (1, 2, 3, 4, 6, 8, 12), "leaf_rows": (1, 3, 10, 30)}, {"depth": 6, "leaf_rows": 3}
    ),
    "extra trees": Algorithm("forest", _FOREST, {"trees": 120, "leaf_rows": 1, "split_share": 0.6}),
    "random forest": Algorithm("forest", _FOREST, {"trees": 60, "leaf_rows": 1, "split_share": 0.35}),
    "gradient boosting": Algorithm(
        "boosting",
        {
            "rounds": (15, 40, 80, 160, 320, 640),
            "rate": (0.03, 0.06, 0.12, 0.2),
            "leaves": (4, 8, 14, 31, 63),
            "leaf_rows": (2, 5, 10, 20, 50),
            "split_share": (0.15, 0.3, 0.6, 1),
        },
        {"rounds": 80, "rate": 0.12, "leaves": 14, "leaf_rows": 10, "split_share": 0.3},
    ),
    "kernel model": Algorithm(
        "kernel",
        {"centres": (50, 150, 400, 800), "gamma": (0.03, 0.1, 0.25, 0.5, 1, 2, 4), "penalty": _PENALTIES[:7]},
        {"centres": 400, "gamma": 0.5, "penalty": 0.03},
    ),
    "neural network": Algorithm(
        "neural",
        {"width": (16, 48, 128, 256), "layers": (1, 2, 3), "penalty": (0.001, 0.01, 0.1, 1), "epochs": (20, 50, 120)},
        {"width": 128, "layers": 1, "penalty": 0.1, "epochs": 50},
    ),
}
TREE_TYPES = ("tree", "forest", "boosting")


@dataclass(frozen=True)
class Recipe:
    model: str
    parameters: tuple[tuple[str, float], ...]
    data_set: str
    scaling: str
    inputs: int
    """How many it keeps, the most relevant first."""
    rows: int
    """The most that it learns from."""
    drifts: int = 0
    """How many of the directions in which the inputs have drifted it ignores."""

    @property
    def model_type(self) -> str:
        return ALGORITHMS[self.model].model_type

    def chosen(self, problem: Problem, rows: Array) -> Array:
        """Those of the rows that it learns from."""
        if self.data_set == "recent":
            later = rows[len(rows) // 2 :]
            if problem.data.classes:  # a class that has become rare must not be forgotten
                target = problem.data.target
                scarce = np.bincount(target[later], minlength=len(problem.data.classes)) < FEWEST_OF_A_CLASS
                later = np.union1d(later, rows[scarce[target[rows]]])
            rows = later
        return problem.data.sample(rows, self.rows)

    def part(self, problem: Problem) -> Part:
        selection = f", the {self.inputs} most relevant inputs" if self.inputs < len(problem.usable) else ""
        steadied = f", blind to {count(self.drifts, 'direction')} of past drift" if self.drifts else ""
        sample = f", sampled to {self.rows:,}" if self.rows < len(problem.data) else ""
        return Part(
            model_type=self.model_type,
            model=self.model,
            parameters=dict(self.parameters),
            data_set=DATA_SETS[self.data_set] + sample,
            preprocessing=SCALINGS[self.scaling] + selection + steadied,
            rows=len(self.chosen(problem, np.arange(len(problem.data)))),
        )


class Space:
    """The recipes that suit a problem."""

    def __init__(self, problem: Problem, model_types: tuple[str, ...]) -> None:
        data, self._inputs = problem.data, len(problem.usable)
        unfit = "amounts" if data.classes else "classes"
        self._models = [
            n for n, each in ALGORITHMS.items() if each.model_type in model_types and each.predicts != unfit
        ]
        self._data_sets = ["all", *["recent"] * problem.forward, *["rebalanced"] * bool(data.classes)]
        self._by_row = ROW_SCALINGS if np.count_nonzero(~data.is_text[problem.usable]) >= 4 else ()
        self._forward, self._rows = problem.forward, len(data)
        self.first_rows = first_rows(problem)

    def openings(self) -> Iterator[Recipe]:
        """Sound defaults. A quick one comes first, so that there soon is a model."""
        linear = [model for model in self._models if ALGORITHMS[model].model_type == "linear"]
        tried = [(model, "standard") for model in linear[:1]] + [("decision tree", "none")]
        by_row = [(model, scaling) for scaling in (*self._by_row, "log") for model in linear]
        tried += by_row if self._forward else []
        tried += [("gradient boosting", "none"), ("extra trees", "none"), ("kernel model", "robust")]
        tried += [("neural network", "robust"), *((model, "robust") for model in linear), *by_row[-3:]]
        tried += [
            (model, each) for model in ("neural network", "kernel model") for each in self._by_row[:2] if self._forward
        ]
        for model, scaling in [*tried, ("random forest", "none")]:
            if model in self._models:
                inputs = min(self._inputs, 64 if ALGORITHMS[model].model_type in TREE_TYPES else 512)
                yield Recipe(model, tuple(ALGORITHMS[model].start.items()), "all", scaling, inputs, self.first_rows)

    def hedged(self, recipe: Recipe) -> Iterator[Recipe]:
        """Over time, the shares of the classes change, and sensors drift on: a leader tries the remedies first."""
        if self._forward and "rebalanced" in self._data_sets:
            yield replace(recipe, data_set="rebalanced")
        if self._forward and recipe.model_type not in TREE_TYPES:
            yield replace(recipe, drifts=recipe.drifts or min(2, recipe.inputs // 3))

    def grown(self, recipe: Recipe) -> Recipe:
        """On a large table, only what did well on a sample gets more rows."""
        return replace(recipe, rows=self._rows if 5 * recipe.rows > self._rows else 4 * recipe.rows)

    def near(self, recipe: Recipe, random: np.random.Generator) -> Recipe:
        """With one thing changed."""
        steps = ALGORITHMS[recipe.model].steps
        choices = [*steps, *steps, "data_set", "scaling", "inputs"]
        choices += ["drifts"] * 2 if self._forward and recipe.model_type not in TREE_TYPES else []
        what, up = choices[random.integers(len(choices))], bool(random.integers(2))
        if what == "data_set":
            return replace(recipe, data_set=str(random.choice(self._data_sets)))
        if what == "scaling":
            plain = ["none"] if recipe.model_type in TREE_TYPES else ["standard", "robust", "log"]
            return replace(recipe, scaling=str(random.choice([*plain, *self._by_row])))
        if what == "inputs":
            return replace(recipe, inputs=min(2 * recipe.inputs, self._inputs) if up else math.ceil(recipe.inputs / 2))
        if what == "drifts":
            return replace(recipe, drifts=min(2 * recipe.drifts or 1, recipe.inputs // 3) if up else recipe.drifts // 2)
        parameters = dict(recipe.parameters)
        place = steps[what].index(parameters[what]) + (1 if up else -1)
        parameters[what] = steps[what][int(np.clip(place, 0, len(steps[what]) - 1))]
        return replace(recipe, parameters=tuple(parameters.items()))


def first_rows(problem: Problem) -> int:
    """Few enough for any model's first try to take seconds."""
    most = int(np.clip(600_000 // min(len(problem.usable), 512), 1000, 10_000))
    return min(len(problem.data), most // math.ceil(max(len(problem.data.classes), 1) / 32))
