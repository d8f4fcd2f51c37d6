"""How much the training rows resemble the data to come, input by input."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from fleetwhy_generator.data.dataset import Array, Column, Dataset
from fleetwhy_schemas.ranking import Overlap
from fleetwhy_schemas.summary import InferenceSummary
from fleetwhy_schemas.typed_names import fold

_SHOWN = 3
_OTHER = -1


@dataclass
class Spread:
    """Of one input, in no more detail than a window's summary has."""

    missing: float = 0
    moments: list[tuple[float, float, float]] = field(default_factory=list)
    """Count, mean and the sum of squared distances from it, for each batch of numbers."""
    categories: Counter[int] = field(default_factory=Counter)

    @property
    def count(self) -> float:
        return sum(count for count, _, _ in self.moments) + self.categories.total()

    def normal(self) -> tuple[float, float]:
        """Mean and deviation."""
        counts, means, squares = np.array(self.moments).T
        mean = counts @ means / self.count
        return mean, ((squares.sum() + counts @ (means - mean) ** 2) / self.count) ** 0.5


Profile = dict[int, Spread]
"""By the place of a column."""


def of_cells(cells: Array, column: Column) -> Spread:
    known = cells[~np.isnan(cells)].astype(np.float64)
    spread = Spread(len(cells) - len(known))
    if column.categories is not None:
        spread.categories.update(known.astype(int).tolist())
    elif len(known):
        spread.moments.append((len(known), known.mean(), len(known) * known.var()))
    return spread


def of_summaries(summaries: Sequence[InferenceSummary], columns: Sequence[Column]) -> Profile:
    """An agent that was not told the names of a matrix's columns numbers them, as in `x[3]`."""
    places = {fold(column.name): place for place, column in enumerate(columns)}
    profile: Profile = defaultdict(Spread)
    for summary in summaries:
        if each := summary.numbers:
            numbered = len(each.names) == len(columns) and all(n.endswith("]") or len(columns) == 1 for n in each.names)
            for n, name in enumerate(each.names):
                place = places.get(fold(name), n if numbered else None)
                if place is not None and columns[place].categories is None:
                    profile[place].missing += each.missing[n]
                    profile[place].moments.append((each.count[n], each.mean[n], each.squares[n]))
        for name, texts in summary.categories.items():
            if (place := places.get(fold(name))) is not None and (known := columns[place].categories):
                profile[place].missing += texts.missing
                profile[place].categories[_OTHER] += texts.others
                for text, count in texts.counts.items():
                    profile[place].categories[known.index(text) if text in known else _OTHER] += count
    return dict(profile)


def similarity(data: Dataset, rows: Array, used: Collection[str], to_come: Profile) -> Overlap | None:
    rows, names = data.sample(rows, 20_000), set(used)
    overlaps = {
        data.columns[place].name: round(_overlap(of_cells(data.inputs[rows, place], data.columns[place]), spread), 3)
        for place, spread in to_come.items()
        if data.columns[place].name in names and spread.count + spread.missing
    }
    if not overlaps:
        return None
    least = dict(sorted(overlaps.items(), key=lambda each: each[1])[:_SHOWN])
    return Overlap(overall=float(np.mean(list(overlaps.values()))), least=least)


def _overlap(ours: Spread, theirs: Spread) -> float:
    """The share that two distributions have in common; for numbers, Bhattacharyya's of two normal curves, squared."""
    filled = [each.count / (each.count + each.missing) for each in (ours, theirs)]
    if not min(filled):
        alike = 0.0
    elif ours.categories:
        alike = sum(min(n / ours.count, theirs.categories[code] / theirs.count) for code, n in ours.categories.items())
    else:
        (mean, deviation), (other_mean, other_deviation) = ours.normal(), theirs.normal()
        deviation, other_deviation = (each + 1e-6 * abs(mean) + 1e-30 for each in (deviation, other_deviation))
        variance = deviation**2 + other_deviation**2
        alike = 2 * deviation * other_deviation / variance * np.exp(-((mean - other_mean) ** 2) / 2 / variance)
    return float(min(filled) * alike + 1 - max(filled))
