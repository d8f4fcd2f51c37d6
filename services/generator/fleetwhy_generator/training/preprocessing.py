"""From a row as it was measured to what a model takes. Each step runs on arrays, and on the tensors of a graph."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.data.relevance import relevance
from fleetwhy_generator.recipes import Recipe

Step = Callable[[Any], Any]

_LARGEST = 1e38
_MOST_FLAGS = 512
_FITTED_ROWS = 5000
_PERIODS = 6


class Preprocessing:
    """Learns all that it needs from the training rows alone."""

    def __init__(self, problem: Problem, recipe: Recipe, rows: Array) -> None:
        data, self.used = problem.data, problem.usable
        rows = data.sample(rows, _FITTED_ROWS)
        inputs = data.inputs[rows]
        if recipe.inputs < len(self.used):
            relevant = relevance(inputs[:, self.used], data.target[rows], len(data.classes), data.is_text[self.used])
            self.used = np.sort(self.used[np.argsort(-relevant, kind="stable")[: recipe.inputs]])
        self._numbers = self.used[~data.is_text[self.used]]
        numbers = inputs[:, self._numbers].astype(np.float64)
        missing = np.isnan(numbers)
        self._medians = np.nanmedian(np.where(missing.all(axis=0), 0, numbers), axis=0) if numbers.size else np.zeros(0)
        self._gaps = np.flatnonzero(missing.any(axis=0))[:_MOST_FLAGS]
        self._texts, self._codes = _common_categories(inputs, self.used[data.is_text[self.used]])
        self._steps: list[Step] = []
        numbers = np.where(missing, self._medians, numbers)
        for fit in _SCALINGS[recipe.scaling] if numbers.size else ():
            self._steps.append(fit(numbers))
            numbers = self._steps[-1](numbers)
        if recipe.drifts and data.times is not None and numbers.shape[1] > recipe.drifts:
            self._steps.append(_steadied(numbers, data.times[rows], data.target[rows], recipe.drifts))

    def __call__(self, inputs: Any) -> Any:
        """Rounding to float32 at the end hides the last digits, in which numpy and onnxruntime may differ."""
        parts = list(self._parts(inputs))
        return (np.hstack(parts) if len(parts) > 1 else parts[0]).astype(np.float32)

    def _parts(self, inputs: Any) -> Iterator[Any]:
        if len(self._numbers):
            numbers = inputs[:, self._numbers].astype(np.float64)
            known = np.abs(numbers) < _LARGEST  # infinity is a failed reading too
            numbers = np.where(known, numbers, self._medians)
            for step in self._steps:
                numbers = step(numbers)
            yield numbers
            if len(self._gaps):
                yield 1 - known[:, self._gaps].astype(np.float64)
        if len(self._texts):
            yield np.equal(inputs[:, self._texts].astype(np.float64), self._codes).astype(np.float64)


def _common_categories(inputs: Array, texts: Array) -> tuple[Array, Array]:
    """The column and the code of each category that gets a flag."""
    found = []
    for place in texts.tolist():
        counts = np.bincount(inputs[:, place][~np.isnan(inputs[:, place])].astype(np.int64), minlength=1)
        found += [(-count, place, code) for code, count in enumerate(counts.tolist()) if count > 1 or not code]
    kept = np.array(sorted(found)[:_MOST_FLAGS], np.int64).reshape(-1, 3)
    return kept[:, 1], kept[:, 2]


def _nonzero(scale: Array, otherwise: Array | float = 1) -> Array:
    return np.where(scale > 1e-30, scale, otherwise)


def _deviation(numbers: Array) -> Array:
    return _nonzero(np.where(np.ptp(numbers, axis=0) > 1e-9 * np.abs(numbers[0]), numbers.std(axis=0), 0))


def _standard(numbers: Array) -> Step:
    mean, deviation = numbers.mean(axis=0), _deviation(numbers)
    return lambda x: np.minimum(np.maximum((x - mean) / deviation, -1e6), 1e6)


def _robust(numbers: Array) -> Step:
    low, median, high = np.quantile(numbers, [0.25, 0.5, 0.75], axis=0)
    spread = _nonzero(high - low, _deviation(numbers))

    def soften(x: Any) -> Any:
        scaled = (x - median) / spread
        return scaled / np.sqrt(1 + scaled * scaled / 9)

    return soften


def _relative(numbers: Array) -> Step:
    """In units of the input's usual size. Zero stays zero, so that a gain stays a factor."""
    size = _nonzero(np.median(np.abs(numbers), axis=0), _nonzero(np.abs(numbers).mean(axis=0)))
    return lambda x: x / size


def _log(_: Array) -> Step:
    return lambda x: np.sign(x) * np.log(1 + 10 * np.abs(x))


def _root(_: Array) -> Step:
    return lambda x: np.sign(x) * np.sqrt(np.abs(x))


def _unit_rows(numbers: Array) -> Step:
    ones = np.ones((numbers.shape[1], 1))
    return lambda x: x / np.sqrt((x * x) @ ones + 1e-12)


def _centred_rows(numbers: Array) -> Step:
    signs = np.where(np.median(numbers, axis=0) < 0, -1.0, 1.0)  # a gain pushes a negative input down
    return lambda x: x - (x @ (signs[:, None] / len(signs))) * signs


def _steadied(numbers: Array, times: Array, target: Array, most: int) -> Step:
    """Projects out the directions in which rows with a like target have moved between periods, as they may go on to."""
    periods = np.searchsorted(times[np.arange(1, _PERIODS) * len(times) // _PERIODS], times, side="right")
    kinds = target if target.dtype.kind == "i" else np.searchsorted(np.quantile(target, [0.25, 0.5, 0.75]), target)
    moves = [np.zeros(numbers.shape[1])]
    for kind in np.unique(kinds):
        groups = [numbers[(kinds == kind) & (periods == period)] for period in range(_PERIODS)]
        if len(means := [group.mean(axis=0) for group in groups if len(group) >= 5]) > 1:
            moves += list(means - np.mean(means, axis=0))
    _, sizes, directions = np.linalg.svd(np.array(moves), full_matrices=False)
    drifts = directions[:most][sizes[:most] > 1e-9]
    return (lambda x: x - (x @ drifts.T) @ drifts) if len(drifts) else lambda x: x


_SCALINGS: dict[str, tuple[Callable[[Array], Step], ...]] = {
    "none": (),
    "standard": (_standard,),
    "robust": (_robust, _standard),
    "log": (_relative, _log, _standard),
    "row": (_relative, _unit_rows, _standard),
    "root row": (_relative, _root, _unit_rows, _standard),
    "log row": (_relative, _log, _centred_rows, _standard),
}
