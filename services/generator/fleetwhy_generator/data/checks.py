"""What could make a score look better than the model is."""

from collections.abc import Iterator

import numpy as np

from fleetwhy_generator.data.dataset import Array, Dataset
from fleetwhy_schemas import wording
from fleetwhy_schemas.ranking import FEWEST_OF_A_CLASS
from fleetwhy_schemas.typed_names import quote, quotes

_LEAK = 0.99
_FEWEST_FOR_A_LEAK = 30


def unusable_inputs(data: Dataset) -> dict[int, str]:
    """Why no model should look at a column, by its place."""
    lowest, highest = np.fmin.reduce(data.inputs), np.fmax.reduce(data.inputs)
    gaps = np.isnan(data.inputs).any(axis=0)
    reasons = dict.fromkeys(np.flatnonzero(np.isnan(lowest)).tolist(), "always empty")
    reasons |= dict.fromkeys(np.flatnonzero((lowest == highest) & ~gaps).tolist(), "always the same")
    in_file = np.argsort(data.lines)
    for place in np.flatnonzero((highest - lowest >= len(data) - 1) & ~data.is_text).tolist():
        counts = np.array_equal(np.diff(data.inputs[in_file, place]), np.diff(data.lines[in_file]))
        if counts and len(reasons) + 1 < len(data.columns):
            reasons[place] = "a count of the rows"
    return reasons


def leaks(data: Dataset, rows: Array, suspects: Array) -> Iterator[str]:
    """A column leaks if the row with the next value in it, or the mere lack of a value, gives the target away."""
    if len(rows) < _FEWEST_FOR_A_LEAK:
        return
    rows = np.random.default_rng(0).permutation(rows)  # equal values must not stay in the order of the target
    found = []
    for place in suspects.tolist():
        target = data.target[rows][np.argsort(data.inputs[rows, place], kind="stable")]
        if data.classes:
            chance = len(target) * (1 - ((np.bincount(target) / len(target)) ** 2).sum())
            missed = (np.count_nonzero(np.diff(target)) - len(np.unique(target)) + 1) / max(chance, 1)
        else:
            ranks = np.searchsorted(np.sort(target), target)
            missed = np.mean(np.diff(ranks) ** 2) / max(2 * ranks.var(), 1)
        if missed <= 1 - _LEAK:
            found.append(data.columns[place].name)
    if found:
        yield (
            f"Possible leak: {quotes(found)} alone {'gives' if len(found) == 1 else 'each give'} the target away. "
            "If that is not known when the model is asked, the scores are too good: leave it out with --ignore."
        )


def duplicates(data: Dataset, originals: Array, forward: bool) -> Iterator[str]:
    copies = np.flatnonzero(originals != np.arange(len(data)))
    if len(copies):
        first = f"row {data.lines[copies[0]]} repeats row {data.lines[originals[copies[0]]]}"
        text = f"{wording.count(len(copies), 'duplicate row')}, with the inputs of an earlier one ({first})"
        if conflicts := np.count_nonzero(data.target[copies] != data.target[originals[copies]]):
            text += f"; the target differs in {conflicts:,} of them"
        yield text + ("." if forward else ". Each stays in the fold of its original.")


def rare_classes(data: Dataset, held_out: Array, judged: Array) -> Iterator[str]:
    counts = np.bincount(data.target[np.unique(held_out)], minlength=len(data.classes))
    if rare := [f"{quote(data.classes[n])} ({counts[n]})" for n in np.flatnonzero(counts < FEWEST_OF_A_CLASS)]:
        left = ", and left out of the mean F1" if not judged[counts < FEWEST_OF_A_CLASS].any() else ""
        yield f"Too rare to judge, with fewer than {FEWEST_OF_A_CLASS} held-out rows{left}: {wording.listing(rare, 8)}."
