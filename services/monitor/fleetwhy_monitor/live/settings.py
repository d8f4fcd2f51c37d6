"""What a monitor's state depends on, besides the code, the metrics and the windows."""

from typing import NamedTuple

from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.project import Project

_FOR_OTHERS = {"name", "task", "currency", "downtime_cost_per_hour", "environment", "constraints", "causes", "actions"}
"""Keys of the project that the monitor does not read."""
_FOR_JUDGING = {"metrics", "false_pages_per_1000_device_days"}


class Settings(NamedTuple):
    grid: tuple[int, int]
    measuring: str
    judging: str

    @staticmethod
    def of(project: Project, time: FleetTime) -> "Settings":
        measuring = project.model_dump_json(exclude=_FOR_OTHERS | _FOR_JUDGING)
        return Settings((time.seconds, time.origin), measuring, project.model_dump_json(include=_FOR_JUDGING))

    def measure_like(self, other: "Settings") -> bool:
        return (self.grid, self.measuring) == (other.grid, other.measuring)
