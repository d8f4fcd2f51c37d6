"""What actions says: ranked repairs."""

from typing import Literal, Self

from fleetwhy_schemas import wording as w
from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.command import Instruction
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Attempt
from fleetwhy_schemas.incident import Symptom
from fleetwhy_schemas.simulation import Similarity, Simulation

Figure = Literal["confidence", "cost", "downtime_minutes", "repair_minutes"]


class Range(Event):
    """`low` and `high` bound an 80% range for what will happen."""

    low: float
    expected: float
    high: float


class PastTry(Attempt):
    """One try of an action in a closed case."""

    case: str
    start: Time
    cause: str
    devices: int


class History(Event):
    """What closed cases say of an action."""

    chance: float | None
    """Of a fix, over all causal factors, from the cases alone. None where they record no outcome."""
    fixed: int
    failed: int
    """`fixed` and `failed` count its tries on the causal factors that it addresses."""
    on_other_causes: bool = False
    """It has not been tried on those, so the counts and tries are those on all other causes."""
    tries: tuple[PastTry, ...]
    """The latest of those."""
    similarity: Similarity | None = None


class Projected(Event):
    """One objective after an action."""

    metric: str
    now: float
    """When the actions were ranked."""
    value: float
    """As simulated; or else, if the action works."""
    objective: float | None = None
    meets: bool | None = None
    """Whether `value` meets `objective`."""

    @classmethod
    def of(cls, symptom: Symptom, value: float) -> Self:
        # The symptom moved the wrong way, so the sign of its shift tells which side of the objective is the good one.
        meets = None if symptom.objective is None else (symptom.objective - value) * symptom.shift >= 0
        return cls(metric=symptom.metric, now=symptom.observed, value=value, objective=symptom.objective, meets=meets)


class Projection(Event):
    kind: Literal["simulation", "recoveries", "peers", "normal"]
    """What it rests on: a replay, cases that the action fixed, healthy devices now, or these devices' own normal."""
    text: str
    """That, as a sentence."""
    objectives: tuple[Projected, ...]


class Loss(Event):
    """The terms of an expected loss, for all the devices together."""

    cost: float
    downtime: float
    """Production lost while the devices stand."""
    waiting: float
    """What the incident costs during the rest of the repair."""
    failure: float
    """What follows if the action is no fix. It counts `1 - confidence` times."""
    arithmetic: str
    """The sum, as sentences."""


class Action(Event):
    """A repair, or a containment. A figure that nothing supports is None."""

    action: str
    confidence: float | None
    """The chance that it fixes the incident, over all causal factors, from history and simulation together."""
    source: Literal["cases", "change", "catalogue", "simulation"] = "cases"
    description: str = ""
    cost: Range | None = None
    """For all the incident's devices together."""
    downtime_minutes: Range | None = None
    """Per device."""
    repair_minutes: Range | None = None
    """Per device."""
    assumed: tuple[Figure, ...] = ()
    """The figures that come from the catalogue, not from cases or a simulation."""
    addresses: tuple[str, ...] = ()
    """The causal factors that it answers."""
    symptoms: tuple[str, ...] = ()
    """The metrics that it should bring back."""
    components: tuple[str, ...] = ()
    """What it touches."""
    reversible: bool | None = None
    evidence: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    failed_here: int = 0
    """How often it has been tried in vain on this very incident. Such an action comes after all the others."""
    history: History | None = None
    simulation: Simulation | None = None
    not_simulated: str = ""
    """Why there is no `simulation`, as a sentence."""
    disagreement: str = ""
    """Set where history and simulation disagree, as a sentence."""
    projection: Projection | None = None
    relief: float | None = None
    """The share of the incident's loss that it should end: its chance, or more where a replay shows partial help."""
    expected_loss: float | None = None
    """What trying it costs, plus what a failure costs times its chance. Set where the ranking rests on it."""
    loss: Loss | None = None
    saving: float | None = None
    """What it should spare within the horizon, less its cost and downtime. Below 0, doing nothing is cheaper."""
    return_on_investment: float | None = None
    """`saving` over its cost and downtime: 1.5 is 150%."""
    payback_hours: float | None = None
    """How many hours of the incident it takes for its relief to earn its cost and downtime back."""
    instruction: Instruction | None = None
    """What the devices are told once it is approved. Without one it is manual work."""


class NoAction(Event):
    """What it costs to let the incident be. Money is None where the project prices nothing that it touches."""

    cost_per_hour: float | None = None
    cost_so_far: float | None = None
    ranked_per_hour: float | None = None
    """The cost per hour that the expected losses rest on. It follows `cost_per_hour` only when that has moved far."""
    horizon_hours: float | None = None
    """For how many more hours the symptoms are assumed to be present, if they are left alone."""
    expected_loss: float | None = None
    """Over that horizon."""
    is_cheaper: bool = False
    """Than every listed repair."""
    comparison: str = ""
    """With the best repair, as a sentence."""
    retry_hours: float | None = None
    """How much longer the incident is taken to last after a failed try."""
    is_retry_assumed: bool = False
    hours_so_far: float = 0
    """Its device-hours, divided by `devices`."""
    devices: int = 1
    is_downtime: bool = False
    """Whether the devices stand, so that the incident's own cost is the price of downtime."""
    downtime_cost_per_hour: float | None = None
    """The price per device that these figures and the actions' rest on."""
    currency: str | None = None

    def money(self, value: float) -> str:
        return f"{w.amount(value)} {self.currency or ''}".rstrip()


class Plan(Event):
    diagnosis: Diagnosis
    actions: tuple[Action, ...]
    """Best first."""
    immediate_actions: tuple[Action, ...] = ()
    """Containment, until a repair holds; and with an unknown cause, the cheapest check."""
    no_action: NoAction
    method: str
    """How the actions were ranked, or why there are none, as a sentence."""
    serial: int = 0
    """How often simulations and failed tries have changed it. One that comes back is thus no duplicate."""


def tidy(value: float) -> float:
    return float(f"{value:.4g}")
