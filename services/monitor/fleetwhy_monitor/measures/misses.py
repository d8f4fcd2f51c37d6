"""Which classes the recent misses fell on. F1 depends on that, where accuracy does not."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures.timeline import keys, latest, owners

_MEMORY = 150
"""In misses of the device: a model that has gone wrong soon outweighs its better days."""


@dataclass
class Misses:
    total: float = 0
    by_class: dict[str, list[float]] = field(default_factory=dict)
    """The faded counts, and last the `total` at which they stood so."""


def recent_misses(
    learnt: Sequence[Misses],
    names: Sequence[str],
    labelled: tuple[Ints, Ints, Ints],
    counts: Floats,
    asked: tuple[Ints, Ints, Ints],
) -> Floats:
    """The faded `counts` for each device, time and class that is `asked`.

    `labelled` has the device, time of arrival and class of new labels, sorted. For each, `counts` has how often the
    class was predicted, was predicted wrongly, and was overlooked. They enter `learnt`.
    """
    device, time, code = labelled
    arrivals, earlier = keys(device, time), np.array([each.total for each in learnt])
    running = np.append(0, counts[:, 1].cumsum())
    running = np.append(earlier[device] + running[1:] - running[np.searchsorted(device, device)], 0)

    def total(owner: Ints, at: Ints) -> Floats:
        row = latest(arrivals, keys(owner, at))
        return np.where(row >= 0, running[row], earlier[owner])

    codes, dawn = {name: code for code, name in enumerate(names)}, -(1 << 34)
    carried = np.array(
        [
            (owner * len(names) + codes[name], *figures)
            for owner, each in enumerate(learnt)
            for name, figures in each.by_class.items()
            if name in codes
        ]
    ).reshape(-1, 5)
    rows = keys(np.append(carried[:, 0], device * len(names) + code), np.append(np.full(len(carried), dawn), time))
    order = np.argsort(rows, kind="stable")
    rows, figures = rows[order], np.vstack([carried[:, 1:], np.column_stack([counts, total(device, time)])])[order]
    stream = owners(rows)
    _fade_and_add(stream, figures)
    last = np.flatnonzero(np.diff(stream, append=-1))
    for each, final in zip(stream[last].tolist(), figures[last].tolist(), strict=True):
        state = learnt[each // len(names)]
        state.by_class[names[each % len(names)]], state.total = final, max(state.total, final[-1])
    found = np.vstack([figures, np.zeros(4)])[latest(rows, keys(asked[0] * len(names) + asked[2], asked[1]))]
    faded: Floats = found[:, :-1] * np.exp((found[:, -1] - total(asked[0], asked[1])) / _MEMORY)[:, None]
    return faded


def _fade_and_add(stream: Ints, figures: Floats) -> None:
    """Turn counts into running sums. Each round doubles the span that a row has taken in."""
    rank = np.arange(len(stream)) - np.searchsorted(stream, stream)
    for reach in (1 << power for power in range(int(rank.max(initial=0)).bit_length())):
        apart = np.where(rank[reach:] >= reach, figures[:-reach, -1] - figures[reach:, -1], -np.inf)
        figures[reach:, :-1] += figures[:-reach, :-1] * np.exp(apart / _MEMORY)[:, None]
