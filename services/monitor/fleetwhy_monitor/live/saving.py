"""The monitor's checkpoints, and what each of them depends on."""

import json
from collections.abc import Mapping, Set
from contextlib import AbstractContextManager

from sqlalchemy import Connection

from fleetwhy_monitor.live.measuring import Measuring
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_runtime.store.checkpoints import Checkpoints
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas.project import Project

_PACKAGES = ("fleetwhy_monitor", "fleetwhy_schemas", "fleetwhy_edge.summaries")
_FOR_OTHERS = {"name", "task", "currency", "downtime_cost_per_hour", "environment", "constraints", "causes", "actions"}
"""Keys of the project that the monitor does not read. No page need wait for a rebuild when one of them changes."""
_FOR_JUDGING = {"metrics", "false_pages_per_1000_device_days"}


class Saving:
    """Measuring is also saved by itself, since it holds for other metrics and objectives too."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._whole, self._measuring = Checkpoints("monitor", _PACKAGES), Checkpoints("monitor-measuring", _PACKAGES)

    @property
    def is_due(self) -> bool:
        return self._whole.is_due

    def working(self) -> AbstractContextManager[None]:
        return self._whole.working()

    def save(self, connection: Connection, time: FleetTime, watch: Watch) -> None:
        self._whole.save(connection, self._settings(time, watch.columns), watch)
        self._measuring.save(connection, self._settings(time, {}, _FOR_JUDGING), watch.measuring)

    def watch(self, connection: Connection, time: FleetTime, columns: Mapping[str, str | None]) -> Watch | None:
        return self._whole.load(connection, self._settings(time, columns))

    def measuring(self, connection: Connection, time: FleetTime) -> Measuring | None:
        return self._measuring.load(connection, self._settings(time, {}, _FOR_JUDGING))

    def _settings(self, time: FleetTime, columns: Mapping[str, str | None], unread: Set[str] = frozenset()) -> str:
        project = self._project.model_dump(mode="json", exclude=_FOR_OTHERS.union(unread))
        return json.dumps([project, time.seconds, time.origin, sorted(columns.items())])
