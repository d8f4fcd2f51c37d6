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
    members, newcomers = problem.members, np.array([each for each in devices.tolist() if each not in problem.joined])
    if not len(newcomers) or max(len(members), len(newcomers)) < _FEWEST:
        return False
    codes = problem.with_members(codes)
    if tightest_group(np.concatenate([members, newcomers]), codes)[1] >= _LINKED:
        return False
    return any(len(side) >= _FEWEST and tightest_group(side, codes)[1] >= _WHOLE for side in (members, newcomers))
