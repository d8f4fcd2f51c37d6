"""What passes between the service and the process that simulates."""

from collections.abc import Iterable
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


class Corrected(_WithFiles):
    file: ModelFile
    simulation: Simulation


class Inquiry(_WithFiles):
    samples: tuple[Sample, ...]
    """Those of the incident, oldest first, with or without a label."""
    healthy: tuple[Sample, ...] = ()
    """The same devices', from before it."""
    running: ModelFile | None = None
    previous: ModelFile | None = None
    others: tuple[ModelFile, ...] = ()
    corrected: Corrected | None = None
    """What the last simulation made."""
    retrained: Retrained | None = None
    remedies: tuple[Remedy, ...] = get_args(Remedy)
    """Those that the project has not turned off."""
    wants_training: bool = False
    """Whether the generator can be asked for a model now."""
    aims: tuple[str, ...] = ()
    """The metrics that the incident harms, worst first."""
    positive_label: str | None = None
    barred: dict[str, str] = {}
    """By hash, why a model is not run again."""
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
    refuses_previous: bool = False
    """Whether a device would not switch to the previous model."""
    barred: dict[str, str] = {}

    @classmethod
    def none(cls, reason: str) -> Self:
        return cls(obstacles=dict.fromkeys(get_args(Remedy), reason))

    @classmethod
    def joined(cls, parts: Iterable["Findings"]) -> Self:
        """What a later part says of a remedy replaces an earlier obstacle."""
        whole = cls()
        for part in parts:
            done = {each.remedy for each in part.simulations}
            whole = cls(
                simulations=whole.simulations + part.simulations,
                obstacles={key: why for key, why in whole.obstacles.items() if key not in done} | part.obstacles,
                made=whole.made + part.made,
                training=whole.training or part.training,
                refuses_previous=whole.refuses_previous or part.refuses_previous,
                barred=whole.barred | part.barred,
            )
        return whole
