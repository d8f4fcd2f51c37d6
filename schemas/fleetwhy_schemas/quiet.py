"""The monitor's decisions not to page."""

from typing import Literal

from fleetwhy_schemas.base import Event, Time

QuietReason = Literal[
    "learning",
    "reference_period",
    "planned_stop",
    "idle_hours",
    "short_gap",
    "known_pattern",
    "changeover",
    "few_samples",
    "too_brief",
    "better_than_usual",
    "evidence_only",
]

MEANINGS: dict[QuietReason, str] = {
    "learning": "The device's normal was still being learnt.",
    "reference_period": "The project calls this period healthy.",
    "planned_stop": "A stop was planned.",
    "idle_hours": "No data came, in hours when none usually does.",
    "short_gap": "No data came, but not for longer than chance explains.",
    "known_pattern": "An objective was far off, as part of a pattern that is already reported.",
    "changeover": "An objective was far off, but normal for the product in hand.",
    "few_samples": "An objective was far off, on too few samples to tell.",
    "too_brief": "An objective was far off, but too briefly to be more than a spike.",
    "better_than_usual": "An objective was far better than usual.",
    "evidence_only": "A metric was far off, but it is not an objective.",
}


class Quiet(Event):
    """How often one reason kept a window that looked wrong from paging."""

    reason: QuietReason
    windows: int
    """Counted for each device."""
    latest: Time
    device: str
    """Where the latest was."""
