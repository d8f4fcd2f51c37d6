"""Storing cases, for the monitor to pass on in their time. fleetwhy's own never travel with the devices' events."""

from sqlalchemy import Connection, select, update

from fleetwhy_runtime.ordering import known_at
from fleetwhy_runtime.store.database import add_new, take_turn
from fleetwhy_runtime.store.tables import cases, incidents
from fleetwhy_schemas import wire
from fleetwhy_schemas.fleet import OUTCOME_CASE, VERDICT_CASE, Case
from fleetwhy_schemas.typed_names import quote


def why_reserved(connection: Connection, case_id: str) -> str | None:
    """Why no ticket may have this id. One that only begins like those of fleetwhy's own cases is free."""
    keys = [case_id.removeprefix(each) for each in (VERDICT_CASE, OUTCOME_CASE) if case_id.startswith(each)]
    if keys and connection.scalar(select(incidents.c.id).where(incidents.c.id.in_(keys))):
        return f"{quote(case_id)} is the id of fleetwhy's own case about that incident; give the ticket another"
    return None


def has_case(connection: Connection, event_id: str) -> bool:
    return connection.scalar(select(cases.c.seq).filter_by(id=event_id)) is not None


def add_case(connection: Connection, case: Case, event_id: str) -> None:
    """A case with a known id corrects the earlier one, which need not be told any more."""
    connection.execute(update(cases).filter_by(case_id=case.id).values(waiting=False))
    row = {"id": event_id, "case_id": case.id, "known_at": known_at(case).timestamp(), "waiting": True}
    add_new(connection, cases, [row | {"data": case.model_dump_json()}])


def add_own_case(connection: Connection, case: Case) -> None:
    """A person's verdict, or the outcome of rollouts. The same again changes nothing."""
    take_turn(connection, "own cases")  # or two replicas could each leave a version waiting
    if not has_case(connection, event_id := wire.wrap(case, "fleetwhy")[0]):
        add_case(connection, case, event_id)
