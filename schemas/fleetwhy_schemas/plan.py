"""What actions says: ranked repairs."""

from fleetwhy_schemas.base import Event
from fleetwhy_schemas.command import Instruction
from fleetwhy_schemas.diagnosis import Diagnosis


class Range(Event):
    """`low` and `high` bound an 80% range for what will happen."""

    low: float
    expected: float
    high: float


class Action(Event):
    """A repair. A figure that no case supports is None."""

    action: str
    confidence: float | None
    """The chance that it fixes the incident, over all causal factors."""
    cost: Range | None = None
    """For all the incident's devices together."""
    downtime_minutes: Range | None = None
    """Per device."""
    repair_minutes: Range | None = None
    """Per device."""
    expected_loss: float | None = None
    """What trying it costs, plus what a failure costs times its chance. Set where the ranking rests on it."""
    addresses: tuple[str, ...] = ()
    """The causal factors that it answers."""
    evidence: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    instruction: Instruction | None = None
    """What the devices are told once it is approved. Without one it is manual work."""


class NoAction(Event):
    """What it costs to let the incident be. None where the project prices nothing that it touches."""

    cost_per_hour: float | None = None
    cost_so_far: float | None = None


class Plan(Event):
    diagnosis: Diagnosis
    actions: tuple[Action, ...]
    """Best first."""
    immediate_actions: tuple[Action, ...] = ()
    """Containment, until a repair holds."""
    no_action: NoAction
    method: str
    """How the actions were ranked, or why there are none, as a sentence."""
