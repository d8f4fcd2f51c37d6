"""Which devices a problem has hit, and what they share."""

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


def likeliest_members(evidence: Floats, codes: Ints) -> Mask:
    """`evidence` is each device's log-likelihood ratio for being hit. Weak evidence is settled by the best group."""
    inside = np.logaddexp(evidence + np.log1p(-_SPARED), np.log(_SPARED))
    outside = np.logaddexp(evidence + np.log(_STRAY), np.log1p(-_STRAY))
    gain = (inside - outside).astype(np.float32)
    best, group = 0.0, np.zeros(len(evidence), bool)
    alike = np.ones((len(codes) + 1, len(evidence)), bool)
    cost = np.full((len(alike), len(alike)), _TWO_VALUES)
    cost[0] = _ONE_VALUE
    for anchor in np.argsort(-gain, kind="stable")[:3]:
        if gain[anchor] <= 0 or group[anchor]:
            continue
        np.equal(codes, np.where(codes[:, anchor] == UNSET, UNSET - 1, codes[:, anchor])[:, None], out=alike[1:])
        weights = alike.astype(np.float32)
        scores = (weights * gain) @ weights.T - cost
        first, second = divmod(int(scores.argmax()), len(alike))
        if scores[first, second] > best:
            best, group = scores[first, second], alike[first] & alike[second]
    odds = np.where(group, (1 - _SPARED) / _SPARED, _STRAY)
    members: Mask = (evidence + np.log(odds) > 0) & (evidence != 0)
    return members


def tightest_group(members: Ints, codes: Ints) -> tuple[tuple[int, ...], Mask]:
    """The smallest group, by one or two rows of `codes`, that holds all the members. Earlier rows win ties."""
    alike = (codes == codes[:, members[:1]]) & (codes != UNSET)
    common = np.flatnonzero(alike[:, members].all(1)).tolist()
    choices = [(), *((a,) for a in common)]
    if len(members) > 1:
        choices += [(a, b) for a in common for b in common if a < b]
    # A second value has to earn its place: it nearly always rules out one spared device by chance.
    rows = min(choices, key=lambda rows: _misfit(int(alike[list(rows)].all(0).sum()), len(members), len(rows)))
    return rows, alike[list(rows)].all(0)


def _misfit(size: int, members: int, values: int) -> float:
    return size - members + values * 0.01 + (0.9 if values == 2 else 0)


def shared_values(members: Ints, codes: Ints, fleet: Fleet, since: int) -> dict[str, str]:
    """The fewest attribute values that single the members out.

    Of equals, one that has changed `since` is named, or else one that stays put.
    """
    names = {fleet.names[member] for member in members}
    changed = {
        change.component: -1 if change.time.timestamp() >= since else 1
        for change in fleet.changes
        if change.device in names
    }
    attributes = [(changed.get(name, 0), name, row) for row, name in enumerate(fleet.components)]
    order = [row for _, name, row in sorted(attributes) if name in fleet.attributes]
    rows, group = tightest_group(members, codes[order])
    if len(members) < _COVERAGE * group.sum():
        return {}
    return {fleet.components[order[row]]: fleet.texts[codes[order[row], members[0]]] for row in rows}
