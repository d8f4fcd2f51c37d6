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
        members: list[Ints] = [np.arange(devices)]
        sizes: list[Ints] = [np.ones(devices, np.int64)]
        self.kinds: dict[str, slice] = {}
        """The rows of the groups, by component. The whole fleet's has no name."""
        row = devices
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
        return len(self._edges) - 1

    def devices(self, scope: int) -> Ints:
        return self._members[self._edges[scope] : self._edges[scope + 1]]

    def add_up(self, values: Floats) -> Floats:
        """From an array by device to one by scope."""
        sums: Floats = self._matrix @ values.reshape(len(values), -1)
        return sums.reshape(len(self), *values.shape[1:])
