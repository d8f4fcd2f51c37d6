"""What all events have in common."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

Time = Annotated[AwareDatetime, AfterValidator(lambda time: time.astimezone(UTC))]


class Event(BaseModel):
    """An immutable message, or a part of one. Unknown fields are ignored, so that a producer can be newer."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def type_of(kind: type[Event]) -> str:
    return f"fleetwhy.{kind.__name__.lower()}.v1"


def content_id(*parts: str | int) -> str:
    """An id that is the same wherever and however often the same thing is derived."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
