"""What a rollout's turn rests on, and what that shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from fleetwhy_schemas.report import ExplainedIncident
from fleetwhy_schemas.rollout import Effect, Rollout
from fleetwhy_schemas.wire import Reply


class Wait(NamedTuple):
    """It is over after so many windows with a value and the shorter time; or, without them, after the longer time."""

    windows: int
    shortest: timedelta
    longest: timedelta


TRIAL = Wait(12, timedelta(hours=1), timedelta(days=3))
RECOVERY = Wait(48, timedelta(hours=6), timedelta(days=7))
_WON_BACK = 0.5
"""Of the way to normal, over all the windows since the change."""


@dataclass(frozen=True)
class Facts:
    now: datetime
    judged_until: datetime
    window: timedelta
    incident: ExplainedIncident
    serial: int
    """For the commands of this turn."""
    replies: Sequence[Reply] = ()
    effects: Sequence[Effect] = ()
    reporting: Collection[str] = ()
    """The devices whose windows are up to date."""
    has_key: bool = True
    has_webhook: bool = False

    @property
    def lead(self) -> Effect | None:
        """The effect on the strongest symptom which has values."""
        return next((each for each in self.effects if each.metric in self._normals), None)

    @property
    def _normals(self) -> dict[str, float]:
        return {each.metric: each.expected for each in self.incident.symptoms if each.worse}

    def has_waited(self, rollout: Rollout, wait: Wait) -> bool:
        waited = self.judged_until - max(rollout.changes, default=self.judged_until)
        seen = self.lead.windows if self.lead else waited // self.window if not self.incident.symptoms else 0
        return (min(seen, waited // self.window) >= wait.windows and waited >= wait.shortest) or waited >= wait.longest

    def has_fallen_silent(self, rollout: Rollout) -> bool:
        """A change that stops the program leaves no windows to judge it by."""
        is_due = self.judged_until - max(rollout.changes) >= max(TRIAL.windows * self.window, TRIAL.shortest)
        return is_due and not any(name in self.reporting for name in rollout.having("changed"))

    def has_ended_it(self, rollout: Rollout, ended: datetime) -> bool | None:
        """Whether the incident's end is the action's doing; None while no window can tell.

        An incident also ends by itself, or because a rebuilt monitor no longer sees it.
        """
        if self.incident.recurrence:
            return self.incident.next_occurrence is None  # it was due, and has stayed away
        begun = (each.sent_at or each.changed_at for each in rollout.devices.values())
        if ended + self.window < min(filter(None, begun), default=ended):
            return False
        if not self._normals:
            return set(rollout.having("changed")) <= set(self.reporting) or None
        lead = self.lead
        return lead.gain >= _WON_BACK * abs(self._normals[lead.metric] - lead.before) if lead else None
