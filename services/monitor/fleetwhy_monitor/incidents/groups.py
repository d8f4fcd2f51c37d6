"""Which devices a problem has hit, and what they share."""

import math
from itertools import combinations

import numpy as np

from fleetwhy_monitor.arrays import Floats, Ints, Mask
from fleetwhy_monitor.fleet import UNSET, Fleet

_SPARED = 0.06
"""The chance that a fault of a group spares one of its devices."""
_STRAY = 0.002
"""The chance that it hits a device outside the group."""
_ONE_VALUE, _TWO_VALUES = 2.0, 5.0
"""What naming a group costs, in log-likelihood: there are many more pairs of values to choose from."""
_COVERAGE = 0.6
_IF_HIT, _IF_NOT = np.log([[[1 - _SPARED], [_STRAY]], [[_SPARED], [1 - _STRAY]]], dtype=np.float32)
"""The log chances inside the group and outside it."""


def likeliest_members(evidence: Floats, codes: Ints) -> Mask:
    """`evidence` is each device's log-likelihood ratio for being hit. Weak evidence is settled by the best group."""
    inside, outside = np.logaddexp(evidence + _IF_HIT, _IF_NOT)
    gain = inside - outside
    best, group = 0.0, np.zeros(len(evidence), bool)
    for anchor in (-gain).argsort(kind="stable")[:3].tolist():
        if gain[anchor] <= 0 or group[anchor]:
            continue
        own = codes[codes[:, anchor] != UNSET]
        alike = np.ones((len(own) + 1, len(evidence)), bool)
        np.equal(own, own[:, anchor, None], out=alike[1:])
        weights = alike.astype(np.float32)
        scores = (weights * gain) @ weights.T
        scores[0] += _TWO_VALUES - _ONE_VALUE
        first, second = divmod(int(scores.argmax()), len(alike))
        if (score := scores.item(first, second) - _TWO_VALUES) > best:
            best, group = score, alike[first] & alike[second]
    members: Mask = (evidence > np.where(group, -math.log(1 / _SPARED - 1), -math.log(_STRAY))) & (evidence != 0)
    return members


def tightest_group(members: Ints, codes: Ints) -> tuple[tuple[int, ...], float]:
    """The smallest group that holds all the members: one or two rows of `codes`, and the share of it that they are.

    Earlier rows win ties.
    """
    theirs = codes.take(members, 1)
    common = np.flatnonzero((theirs == theirs[:, :1]).all(1) & (theirs[:, 0] != UNSET))
    alike = (codes[common] == theirs[common, :1]).astype(np.float32)
    both, rows = (alike @ alike.T).tolist(), list(enumerate(common.tolist()))
    sizes: dict[tuple[int, ...], float] = {(): codes.shape[1]}
    sizes |= {(row,): both[at][at] for at, row in rows}
    if len(members) > 1:
        sizes |= {(one, other): both[a][b] for (a, one), (b, other) in combinations(rows, 2)}
    # A second value has to earn its place: it nearly always rules out one spared device by chance.
    best = min(sizes, key=lambda rows: sizes[rows] + (0, 0.01, 0.92)[len(rows)])
    return best, len(members) / sizes[best]


def shared_values(members: Ints, codes: Ints, fleet: Fleet, since: int) -> dict[str, str]:
    """The fewest attribute values that single the members out.

    Of equals, one that has changed `since` is named, or else one that stays put.
    """
    changes = fleet.changes.on(fleet.names_of(members))
    changed = {entry.change.component: -1 if entry.time >= since else 1 for entry in changes}
    attributes = [(changed.get(name, 0), name, row) for row, name in enumerate(fleet.components)]
    order = [row for _, name, row in sorted(attributes) if name in fleet.attributes]
    rows, share = tightest_group(members, codes[order])
    if share < _COVERAGE:
        return {}
    return {fleet.components[order[row]]: fleet.texts[codes[order[row], members[0]]] for row in rows}
