"""What a device can be told to do. There are no other kinds, and none carries code."""

from typing import Annotated, Literal

from pydantic import Field

from fleetwhy_schemas.base import Event
from fleetwhy_schemas.model import Hash


class SwitchModel(Event):
    kind: Literal["switch_model"] = "switch_model"
    model: Hash


class SetThreshold(Event):
    """Answer `label` when its probability reaches `threshold`, and otherwise the likeliest of the other classes."""

    kind: Literal["set_threshold"] = "set_threshold"
    label: Annotated[str, Field(min_length=1, max_length=100)]
    threshold: Annotated[float, Field(gt=0, lt=1)]


Instruction = Annotated[SwitchModel | SetThreshold, Field(discriminator="kind")]
