"""What the monitor says: context and symptom."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.batch import Domain

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

SETTLE_WINDOWS = 4
"""The first diagnosis is the one that stands this many windows after the page."""
REOPEN_SECONDS = 3 * 3600
"""What comes back this soon reopens its incident, and does not page again."""


class Onset(Event):
    """When one metric began to move."""

    time: Time
    error_minutes: float
    """The standard error of `time`."""


class MovedInput(Event):
    """A model input whose level moved."""

    name: str
    way: Literal["up", "down"]
    remark: str
    """The commonest remark on it."""


class Symptom(Event):
    """One metric's deviation, averaged over the incident's devices and windows."""

    metric: str
    domain: Domain | None = None
    observed: float
    expected: float
    against: Literal["normal", "objective", "floor", "limit"] = "normal"
    """What `expected` is. Where the normal itself is beyond the objective, or useless, it is no excuse."""
    low: float
    high: float
    """`low` and `high` are two standard deviations of a single window from `expected`."""
    shift: float
    """Observed minus expected, in standard deviations of a single window."""
    worse: bool
    """Whether this is a watched metric that moved the wrong way; otherwise it is evidence."""
    objective: float | None = None
    peers: float | None = None
    """What it would be if these devices did as the fleet's others do now, each against its own normal."""
    cost_per_hour: float | None = None
    """What this worsening costs each hour on all the devices together, where the project prices it."""
    remarks: tuple[str, ...] = ()
    inputs: tuple[MovedInput, ...] = ()
    """The inputs behind a drift, the most often named first."""
    onset: Onset | None = None
    """None where the windows show no clear beginning, and for a pattern."""


class RecentChange(Event):
    """One change that reached the incident's devices shortly before it started."""

    time: Time
    """When it reached the first of them."""
    domain: Domain | None = None
    component: str
    old: str
    new: str
    devices: tuple[str, ...]
    """The incident's devices that got it."""
    healthy_devices: int
    """How many other devices got it in the same span."""


class Recurrence(Event):
    """When a pattern comes back, in plant time."""

    model_config = Event.model_config | {"validate_by_name": True, "serialize_by_alias": True}

    weekdays: tuple[Weekday, ...]
    """The days on which it starts."""
    start: str = Field(alias="from")
    end: str = Field(alias="to")


class Incident(Event):
    """One problem as it was known at `as_of`. A later event with the same id replaces it."""

    id: str
    as_of: Time
    opened_at: Time
    started_at: Time
    ended_at: Time | None = None
    devices: tuple[str, ...]
    joined_at: dict[str, Time]
    shared: dict[str, str]
    """The fewest attribute values that single the devices out."""
    fleet_size: int
    shape: Literal["step", "ramp", "silence", "pattern"]
    reason: str
    """Why it paged, as a sentence."""
    symptoms: tuple[Symptom, ...] = ()
    """The metrics that deviate, by their effect on the objectives. Empty for silence."""
    signature: dict[str, float] = {}
    """The shift of every metric that has one, significant or not."""
    changes: tuple[RecentChange, ...] = ()
    """Latest first."""
    recurrence: Recurrence | None = None
    occurrences: tuple[Time, ...] = ()
    """When a pattern's latest occurrences started."""
    next_occurrence: Time | None = None
    """When a pattern is due again."""
    active_hours: float
    """How long the symptoms have been present in working hours: for a pattern, in all its occurrences together."""
    summed_loss: float | None = None
    """Of a step or ramp: what its symptoms have cost, added up over each device's working windows."""
    back_after_hours: dict[str, float] = {}
    """Of a silence: the devices that report again, each with its working hours without data."""

    @property
    def affected(self) -> int:
        """How many devices it keeps from working as they should; once it has ended, how many it did."""
        return len(self.devices) - (0 if self.ended_at else len(self.back_after_hours))

    @property
    def device_hours(self) -> float:
        return sum(self.back_after_hours.get(device, self.active_hours) for device in self.devices)

    def is_early(self, window: timedelta) -> bool:
        """Whether its diagnosis now still counts as the first."""
        return self.as_of <= self.opened_at + SETTLE_WINDOWS * window
