"""Checks the agent's arguments, so that a wrong one fails when the program starts."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, StringConstraints, ValidationError

from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import fold

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00]*$")]


def _with_unit(window: object) -> object:
    return timedelta(seconds=window) if isinstance(window, int | float) and abs(window) < 1e9 else window


class Settings(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    device: Text
    spool: Path
    attributes: Annotated[dict[Text, Text], Field(max_length=90)]
    spool_days: PositiveFloat
    spool_mb: PositiveFloat
    fewest_rows: Annotated[int, Field(ge=1, le=1000)]
    samples_per_hour: Annotated[float, Field(ge=0, le=60)]
    project: Project
    """Holds `window` and `ranges`, which are spelt as in the project file."""

    @classmethod
    def check(cls, window: object, ranges: object, **others: Any) -> "Settings":
        try:
            return cls.model_validate(others | {"project": {"window": _with_unit(window) or "", "ranges": ranges}})
        except ValidationError as error:
            first = error.errors()[0]
            name = next(part for part in first["loc"] if part != "project")
            raise InputError(f"{name}: {first['msg'].removeprefix('Value error, ')}") from None

    @property
    def seconds(self) -> int:
        assert self.project.window
        return int(self.project.window.total_seconds())

    @property
    def spool_seconds(self) -> float:
        """At least two windows, or each would be dropped before it could be sent."""
        return max(self.spool_days * 86400, 2 * self.seconds)

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {fold(name): bounds for name, bounds in self.project.ranges.items()}
