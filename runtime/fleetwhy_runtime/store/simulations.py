"""The incidents that may be simulated, and how far that has got. One process at a time holds each."""

from sqlalchemy import Boolean, Connection, Double, Integer, select, update

from fleetwhy_runtime.store import database
from fleetwhy_runtime.store.layout import has, key, table
from fleetwhy_schemas.diagnosis import Diagnosis

simulations = table(
    "simulations",
    key("incident"),
    has("as_of", Double),
    has("is_open", Boolean, index=True),
    has("diagnosis"),
    has("tries", Integer),
    has("held_until", Double),
    has("data"),
)


def follow(connection: Connection, diagnosis: Diagnosis) -> None:
    """Keep an incident's latest diagnosis."""
    incident = diagnosis.incident
    news = {
        "as_of": incident.as_of.timestamp(),
        "is_open": not incident.ended_at,
        "diagnosis": diagnosis.model_dump_json(),
    }
    new = database.insert(connection, simulations).values(
        incident=incident.id, tries=0, held_until=0, data="{}", **news
    )
    is_later = simulations.c.as_of <= news["as_of"]
    connection.execute(new.on_conflict_do_update(index_elements=["incident"], set_=news, where=is_later))


def diagnosis_of(connection: Connection, incident: str) -> Diagnosis | None:
    data = connection.scalar(select(simulations.c.diagnosis).filter_by(incident=incident))
    return Diagnosis.model_validate_json(data) if data else None


def unheld(connection: Connection, now: float) -> list[tuple[str, int, str]]:
    """Id, tries and progress of each open incident that nobody holds, the least often simulated first."""
    rows = simulations.c
    query = select(rows.incident, rows.tries, rows.data).where(rows.is_open, rows.held_until <= now)
    return [
        (row.incident, row.tries, row.data) for row in connection.execute(query.order_by(rows.tries, rows.incident))
    ]


def hold(connection: Connection, incident: str, tries: int, until: float) -> bool:
    """Begin the try that follows `tries`. False if another process has."""
    own = update(simulations).filter_by(incident=incident, tries=tries)
    return bool(connection.execute(own.values(tries=tries + 1, held_until=until)).rowcount)


def release(connection: Connection, incident: str, tries: int) -> bool:
    """End that try. False if another process has taken over, so that its results must be dropped."""
    own = update(simulations).filter_by(incident=incident, tries=tries + 1)
    return bool(connection.execute(own.values(held_until=0)).rowcount)


def note(connection: Connection, incident: str, progress: str) -> None:
    """In the transaction that holds or releases it."""
    connection.execute(update(simulations).filter_by(incident=incident).values(data=progress))
