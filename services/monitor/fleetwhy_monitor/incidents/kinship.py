"""Whether a new finding is more of a known incident, or a problem of its own."""

import numpy as np

from fleetwhy_monitor.clock import HOUR, Clock
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.finding import Finding
from fleetwhy_monitor.incidents.groups import tightest_group
from fleetwhy_monitor.incidents.problem import YOUNG, Deviation

_AT_ONCE = 3
_FAR_WORSE = 5
"""A step of this size that more than doubles an old incident is a new one."""
_SOON = 4 * HOUR
_ALIKE, _ALIKE_GROWING, _ALIKE_ELSEWHERE = 0.7, 0.3, 0.8
"""The likeness of signatures that makes one incident: on its devices, there while it grows, and on others."""
_SMALL_STEP = 0.7
"""A step below this share of an incident's size is growth."""


def belongs(finding: Finding, problem: Deviation, fleet: Fleet, clock: Clock) -> bool:
    overlap = np.isin(finding.members, problem.finding.members)
    if overlap.mean() > 0.5:
        return _is_more(finding, problem, same_devices=overlap.sum() > 0.7 * len(problem.joined))
    is_alike = finding.likeness(problem.finding) > _ALIKE_ELSEWHERE
    return is_alike and problem.end is None and _has_spread(finding, problem, fleet, clock)


def _is_more(finding: Finding, problem: Deviation, same_devices: bool) -> bool:
    """On the incident's own devices, it takes a fresh step, in other metrics or on a part of them, to be new."""
    likeness = finding.likeness(problem.finding)
    if abs(finding.start - problem.start) <= YOUNG and ((same_devices and problem.end is None) or likeness > 0.6):
        return True
    is_growth = problem.finding.is_ramp or finding.is_ramp or finding.size < _SMALL_STEP * problem.finding.size
    if problem.end is not None:
        return likeness > 0.6
    if (
        finding.start - problem.start > 4 * YOUNG
        and not is_growth
        and finding.size > max(_FAR_WORSE, problem.finding.size)
    ):
        return False
    if same_devices:
        return likeness > (_ALIKE_GROWING if is_growth else _ALIKE)
    return is_growth and likeness > _ALIKE


def _has_spread(finding: Finding, problem: Deviation, fleet: Fleet, clock: Clock) -> bool:
    """The same symptoms elsewhere need a link: the same moment, the same change, or one group that they now fill."""
    apart, members = abs(finding.start - problem.start), problem.members
    names = [fleet.names[device] for device in finding.members]
    suspects = [change for change in problem.changes if len(change.devices) == len(members)]
    if apart <= _AT_ONCE or any(all(fleet.setting(n, c.component) == c.new for n in names) for c in suspects):
        return True
    union = np.union1d(members, finding.members)
    rows, group = tightest_group(union, problem.with_members(fleet.codes))
    if apart <= clock.windows(_SOON):
        return bool(rows) and len(union) >= 0.45 * group.sum()
    return bool(rows) and len(union) >= 0.7 * group.sum() and len(members) > 1
