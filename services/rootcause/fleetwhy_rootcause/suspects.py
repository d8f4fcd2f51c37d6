"""How likely each recent change is to have set an incident off, before any case is consulted."""

import math
from datetime import timedelta

from fleetwhy_schemas.incident import Incident, RecentChange

_HARMFUL_ODDS = 0.1
"""Most changes are harmless."""
_EXPLAINED_CONTRAST = 0.7
_TELLING_DEVICES = 8
"""A change that hit exactly the affected devices is more telling the more they are, up to this many."""


def suspicion(incident: Incident) -> list[float]:
    """A probability for each of the incident's changes. What is left of 1 is the chance that none did it."""
    odds = [_HARMFUL_ODDS * _timing(incident, change) * _fit(incident, change) for change in incident.changes]
    for index, change in enumerate(incident.changes):
        if any(_is_detail(change, other) for other in incident.changes):
            odds[index] = 0
    total = 1 + sum(odds)
    return [each / total for each in odds]


def _is_detail(change: RecentChange, other: RecentChange) -> bool:
    """A rollout that is recorded twice, as `model` and `model_hash`, is one suspect."""
    together = change.devices == other.devices and abs(change.time - other.time) <= timedelta(minutes=1)
    return together and change.component.startswith(f"{other.component}_")


def _timing(incident: Incident, change: RecentChange) -> float:
    """Harm mostly follows at once, and sometimes within a day. The start is an estimate, so it may come out earlier."""
    hours = (incident.started_at - change.time) / timedelta(hours=1)
    soon = 4.0 if incident.shape == "ramp" else 1.5
    return 18 / soon * math.exp(-abs(hours) / soon) + 0.6 * math.exp(-max(hours / 24, -hours))


def _fit(incident: Incident, change: RecentChange) -> float:
    """Affected devices that never got the change all but clear it. Healthy ones that did may only be immune."""
    reached = len(change.devices)
    coverage = reached / len(incident.devices)
    contrast = reached / max(reached + change.healthy_devices, 1)
    if incident.shared.get(change.component) == change.new:
        # With another attribute, such as the hardware, the new value singles the devices out. The rest are immune.
        contrast = max(contrast, _EXPLAINED_CONTRAST)
    return coverage**4 * (0.15 + 0.85 * contrast) * min(reached, _TELLING_DEVICES)
