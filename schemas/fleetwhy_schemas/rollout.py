"""An action that a person has decided on, from the approval to the outcome."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.command import Instruction
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.wording import number, percent

OpenState = Literal["approved", "work_order", "canary", "unclear", "spreading", "verifying", "held", "undoing"]
ClosedState = Literal["fixed", "not_fixed", "undone", "failed", "cancelled", "rejected", "done"]
State = OpenState | ClosedState
DeviceState = Literal["waiting", "sent", "changed", "refused", "undoing", "undone", "unreachable"]

STATES: dict[State, str] = {
    "approved": "Approved, and about to start",
    "work_order": "Waits for a person to do it",
    "canary": "On trial on a few devices",
    "unclear": "The trial is unclear; a person decides",
    "spreading": "Going to the other devices",
    "verifying": "Waits for the monitor to see recovery",
    "held": "Restored from a backup; a person decides",
    "undoing": "Being undone",
    "fixed": "It fixed the incident",
    "not_fixed": "It did not fix the incident",
    "undone": "Undone, because it did harm or no good",
    "failed": "The devices did not carry it out",
    "cancelled": "Cancelled",
    "rejected": "Rejected",
    "done": "Done",
}
"""Each state in words. `done` closes an action that stays in place, and gets no credit for the incident's end."""

_Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class Remark(BaseModel):
    """The body of `cancel`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    reason: _Text = ""


class Choice(Remark):
    """The body of `approve` and `reject`. A misspelt key is refused, or it would approve the default."""

    action: str | None = None
    """One of the incident's actions; by default the best."""
    instruction: Instruction | None = None
    """As the approver saw it, null for manual work. If it is given and the action now has another, nothing happens."""
    devices: tuple[str, ...] | None = None
    """As the approver saw them. If they are given, a device that has joined the incident since is not covered."""
    again: str | None = None
    """To decide anew on an action whose rollout is closed: the id of that rollout."""
    add_to: str | None = None
    """To approve for `devices` too: the id of the action's open rollout."""


class Onward(Remark):
    """The body of `proceed`."""

    state: Literal["unclear", "held"] | None = None
    """As the approver saw it. If it is given and the rollout now has another, nothing happens."""


class Work(Remark):
    """The body of `done`. The figures are per device, and go into the case."""

    cost: NonNegativeFloat | None = None
    repair_minutes: NonNegativeFloat | None = None
    downtime_minutes: NonNegativeFloat | None = None


class Approval(Event):
    incident: str
    action: str
    approver: str
    """The name of the token."""
    time: Time
    reason: str


class Target(Event):
    """One device of a rollout."""

    state: DeviceState = "waiting"
    """`sent` and `undoing` wait for its reply. With `unreachable` none came, so what it runs is not known."""
    is_canary: bool = False
    is_added: bool = False
    """By a later approval than the rollout's first."""
    sent_at: Time | None = None
    """The fleet's time when it was first sent the instruction, or the work was ordered."""
    changed_at: Time | None = None
    """By the device's clock."""
    reason: str = ""
    """Why it refused."""
    expires: Time | None = None
    """That of its latest command. None if it was never sent one."""
    undone_from: int | None = None
    """The serial of the first command to undo."""


class Step(Event):
    time: Time
    state: State
    """The one that it led to."""
    by: str = ""
    """The name of a token, or empty for a step that fleetwhy took by itself."""
    text: str


class Effect(Event):
    """One metric on the changed devices, during the incident before the change, and since."""

    metric: str
    before: float
    after: float
    gain: float
    """In the metric's unit, positive for the better, less what the incident's untouched devices gained meanwhile."""
    margin: float
    """What sampling error alone could make `gain`."""
    windows: int
    """How many stand behind `after`."""
    verdict: Literal["better", "worse", "same", "unclear"]


class Figure(Event):
    """Predicted at the approval, against actual. Cost is for all the devices, and times are per device."""

    name: str
    """`fixed` (a chance, against 1 or 0), `cost`, `repair_minutes`, `downtime_minutes`, or an objective."""
    predicted: float | None = None
    low: float | None = None
    high: float | None = None
    actual: float | None = None

    @property
    def compared(self) -> str:
        """In words; empty unless both sides are known."""
        if self.predicted is None or self.actual is None:
            return ""
        if self.name == "fixed":
            return (
                f"a fix: predicted {percent(self.predicted)} likely, and it {'came' if self.actual else 'did not come'}"
            )
        return f"{self.name}: predicted {number(self.predicted)}, actual {number(self.actual)}"


class Rollout(Event):
    id: str
    incident: str
    action: Action
    """As it stood when the person decided."""
    is_immediate: bool = False
    state: State
    is_open: bool = True
    reason: str = ""
    """Why the person decided so."""
    steps: tuple[Step, ...]
    """Oldest first. The first is the approval or the rejection, and the last says how things stand."""
    devices: dict[str, Target]
    """With manual work, all stay `waiting` until it is marked done."""
    joined: tuple[str, ...] = ()
    """The incident's devices that no approval covers."""
    effects: tuple[Effect, ...] = ()
    """As last measured."""
    figures: tuple[Figure, ...] = ()
    """`actual` is filled in when it closes."""
    case: str | None = None
    """The id of the case that holds the outcome."""
    work: Work | None = None
    """What the person who marked it done reported."""
    work_order: Literal["due", "sent"] | None = None
    """Of the webhook, where there is one."""
    closes_as: ClosedState | None = None
    """While it is being undone."""
    judged_until: Time | None = None
    """The fleet's time, up to which the windows have been looked at."""
    watched_from: Time | None = None
    """The fleet's time when it got to this state."""

    def stepped(self, state: State, text: str, time: datetime, by: str = "", **news: object) -> Self:
        """A step that only repeats the last one is left out."""
        step, last = Step(time=time, state=state, by=by, text=text), self.steps[-1]
        if (state, text) != (last.state, last.text):
            news["steps"] = (*self.steps, step)
        if state != self.state:
            news |= {"state": state, "is_open": state in get_args(OpenState), "watched_from": None}
        return self.model_copy(update=news)

    @property
    def changes(self) -> list[datetime]:
        return [target.changed_at for target in self.devices.values() if target.changed_at]

    def having(self, *states: DeviceState) -> list[str]:
        return [name for name, target in self.devices.items() if target.state in states]

    @property
    def unchanged(self) -> list[str]:
        """The devices that a person may still mark as done."""
        return self.having("waiting", "sent", "refused")

    def with_targets(self, devices: Iterable[str], **news: object) -> Self:
        changed = {name: self.devices[name].model_copy(update=news) for name in devices}
        return self.model_copy(update={"devices": self.devices | changed})


class WorkOrder(Event):
    """What the webhook is sent. It may come twice, with the same `Idempotency-Key`."""

    id: str
    """The rollout's."""
    incident: str
    title: str
    action: str
    description: str
    instruction: Instruction | None
    """Set where the server could not command the devices itself."""
    devices: tuple[str, ...]
    approval: Step
    page: str
    done: str
    """Where an approver's token posts that the work is done."""
