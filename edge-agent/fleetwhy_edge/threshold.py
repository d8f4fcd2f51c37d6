"""Applying a threshold to a model's outputs: the same on a device and in a simulation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.outputs import Outputs
from fleetwhy_edge.reading.rows import Array
from fleetwhy_schemas.command import SetThreshold
from fleetwhy_schemas.typed_names import quote, quotes


def apply_threshold(outputs: Sequence[Any], instruction: SetThreshold, classes: tuple[str, ...] = ()) -> list[Any]:
    """All of a model's outputs, with other labels of the same type and shape. The scores stay as they are.

    `classes` names the columns of the scores, as in `Agent.load`. Raises ValueError, with the reason, for a model
    that has no labels or no scores, or if it is not known which score belongs to which class.
    """
    found = Outputs.find(outputs, len(outputs[0]), classes, mapped=False)
    if not found.labels or not found.scores:
        raise ValueError("a threshold needs a model that gives both labels and a score for each class")
    labels = outputs[found.labels.index]
    probabilities = found.probabilities(outputs)
    names = found.classes or tuple(map(str, range(probabilities.shape[1])))
    values = _as_labels(names, labels.dtype)
    if len(values) != probabilities.shape[1] or not (found.classes or _are_places(labels.ravel(), probabilities)):
        raise ValueError("nothing says which score belongs to which class; give `classes` to `load`")
    if (label := spell(instruction.label)) not in names:
        raise ValueError(f"the model has no class {quote(label)}, only {quotes(names)}")
    column, is_undefined = names.index(label), np.isnan(probabilities).any(axis=1)
    probabilities[:, column] = np.where(probabilities[:, column] >= instruction.threshold, np.inf, -np.inf)
    chosen = np.where(is_undefined, labels.ravel(), values[probabilities.argmax(axis=1)]).reshape(labels.shape)
    return [chosen if at == found.labels.index else each for at, each in enumerate(outputs)]


def _are_places(labels: Array, probabilities: Array) -> bool:
    """Whether each label is the place of its row's best score."""
    if labels.dtype.kind not in "iub" or ((labels < 0) | (labels >= probabilities.shape[1])).any():
        return False
    return not (probabilities[np.arange(len(labels)), labels.astype(int)] < probabilities.max(axis=1)).any()


def _as_labels(names: tuple[str, ...], dtype: np.dtype[Any]) -> Array:
    """Where the classes have names that are not numbers, a whole number is a place among them."""
    if dtype.kind not in "iub":
        return np.array(names, object)
    are_numbers = all(name.lstrip("-").isdigit() for name in names)
    return np.array([int(name) for name in names] if are_numbers else range(len(names))).astype(dtype)
