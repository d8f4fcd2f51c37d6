"""Whether the samples that were replayed are like those that are arriving."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from fleetwhy_edge.reading.rows import Array
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.simulation import Similarity
from fleetwhy_schemas.typed_names import quote
from fleetwhy_schemas.wire import Sample

_NEWEST = 100
_WORST_INPUTS = 3
_NOISE = 2.5
"""A gap of this many standard errors is put down to chance."""


def likeness(replayed: Sequence[Sample], arrived: Sequence[Sample]) -> Similarity | None:
    """The overlap of two bell curves as far apart as the means are, in the inputs that differ most."""
    newest = arrived[-_NEWEST:]
    names = [name for name, value in newest[-1].inputs.items() if isinstance(value, int | float)]
    ours, theirs = _table(replayed, names), _table(newest, names)
    spread = np.ma.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / 2)
    gaps = np.ma.filled(abs(ours.mean(axis=0) - theirs.mean(axis=0)) / spread, 0)
    if not gaps.size:
        return None
    gaps = np.maximum(gaps - _NOISE * (1 / len(ours) + 1 / len(theirs)) ** 0.5, 0)
    score = float(np.mean([2 * NormalDist().cdf(-gap / 2) for gap in np.sort(gaps)[-_WORST_INPUTS:]]))
    text = f"The {w.count(len(newest), 'newest sample')} "
    if score < 0.95:
        text += f"are {w.percent(score)} like those replayed; {quote(names[int(gaps.argmax())])} differs most."
    else:
        text += "show the same levels as those replayed, in every input."
    return Similarity(score=round(score, 3), text=text)


def _table(samples: Sequence[Sample], names: list[str]) -> Array:
    cells = [[v if isinstance(v := each.inputs.get(name), int | float) else None for name in names] for each in samples]
    table: Array = np.ma.masked_invalid(np.array(cells, float).clip(-1e38, 1e38))
    return table
