"""Raw inputs from before and during an incident, made ready to show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fleetwhy_explainer import words as w
from fleetwhy_explainer.pages.series import Line
from fleetwhy_schemas.wire import Sample

SHOWN, _INPUTS, _BOXES, _LEAST_SCORE = 4, 6, 20, 0.25
_PICTURE = re.compile(r"data:image/png;base64,[A-Za-z0-9+/]+=*")
"""A device could send any address."""


@dataclass(frozen=True)
class Box:
    """In percent of the picture."""

    left: float
    top: float
    width: float
    height: float
    score: float | None


@dataclass(frozen=True)
class Shown:
    sample: Sample
    picture: str | None
    boxes: list[Box]

    @property
    def is_wrong(self) -> bool:
        answer, label = self.sample.prediction, self.sample.label
        return isinstance(answer, str) and label is not None and answer != label


class Gallery:
    def __init__(self, before: Sequence[Sample], during: Sequence[Sample]) -> None:
        self.sides = {"Before": _spread(before), "During": _spread(during)}
        self.scores = {"Before": _score(before), "During": _score(during)}
        self.count = sum(map(len, self.sides.values()))
        self.has_pictures = any(each.picture for side in self.sides.values() for each in side)
        names = dict.fromkeys(name for sample in (*during, *before) for name in sample.inputs)
        self.inputs = sorted(names, key=lambda name: -_moved(name, before, during))[:_INPUTS]
        """Those that differ most between the two sides."""

    @staticmethod
    def text(value: object) -> str:
        return "–" if value is None else w.number(value) if isinstance(value, float) else str(value)[:60]


def _spread(samples: Sequence[Sample]) -> list[Shown]:
    """Evenly, and not the worst, which would overstate the trouble. Those with a label tell more."""
    labelled = [sample for sample in samples if sample.label is not None]
    samples = labelled if len(labelled) >= SHOWN else samples
    taken = [samples[at] for at in sorted({at * len(samples) // SHOWN for at in range(SHOWN)})] if samples else []
    pictures = [each.image if each.image and _PICTURE.fullmatch(each.image) else None for each in taken]
    return [
        Shown(each, picture, list(boxes(each)) if picture else [])
        for each, picture in zip(taken, pictures, strict=True)
    ]


def _score(samples: Sequence[Sample]) -> str:
    """So few are shown that they alone could mislead."""
    right = [each.prediction == each.label for each in samples if isinstance(each.label, str) and each.prediction]
    return f"right on {sum(right)} of the latest {len(right)} with a label" if right else ""


def _moved(name: str, before: Sequence[Sample], during: Sequence[Sample]) -> float:
    """From 0 to 1. Numbers count by how seldom the sides overlap, and anything else by how much of it is new."""
    old, new = ([sample.inputs.get(name) for sample in side] for side in (before, during))
    if not old or not new:
        return 0
    a, b = ([value for value in side if isinstance(value, float)] for side in (old, new))
    if a and b:
        apart = abs(float(np.mean(np.greater.outer(a, b)) - np.mean(np.less.outer(a, b))))
        return max(apart, abs(len(a) / len(old) - len(b) / len(new)))
    return sum(value not in old for value in new) / len(new)


def boxes(sample: Sample) -> Iterator[Box]:
    """Rows that begin x1, y1, x2, y2, in shares of the picture or the input's pixels. A fifth number is the score."""
    outputs = {name.lower(): value for name, value in sample.outputs.items()}
    tables = {name: rows for name, value in outputs.items() if (rows := _numbers(value, 2)) is not None}
    fitting = (name for name, rows in tables.items() if rows.shape[1] in (4, 5, 6))
    if (name := min(fitting, key=lambda name: "box" not in name, default=None)) is None:
        return
    rows, apart = tables[name], (_numbers(value, 1) for key, value in outputs.items() if re.search("score|conf", key))
    scores = (
        rows[:, 4] if rows.shape[1] > 4 else next((x for x in apart if x is not None and len(x) == len(rows)), None)
    )
    size = (1, 1) if rows[:, :4].max() <= 1.5 else _pixels(sample)
    if size is None:
        return
    corners = (100 * rows[:, :4] / np.tile(size, 2)).clip(0, 100).round(1)
    order = np.arange(len(rows)) if scores is None else np.argsort(-scores)[: np.sum(scores >= _LEAST_SCORE)]
    for at in order[:_BOXES]:
        left, top, right, bottom = corners[at].tolist()
        if right > left and bottom > top:
            score = None if scores is None else float(scores[at])
            yield Box(left, top, round(right - left, 1), round(bottom - top, 1), score)


def _numbers(value: object, axes: int) -> Line | None:
    try:
        numbers = np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        return None
    return np.nan_to_num(numbers).clip(-1e9, 1e9) if numbers.ndim == axes and numbers.size else None


def _pixels(sample: Sample) -> tuple[int, int] | None:
    """The width and height of the image input, whichever axis holds its channels."""
    for tensor in sample.tensors.values():
        if len(sides := [length for length in tensor.shape if length > 4]) == 2:
            return sides[1], sides[0]
    return None
