"""Spans of which there is no record, such as a power cut that took the server too. No device is blamed for them."""

from collections.abc import Iterable

import numpy as np
from sqlalchemy import Connection, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import add_new
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.incident import Incident

_SHORTEST = 300
_MARK = "(nobody was watching)"


def note_pauses(connection: Connection, windows: Windows, start: int, unwatched_until: float) -> None:
    """Store the spans from `start` to the end of `windows` that hold no data and lie before `unwatched_until`."""
    times = windows.times[windows.present.any(axis=1)]
    starts = np.append(start, times + windows.seconds)
    ends = np.minimum(np.append(times, windows.times[-1] + windows.seconds), unwatched_until).astype(np.int64)
    spans = np.column_stack([starts, ends])[ends - starts >= _SHORTEST]
    add_new(connection, tables.pauses, [{"start": start, "until": end} for start, end in spans.tolist()])


def pauses_as_stops(connection: Connection, devices: Iterable[str], start: int, end: int) -> list[Change]:
    """To the monitor, a pause is a planned stop of every device."""
    pauses = connection.execute(select(tables.pauses).where(tables.pauses.c.until > start, tables.pauses.c.start < end))
    return [
        Change(
            time=utc(max(pause.start, start)), until=utc(pause.until), device=device, component="maintenance", new=_MARK
        )
        for pause in pauses
        for device in devices
    ]


def without_pauses(incident: Incident) -> Incident:
    """Nothing was changed on the devices, so a pause is no suspect."""
    return incident.model_copy(update={"changes": tuple(each for each in incident.changes if each.new != _MARK)})
