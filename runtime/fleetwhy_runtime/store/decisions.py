"""The record of decisions. Nothing in it is ever changed."""

from sqlalchemy import Connection, insert, select

from fleetwhy_runtime.store.layout import has, log
from fleetwhy_schemas.decision import Decision

decisions = log("decisions", has("incident", index=True), has("kind"), has("data"))


def record(connection: Connection, decision: Decision) -> None:
    row = {"incident": decision.incident, "kind": decision.kind, "data": decision.model_dump_json()}
    connection.execute(insert(decisions), row)


def decisions_of(connection: Connection, incident: str) -> list[Decision]:
    """Oldest first."""
    query = select(decisions.c.data).filter_by(incident=incident).order_by(decisions.c.seq)
    return [Decision.model_validate_json(data) for data in connection.scalars(query)]
