"""The part of the project file that can be edited on a running server."""

from pydantic import Field, JsonValue, NonNegativeFloat

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.project import Constraints, Environment, MetricSettings, Ranges, Section, Task


class Objectives(Section):
    """Each key means what it does in the project file."""

    task: Task = Task()
    environment: Environment = Environment()
    ranges: Ranges = Field({}, max_length=1000)
    constraints: Constraints = Constraints()
    metrics: dict[str, MetricSettings] = Field({}, max_length=1000)
    downtime_cost_per_hour: NonNegativeFloat | None = None


class Override(Event):
    """A value that replaces the project file's, for as long as the file still says `in_file`."""

    section: str
    name: str | None
    """The key within the section, if that has keys."""
    in_file: JsonValue
    value: JsonValue
    """None removes the key."""


class Edit(Event):
    """All that differed from the project file when somebody last saved the objectives."""

    by: str
    time: Time
    overrides: tuple[Override, ...]
