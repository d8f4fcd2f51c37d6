"""Two faults of one kind can strike at once in places that have nothing to do with each other."""

import numpy as np

from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.incidents.groups import tightest_group
from fleetwhy_monitor.incidents.problem import Problem

_FEWEST = 3
_WHOLE, _LINKED = 0.85, 0.5
"""The share of a group that makes its devices the whole of it, and that makes the group a link between them."""


def are_strangers(problem: Problem, devices: Ints, codes: Ints) -> bool:
    """Whether an incident's devices, or those that would join it, are a whole group, and no group accounts for both."""
    members, codes = problem.members, problem.with_members(codes)
    newcomers = np.setdiff1d(devices, members)
    if not len(newcomers) or _filled(np.union1d(members, newcomers), codes) >= _LINKED:
        return False
    return any(len(side) >= _FEWEST and _filled(side, codes) >= _WHOLE for side in (members, newcomers))


def _filled(devices: Ints, codes: Ints) -> float:
    return len(devices) / int(tightest_group(devices, codes)[1].sum())
