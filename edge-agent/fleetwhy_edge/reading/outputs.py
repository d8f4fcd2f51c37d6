"""Which of a model's outputs are its answer, and what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fleetwhy_edge.reading.names import encode, spell
from fleetwhy_edge.reading.rows import Answers, Array
from fleetwhy_edge.reading.tensors import Copier, plain, zip_map

_MOST_SCORES = 25_000
_SLACK = 1e-4


@dataclass(frozen=True)
class Output:
    index: int
    copier: Copier

    def read(self, outputs: Sequence[Any]) -> Array:
        return self.copier.read([self.copier.copy(outputs[self.index])])


@dataclass(frozen=True)
class Outputs:
    labels: Output | None
    scores: Output | None
    classes: tuple[str, ...]

    @classmethod
    def find(cls, outputs: Sequence[Any], rows: int, classes: tuple[str, ...], mapped: bool) -> "Outputs":
        """Labels are the first whole numbers or texts with one for each row. Scores are the first floats."""
        labels = scores = None
        for index, output in enumerate(outputs):
            if isinstance(output, list) and len(output) == rows and isinstance(output[0], dict) and not scores:
                scores, classes = Output(index, zip_map(len(output[0]))), classes or tuple(map(spell, output[0]))
            elif isinstance(output, np.ndarray) and (width := _width(output, rows)):
                if output.dtype.kind == "f":
                    scores = scores or Output(index, plain(output.dtype, width))
                elif width == 1:
                    labels = labels or Output(index, plain(output.dtype, width))
        if labels and scores and scores.copier.width == 1 and not mapped:
            scores = None  # one number beside a label may be anything, such as an anomaly score
        return cls(labels, scores, classes)

    def probabilities(self, outputs: Sequence[Any]) -> Array:
        """By row and class, in an array of their own."""
        assert self.scores
        return _probabilities(self.scores.read(outputs).astype(np.float64))


def _width(output: Array, rows: int) -> int:
    """The number of values for each row, or 0 for boxes, masks and the like."""
    sizes = [size for size in output.shape[1 if output.ndim and len(output) == rows else 0 :] if size != 1]
    fits = output.size == rows * (sizes[0] if sizes else 1) and len(sizes) <= 1
    return output.size // rows if fits and output.size <= rows * _MOST_SCORES else 0


def read_answers(labels: Array | None, scores: Array | None, classes: tuple[str, ...]) -> Answers:
    """`scores` is by row and class. A single one is the label's confidence, else the second class's, else an amount."""
    if scores is None:
        return Answers(labels if labels is None else _named(labels, classes))
    scores = np.array(scores, np.float64, order="F")  # numpy is slow across short rows, and quick along columns
    if scores.shape[1] == 1:
        if labels is not None:
            return Answers(_named(labels, classes), _probability(scores[:, 0]))
        if len(classes) != 2:
            return Answers(amounts=np.where(np.abs(scores[:, 0]) < 3.4e38, scores[:, 0], np.nan))
        scores = np.column_stack([1 - _probability(scores[:, 0]), _probability(scores[:, 0])])
    if classes and len(classes) != scores.shape[1]:
        raise ValueError(f"{len(classes)} classes were named, but the model gives {scores.shape[1]} scores")
    return _from_scores(labels, _probabilities(scores), classes)


def _from_scores(labels: Array | None, probabilities: Array, classes: tuple[str, ...]) -> Answers:
    rows, best = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    confidences, names = probabilities[rows, best], classes or tuple(map(str, range(probabilities.shape[1])))
    if labels is None:
        labels = np.array([*names, None], object)[np.where(np.isnan(confidences), -1, best)]
    elif classes:  # a model with a threshold of its own need not answer its most probable class
        labels = _named(labels, classes)
        chosen = encode(labels, classes)[1]
        known = (chosen >= 0) & (chosen < len(classes))
        confidences = probabilities[rows, np.where(known, chosen, best)]
    elif labels.dtype.kind not in "iu" or (labels != best).any():
        return Answers(labels, confidences)  # nothing says which score belongs to which class
    return Answers(labels, confidences, probabilities, names)


def _named(labels: Array, classes: tuple[str, ...]) -> Array:
    """Where the classes have names that are not numbers, a whole number is a place among them."""
    if not classes or labels.dtype.kind not in "iub" or all(name.lstrip("-").isdigit() for name in classes):
        return labels
    known = (labels >= 0) & (labels < len(classes))
    return np.where(known, np.array(classes, object)[np.where(known, labels, 0)], labels)


def _probability(values: Array) -> Array:
    if ((values < -_SLACK) | (values > 1 + _SLACK)).any():
        raise ValueError("a single score of a classifier has to be a probability from 0 to 1")
    return np.clip(values, 0, 1)


def _probabilities(scores: Array) -> Array:
    """A row that is no distribution is taken for logits."""
    logits = ~(np.abs(np.einsum("ij->i", scores) - 1) < 0.02)
    if (scores < -_SLACK).any():
        logits |= (scores < -_SLACK).any(axis=1)
    if logits.any():
        odds = np.exp(scores[logits] - scores[logits].max(axis=1, keepdims=True))
        scores[logits] = odds / odds.sum(axis=1, keepdims=True)
    return np.clip(scores, 0, 1)
