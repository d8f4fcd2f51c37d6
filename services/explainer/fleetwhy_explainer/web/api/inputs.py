"""What clients write in a body or a query."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from fleetwhy_runtime.incoming import YEARS
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.wire import MAX_BATCH_EVENTS, MAX_NAME_LENGTH

PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]*$"
"""No control character, spelt so that the regular expressions of any client can read it."""
_MOST_KEYS = 50
_LOST_PLUS = re.compile(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")
"""In a query, the + of an offset arrives as a space."""


def _spelt_out(value: object) -> str:
    """pydantic would take 20261020 for seconds since 1970."""
    if not isinstance(value, str) or not re.match(r"\d{4}-\d\d-", value) or int(value[:4]) not in YEARS:
        raise ValueError(f"a time is written as 2026-10-20T07:45, and lies in the years {YEARS[0]} to {YEARS[-1]}")
    return _LOST_PLUS.sub(r"\1+", value)


Clock = Annotated[datetime, BeforeValidator(_spelt_out), Field(description="Without an offset, it is plant time.")]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME_LENGTH, pattern=PRINTABLE)]
Name = Annotated[Text, StringConstraints(min_length=1)]
Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]
Devices = Annotated[list[Id], Field(min_length=1, max_length=MAX_BATCH_EVENTS)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")]


class Posted(BaseModel):
    """An unknown key is refused, since ignoring it would hide a typo."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _is_small(cls, value: object) -> object:
        """Each unknown key would be an error of its own, which takes a hundred times the memory of its text."""
        if isinstance(value, dict) and len(value) > _MOST_KEYS:
            raise ValueError(f"it has {len(value):,} keys, far more than are known")
        return value


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


def instant(time: datetime, project: Project) -> datetime:
    """As in an export, the hour that autumn repeats means its first pass."""
    return (time if time.tzinfo else time.replace(tzinfo=ZoneInfo(project.timezone))).astimezone(UTC)
