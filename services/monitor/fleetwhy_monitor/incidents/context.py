"""What an incident's devices share, and what was changed on them."""

from collections import defaultdict

import numpy as np

from fleetwhy_monitor.arrays import Ints
from fleetwhy_monitor.clock import DAY
from fleetwhy_monitor.fleet import Fleet
from fleetwhy_monitor.incidents.groups import shared_values
from fleetwhy_monitor.incidents.problem import Problem
from fleetwhy_monitor.trail import Trail
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.incident import RecentChange

_ABOUT = 6
"""A start is seldom exact, and a rollout takes a while too. This many windows on either side count as the start."""
_MOST_CHANGES = 20


def codes_after(trail: Trail, fleet: Fleet, start: int, devices: Ints) -> Ints:
    """The groups of some devices just after a start."""
    return fleet.codes_at(trail.time(start + _ABOUT), devices)


def add_context(trail: Trail, fleet: Fleet, problem: Problem, now: int) -> None:
    """Attributes move on and old changes are forgotten, so the context is noted as the devices join."""
    codes = problem.with_members(codes_after(trail, fleet, problem.start, np.arange(len(fleet))))
    problem.shared = shared_values(problem.members, codes, fleet, trail.time(problem.start - _ABOUT))
    found = {(change.component, change.new): change for change in _recent_changes(trail, fleet, problem)}
    if (now - problem.start) * trail.clock.window > 2 * DAY:
        for known in problem.changes:
            found[known.component, known.new] = _extended(known, found.get((known.component, known.new)))
    problem.changes = tuple(sorted(found.values(), key=lambda change: change.time, reverse=True))[:_MOST_CHANGES]
    problem.common = frozenset((c.component, c.new) for c in problem.changes if len(c.devices) == len(problem.members))


def _extended(known: RecentChange, found: RecentChange | None) -> RecentChange:
    """The log may have forgotten how a slow rollout began, and is asked only whom it has reached since."""
    if found is None or not (more := set(found.devices) - set(known.devices)):
        return known
    healthy = max(found.healthy_devices, known.healthy_devices - len(more))
    return known.model_copy(update={"devices": tuple(sorted({*known.devices, *more})), "healthy_devices": healthy})


def _recent_changes(trail: Trail, fleet: Fleet, problem: Problem) -> list[RecentChange]:
    """What reached a member between a day before the start and the moment at which it was counted in."""
    earliest = trail.time(problem.start) - max(DAY, 4 * trail.clock.window)
    joined = {fleet.names[device]: trail.time(at) for device, at in problem.joined.items()}
    hit: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for _, time, change in fleet.changes.on(joined, earliest):
        if time < joined[change.device]:
            hit[change.component, change.new].append(change)
    return [
        RecentChange(
            time=changes[0].time,
            domain=changes[0].domain,
            component=component,
            old=changes[0].old,
            new=new,
            devices=tuple(sorted({change.device for change in changes})),
            healthy_devices=len(fleet.changes.given(component, new, earliest) - joined.keys()),
        )
        for (component, new), changes in hit.items()
    ]
