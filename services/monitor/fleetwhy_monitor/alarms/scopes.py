"""The sets of devices that a problem is likely to hit."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from fleetwhy_monitor.arrays import Floats, Ints
from fleetwhy_monitor.fleet import UNSET, Fleet


class Scopes:
    """The groups: the whole fleet, and the devices with one value of one component. A lone device is a scope too."""

    def __init__(self, fleet: Fleet) -> None:
        self.version = fleet.version
        devices = len(fleet)
        sizes = np.bincount(fleet.codes.ravel(), minlength=1)
        is_group = (sizes > 1) & (sizes < devices)
        # The whole fleet takes the place of the code that makes no group.
        is_group[UNSET], sizes[UNSET] = True, devices
        self._groups = ((is_group.cumsum() - 1) * is_group).take(fleet.codes)
        """By component and device. 0 where that makes no group."""
        self.sizes: Ints = sizes[is_group]
        self._edges = np.concatenate([[0], self.sizes.cumsum()], dtype=np.int32)
        cells = np.concatenate([np.arange(devices), (self._groups << 32 | np.arange(devices))[self._groups > 0]])
        cells.sort()
        self._members = cells.astype(np.int32)  # which drops the group
        self.kinds: Ints = np.zeros(len(self.sizes), np.int64)
        """By group: 1 more than the row of its component, and 0 for the whole fleet."""
        self.kinds[self._groups] = np.arange(1, len(fleet.codes) + 1)[:, None]
        self.kinds[0] = 0
        ones = np.ones(len(self._members), np.float32)
        self._matrix = csr_array((ones, self._members, self._edges), (len(self.sizes), devices))

    def around(self, devices: Ints) -> Iterator[Ints]:
        """The groups that some devices are in, those that they match best first."""
        shares = np.bincount(self._groups.take(devices, 1).ravel(), minlength=1)
        shares[0] = len(devices)
        groups = shares.nonzero()[0]
        return map(self.members, groups[np.argsort(self.sizes[groups] / shares[groups] ** 2, kind="stable")].tolist())

    def by_group(self, values: Floats) -> Floats:
        """The sums of an array whose last axis is by device."""
        sums = np.asarray(self._matrix @ values.reshape(-1, values.shape[-1]).T)
        return sums.T.reshape(*values.shape[:-1], len(sums))

    def members_of(self, groups: Ints) -> tuple[Ints, Ints]:
        """One group's after another's, and where each begins."""
        sizes = self.sizes[groups]
        firsts = sizes.cumsum() - sizes
        places = (self._edges[groups] - firsts).repeat(sizes)
        return self._members[places + np.arange(len(places))], firsts

    def members(self, group: int) -> Ints:
        return self._members[self._edges[group] : self._edges[group + 1]]
