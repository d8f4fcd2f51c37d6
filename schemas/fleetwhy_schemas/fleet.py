"""What the plant knows about its devices, besides their metrics."""

from datetime import datetime
from typing import Literal

from pydantic import NonNegativeFloat

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.batch import Domain


class Device(Event):
    """A device, with its attributes as they were at the start."""

    device: str
    attributes: dict[str, str] = {}


_AGAIN = "withdrawn plan "
"""Begins `old` of a stop that is planned once more with the same times."""


class Change(Event):
    """Something was changed on a device. A component that names an attribute changes that attribute."""

    time: Time
    device: str
    domain: Domain | None = None
    component: str
    old: str = ""
    new: str = ""
    until: Time | None = None

    @property
    def is_planned_stop(self) -> bool:
        return self.component.casefold() == "maintenance" and self.until is not None

    @property
    def span(self) -> str:
        """What a planned stop goes by on its device."""
        times = f"{self.time:%Y-%m-%dT%H:%M:%SZ}/{self.until or self.time:%Y-%m-%dT%H:%M:%SZ}"
        return f"{times} after {self.old}" if self.old.startswith(_AGAIN) else times

    def after_withdrawals(self, count: int) -> "Change":
        """This planned stop, as one that the withdrawals of those before it do not name."""
        return self.model_copy(update={"old": f"{_AGAIN}{count}"}) if count else self

    @property
    def ends_a_stop(self) -> bool:
        return self.is_planned_stop and self.until == self.time and bool(self.old)

    def ending(self, time: datetime, reason: str) -> "Change":
        """Ends this planned stop then, or withdraws it if it has not begun.

        The end is a change of its own, at its own time, so whoever goes through the changes again finds the same.
        """
        time = max(time, self.time)
        return self.model_copy(update={"time": time, "until": time, "old": self.span, "new": reason})


class Attempt(Event):
    """One action that was tried in a case. All figures are per device."""

    action: str
    outcome: Literal["fixed", "not fixed"] | None = None
    cost: NonNegativeFloat | None = None
    repair_minutes: NonNegativeFloat | None = None
    downtime_minutes: NonNegativeFloat | None = None
    note: str = ""
    """What else was written down, such as what had been predicted."""


class Verdict(Event):
    """Who named the cause of which incident, and when."""

    incident: str
    by: str
    time: Time


VERDICT_CASE = "verdict-"
"""With an incident's id after it, the id of the case that holds a person's word on it."""
OUTCOME_CASE = "rollout-"
"""With an incident's id after it, the id of the case that holds the outcomes of its rollouts."""


class Case(Event):
    """A past ticket, or a person's word on an incident."""

    id: str
    start: Time
    end: Time | None = None
    devices: tuple[str, ...]
    cause: str
    attempts: tuple[Attempt, ...] = ()
    verdict: Verdict | None = None
    """Set by fleetwhy alone, where a person named the cause. `end` is then the fleet's time, from which it counts."""
