"""A model in the store."""

from typing import Annotated, Literal

from pydantic import Field

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.ranking import Reference

MODELS_PATH = "/api/v1/models"
MAX_MODEL_BYTES = 256 * 1024 * 1024

Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Origin = Literal["added", "generated", "simulated"]


class Tensor(Event):
    name: str
    type: str
    """As onnxruntime spells it, such as `tensor(float)`."""
    shape: tuple[int | None, ...]


class StoredModel(Event):
    hash: Hash
    """The SHA-256 of the ONNX file. An agent reports its first 12 digits."""
    name: str
    size: int
    """In bytes."""
    origin: Origin
    """Added by a user, chosen from a job of the generator, or made for an action."""
    by: str
    time: Time
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    reference: Reference | None = None
