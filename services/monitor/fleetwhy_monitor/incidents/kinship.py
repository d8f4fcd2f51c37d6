"""Whether a new finding is more of a known incident, or a problem of its own."""

from collections.abc import Container, Iterable

import numpy as np

from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.finding import Finding
from fleetwhy_monitor.incidents.groups import tightest_group
from fleetwhy_monitor.incidents.problem import OLD, YOUNG, Deviation
from fleetwhy_monitor.incidents.strangers import are_strangers

_AT_ONCE = 3
_FAR_WORSE = 5
"""A step of this size that more than doubles an old incident is a new one."""
_SOON = 4 * HOUR
_ALIKE, _ALIKE_GROWING, _ALIKE_AGAIN, _ALIKE_ELSEWHERE = 0.7, 0.3, 0.6, 0.8
"""The likeness of signatures that makes one incident: on its devices, there while it grows, there when it is no fresh
step, and on others."""
_SMALL_STEP = 0.7
"""A step below this share of an incident's size is growth."""


def incident_of(
    devices: Ints, finding: Finding, known: Iterable[Deviation], near: Container[Deviation], fleet: Fleet, clock: Clock
) -> Deviation | None:
    """The first that it is more of. Those that are open on any of its suspects are `near`.

    The same symptoms elsewhere need a link: the same moment, the same change, or one group that they now fill.
    """
    members, settings = set(devices.tolist()), fleet.common(devices)
    for problem in known:
        if (common := len(problem.joined.keys() & members)) > len(members) / 2:
            if _is_more(finding, problem, same_devices=common > 0.7 * len(problem.joined)):
                return problem
        elif problem.end is None:
            apart = abs(finding.start - problem.start)
            is_linked = apart <= _AT_ONCE or not settings.isdisjoint(problem.common)
            if (
                (is_linked or problem in near)
                and finding.likeness(problem.finding) > _ALIKE_ELSEWHERE
                and (is_linked or _fill_a_group(devices, problem, fleet, is_soon=apart <= clock.windows(_SOON)))
                and not are_strangers(problem, devices, fleet.codes)
            ):
                return problem
    return None


def _is_more(finding: Finding, problem: Deviation, same_devices: bool) -> bool:
    """On the incident's own devices, it takes a fresh step, in other metrics or on a part of them, to be new."""
    known, likeness, later = problem.finding, finding.likeness(problem.finding), finding.start - problem.start
    if problem.end is not None:
        return likeness > _ALIKE_AGAIN
    if abs(later) <= YOUNG and (same_devices or likeness > _ALIKE_AGAIN):
        return True
    if known.is_ramp or finding.is_ramp or finding.size < _SMALL_STEP * known.size:
        return likeness > (_ALIKE_GROWING if same_devices else _ALIKE)
    is_far_worse = later > OLD and finding.size > max(_FAR_WORSE, known.size)
    return same_devices and likeness > _ALIKE and not is_far_worse


def _fill_a_group(devices: Ints, problem: Deviation, fleet: Fleet, is_soon: bool) -> bool:
    rows, share = tightest_group(np.union1d(problem.members, devices), problem.with_members(fleet.codes))
    return bool(rows) and (share >= 0.45 if is_soon else share >= 0.7 and len(problem.members) > 1)
