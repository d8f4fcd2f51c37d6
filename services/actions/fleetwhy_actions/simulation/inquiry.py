"""What passes between the service and the process that simulates."""

from typing import Self, get_args

from pydantic import ConfigDict

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.model import StoredModel
from fleetwhy_schemas.simulation import Remedy, Simulation
from fleetwhy_schemas.wire import Sample

FEWEST_SAMPLES = 20
TARGET = "label"
"""The column that a retrained model is to predict."""


class _WithFiles(Event):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class ModelFile(_WithFiles):
    model: StoredModel
    content: bytes


class Retrained(_WithFiles):
    content: bytes
    """As the generator made it."""
    title: str
    rows: int
    until: Time
    """The time of the last sample that it was trained on."""


class Inquiry(_WithFiles):
    samples: tuple[Sample, ...]
    """Those of the incident, oldest first, with or without a label."""
    healthy: tuple[Sample, ...] = ()
    """The same devices', from before it."""
    running: ModelFile | None = None
    previous: ModelFile | None = None
    others: tuple[ModelFile, ...] = ()
    retrained: Retrained | None = None
    wants_training: bool = False
    """Whether the generator can be asked for a model now."""
    aims: tuple[str, ...] = ()
    """The metrics that the incident harms, worst first."""
    positive_label: str | None = None
    time: Time
    """For the models that are made."""


class Training(_WithFiles):
    table: bytes
    """Parquet."""
    rows: int
    until: Time


class Findings(_WithFiles):
    simulations: tuple[Simulation, ...] = ()
    obstacles: dict[Remedy, str] = {}
    made: tuple[ModelFile, ...] = ()
    training: Training | None = None

    @classmethod
    def none(cls, reason: str) -> Self:
        return cls(obstacles=dict.fromkeys(get_args(Remedy), reason))
