"""What replaying an incident's samples through other models has shown."""

from typing import Literal

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.command import Instruction, SwitchModel

Remedy = Literal["previous_model", "stored_model", "threshold", "corrected_inputs", "retrained"]
"""The actions that can be simulated."""


class Similarity(Event):
    """How much the data behind a figure is like the data that is arriving now."""

    score: float
    """From 0, nothing alike, to 1, the same."""
    text: str
    """What was compared, as a sentence."""


class Score(Event):
    """One metric on the same samples, as the devices answered and as they would have."""

    metric: str
    before: float
    after: float
    low: float
    high: float
    """`low` and `high` bound an 80% range for `after`, from the sampling error."""
    healthy: float | None = None
    """On the same devices' samples from before the incident, if there are enough."""

    def gain(self, value: float) -> float:
        """How much better than `before` a value is."""
        return self.before - value if self.metric in ("mae", "rmse") else value - self.before


class Example(Event):
    """A sample on which the answer changed."""

    device: str
    time: Time
    label: str
    before: str
    after: str


class Simulation(Event):
    remedy: Remedy
    instruction: Instruction
    target: str
    """What the devices would run, such as `model v4`."""
    method: str
    """What was replayed, and how it was fitted or chosen, as sentences."""
    start: Time
    end: Time
    """`start` and `end` are the times of the first and the last sample that was judged."""
    devices: int
    judged: int
    """How many labelled samples the scores come from. None of them had a part in fitting or choosing it."""
    fitted: int = 0
    """How many others it was fitted or chosen on."""
    scores: tuple[Score, ...]
    """Accuracy and F1, or for amounts MAE and RMSE."""
    mended: int
    spoilt: int
    """`mended` and `spoilt` count the judged samples whose answer got better, and worse."""
    examples: tuple[Example, ...] = ()
    latency_ms: float
    """For one sample, where it was simulated."""
    similarity: Similarity | None = None


class Simulated(Event):
    """All simulations of one incident. A later event with a higher `serial` replaces it."""

    incident: str
    serial: int
    simulations: tuple[Simulation, ...] = ()
    obstacles: dict[Remedy, str] = {}
    """Why each of the other remedies could not be simulated."""
    rollback: SwitchModel | None = None
    """To the model from before the incident's change, if that is stored. It needs no samples."""
