"""The sets of devices that a problem is likely to hit."""

import numpy as np
from scipy.sparse import csr_array

from fleetwhy_monitor.arrays import Floats, Ints
from fleetwhy_monitor.fleet import UNSET, Fleet


class Scopes:
    """Each device alone, then the whole fleet, then each group with one value of one component."""

    def __init__(self, fleet: Fleet) -> None:
        self.version = fleet.version
        devices = len(fleet)
        members: list[Ints] = []
        sizes: list[Ints] = []
        self.kinds: dict[str, slice] = {}
        """The numbers of the groups, by component. The whole fleet's has no name."""
        self._alone, row = devices, 0
        for kind, codes in zip(["", *fleet.components], [np.zeros(devices, np.int64), *fleet.codes], strict=True):
            counts = np.bincount(codes - UNSET)
            counts[0] = 0
            counts[(counts < 2) | ((counts == devices) & bool(kind))] = 0
            order = np.argsort(codes, kind="stable")
            members.append(order[counts[codes[order] - UNSET] > 0])
            sizes.append(counts[counts > 0])
            self.kinds[kind] = slice(row, row := row + len(sizes[-1]))
        self._members = np.concatenate(members)
        self._edges = np.concatenate([[0], *sizes]).cumsum()
        self._matrix = csr_array((np.ones(len(self._members), np.float32), self._members, self._edges), (row, devices))

    def __len__(self) -> int:
        return self._alone + len(self._edges) - 1

    def devices(self, scope: int) -> Ints:
        group = scope - self._alone
        return np.array([scope]) if group < 0 else self._members[self._edges[group] : self._edges[group + 1]]

    def by_group(self, values: Floats) -> Floats:
        """The sums of an array whose last axis is by device."""
        sums: Floats = self._matrix @ values.reshape(-1, self._alone).T
        return sums.T.reshape(*values.shape[:-1], len(sums))

    def add_up(self, values: Floats) -> Floats:
        """The same, by scope."""
        return np.concatenate([values, self.by_group(values)], axis=-1)
