"""Who approved which action, when and why."""

from sqlalchemy import Connection, select

from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.tables import approvals
from fleetwhy_schemas.base import Event, Time, utc


class Approval(Event):
    incident: str
    action: str
    approver: str
    """The name of the token."""
    time: Time
    reason: str


def record(connection: Connection, approval: Approval) -> Approval:
    """Returns the approval that stands: of one action on one incident, the first."""
    add_new(connection, approvals, [approval.model_dump() | {"time": approval.time.timestamp()}])
    return next(each for each in approvals_of(connection, approval.incident) if each.action == approval.action)


def approvals_of(connection: Connection, incident: str) -> list[Approval]:
    rows = connection.execute(select(approvals).filter_by(incident=incident).order_by(approvals.c.time)).mappings()
    return [Approval(**{**row, "time": utc(row["time"])}) for row in rows]
