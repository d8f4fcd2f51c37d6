"""The model's inputs as three metrics, with remarks that name the inputs behind them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetwhy_edge.summaries import Moments, Tally
from fleetwhy_edge.summaries.groups import Floats, Ints, ratio
from fleetwhy_monitor.measures.drift import category_drift, numeric_drift
from fleetwhy_monitor.measures.reference import References
from fleetwhy_schemas.typed_names import quote

_MOST_REMARKS = 3
_MOVED = 0.4
"""The drift from which an input is named: two thirds of a deviation, beyond chance."""
_WAYS = (
    "is about {:g} below its usual {:.8g}",
    "is about {:g} above its usual {:.8g}",
    "varies less, by about {:g} from a usual deviation of {:.8g}",
    "varies more, by about {:g} from a usual deviation of {:.8g}",
)


class InputMeasures:
    """Takes one input after the other, so that memory does not grow with their number.

    With each come, by group, the `rows` in which the model had that input, and those in which it was `missing`.
    """

    def __init__(self, references: References, inputs: Ints | int) -> None:
        size = len(references.device)
        self._references = references
        self._sigmas = np.sqrt(9 + 2 * np.log(np.maximum(inputs, 1)))  # among more inputs, one goes further by chance
        self._cells, self._missing, self._squares, self._scored = np.zeros((4, size))
        self._remarks = {metric: _Strongest(size) for metric in ("input_drift", "null_rate", "out_of_range_rate")}

    def add_numbers(self, name: str, window: Moments, rows: Floats, missing: Floats) -> None:
        reference = self._references.moments(window)
        drift = numeric_drift(window, reference, self._sigmas)
        shifted = np.abs(window.mean - reference.mean) >= np.nan_to_num(np.abs(window.deviation - reference.deviation))
        way = np.where(shifted, window.mean > reference.mean, 2 + (window.deviation > reference.deviation))
        moved = drift >= _MOVED
        before = np.where(shifted, reference.mean, reference.deviation)[moved]
        after = np.where(shifted, window.mean, window.deviation)[moved]
        moves, text = np.column_stack([way[moved], *_coarse(before, after)]), np.zeros(len(drift), np.int64)
        kinds, text[moved] = np.unique(moves, axis=0, return_inverse=True)
        texts = [f"input {quote(name)} " + _WAYS[int(way)].format(size, usual) for way, size, usual in kinds.tolist()]
        self._remarks["input_drift"].offer(np.where(moved, drift, 0), texts, text)
        self._add(name, rows, missing, drift)

    def add_categories(self, name: str, top: Tally, categories: Sequence[str], rows: Floats, missing: Floats) -> None:
        """`top` has the most frequent categories of each window."""
        drift, new = category_drift(top, self._references, self._sigmas)
        # Of a window's new categories the most frequent is named, ahead of any input that only moved.
        entries = np.flatnonzero(new)[np.lexsort((-top.count[new], top.group[new]))]
        groups, first = np.unique(top.group[entries], return_index=True)
        codes, which = np.unique(top.code[entries[first]], return_inverse=True)
        strength, text = np.where(drift >= _MOVED / 2, drift, 0), np.zeros(len(drift), np.int64)
        strength[groups], text[groups] = 1 + drift[groups], 1 + which
        texts = [f"input {quote(name)} has the new category {quote(categories[code])}" for code in codes.tolist()]
        self._remarks["input_drift"].offer(strength, [f"input {quote(name)} has another mix", *texts], text)
        self._add(name, rows, missing, drift)

    def add_unscored(self, name: str, rows: Floats, missing: Floats) -> None:
        """An input that can only be missing, such as a serial number."""
        self._add(name, rows, missing, np.full(len(rows), np.nan))

    def add_outside(self, name: str, share: Floats) -> None:
        """Take the share of the rows in which an input left its operating range."""
        self._remarks["out_of_range_rate"].offer(share * (share >= 0.05), [f"input {quote(name)} is out of range"])

    def _add(self, name: str, rows: Floats, missing: Floats, drift: Floats) -> None:
        known = self._references.total(rows)
        usual = np.nan_to_num(ratio(self._references.total(missing), known))
        rise = np.nan_to_num(ratio(missing, rows) - usual)
        stands_out = (rise >= 0.05) & (rise > 3 * np.sqrt(ratio(usual * (1 - usual), rows))) & (known > 0)
        self._remarks["null_rate"].offer(rise * stands_out, [f"input {quote(name)} is missing"])
        self._cells += rows
        self._missing += missing
        self._squares += np.nan_to_num(drift) ** 2
        self._scored += ~np.isnan(drift)

    def metrics(self) -> dict[str, Floats]:
        """Drift is the root mean square over the inputs: one input shows, yet one that always drifts hides no other."""
        return {
            "input_drift": np.sqrt(ratio(self._squares, self._scored)),
            "null_rate": ratio(self._missing, self._cells),
        }

    def remarks(self) -> Iterator[tuple[int, str, str]]:
        """Group, metric and text."""
        for metric, strongest in self._remarks.items():
            for place, group in zip(*np.nonzero(strongest.strength), strict=True):
                yield int(group), metric, strongest.texts[strongest.text[place, group]]


def _coarse(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The size of a move to one digit, and where it began to that digit's place.

    An incident counts how often each remark recurs, so windows and devices that moved alike need the same words.
    """
    size = np.maximum(np.abs(after - before), 1e-45)
    place = 10.0 ** np.floor(np.log10(size / 0.95))
    finer = np.where(np.abs(before) < place, place / 10, place)
    return np.rint(size / place) * place, np.rint(before / finer) * finer + 0.0


class _Strongest:
    """The few strongest remarks of each group."""

    def __init__(self, size: int) -> None:
        self.strength = np.zeros((_MOST_REMARKS, size))
        self.text = np.zeros((_MOST_REMARKS, size), np.int64)
        self.texts: list[str] = []

    def offer(self, strength: Floats, texts: Sequence[str], which: Ints | None = None) -> None:
        groups = np.flatnonzero(strength > self.strength.min(axis=0))
        place = self.strength[:, groups].argmin(axis=0)
        self.strength[place, groups] = strength[groups]
        self.text[place, groups] = len(self.texts) + (0 if which is None else which[groups])
        self.texts += texts
