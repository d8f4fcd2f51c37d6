"""How far the fleet has been judged, and by which metrics."""

from dataclasses import asdict, dataclass
from datetime import timedelta

from sqlalchemy import Connection, select, text, update

from fleetwhy_runtime.store import tables
from fleetwhy_schemas.project import Project


@dataclass(frozen=True)
class FleetTime:
    seconds: int
    """The length of a window."""
    origin: int
    """The start of the first window."""
    told_from: int
    judged_until: int
    """The incidents between these two times have been published. A window that arrives for that span is late."""

    def floor(self, time: float) -> int:
        """The start of the window that holds a time."""
        return self.origin + int((time - self.origin) // self.seconds) * self.seconds

    def fill_in(self, project: Project) -> Project:
        return project.model_copy(update={"window": timedelta(seconds=self.seconds)})


def fleet_time(connection: Connection) -> FleetTime | None:
    """None until the first window is due."""
    row = connection.execute(select(tables.fleet)).one()
    return None if row.origin is None else FleetTime(row.seconds, row.origin, row.told_from, row.judged_until)


def hold_fleet_time(connection: Connection, *, to_move: bool) -> FleetTime | None:
    """Keep others from moving it until the transaction ends, so that a window is either judged or marked late."""
    if connection.dialect.name != "sqlite":  # a row's lock has no queue, so busy replicas would starve the mover
        connection.execute(text(f"LOCK TABLE fleet IN {'EXCLUSIVE' if to_move else 'SHARE'} MODE"))
    return fleet_time(connection)


def set_fleet_time(connection: Connection, time: FleetTime) -> None:
    connection.execute(update(tables.fleet).values(asdict(time)))


def known_columns(connection: Connection) -> dict[str, str | None]:
    """Each metric that has been seen or announced, with the measure of inferences that it holds, if any."""
    return {row.name: row.measure for row in connection.execute(select(tables.columns))}
