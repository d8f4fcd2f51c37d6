"""How far the monitor has got with learning again. The note is kept with the checkpoints, and may be lost with them."""

from pydantic import ValidationError
from sqlalchemy import Connection, delete, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import put
from fleetwhy_schemas.base import Event

_NAME = "monitor-rebuild"
_rows = tables.checkpoints


class Rebuild(Event):
    since: int
    """The fleet's time when it began."""
    learnt_until: int
    is_slow: bool = False
    """Whether live windows have stopped waiting for it."""
    measures_again: bool = False
    """Whether `measures` is being rewritten, so that the old monitor's measurer no longer fits it."""


def under_way(connection: Connection) -> Rebuild | None:
    note = connection.scalar(select(_rows.c.state).filter_by(name=_NAME))
    try:
        return Rebuild.model_validate_json(note) if note else None
    except ValidationError:
        return None


def note(connection: Connection, rebuild: Rebuild) -> None:
    put(connection, _rows, [{"name": _NAME, "fingerprint": "", "state": rebuild.model_dump_json().encode()}])


def end(connection: Connection) -> None:
    """The note goes, and so do all checkpoints of the monitor but that of the one that judges."""
    connection.execute(delete(_rows).where(_rows.c.name.startswith("monitor-")))
