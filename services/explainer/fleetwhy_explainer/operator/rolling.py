"""The worker that keeps the roll-ups in step with the windows.

An hour is always worked out whole from its windows, so doing it twice, or after a crash, gives the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, delete, func, select

from fleetwhy_explainer.operator.metrics import sample_columns
from fleetwhy_explainer.operator.tiles import changed_rows
from fleetwhy_runtime.store import rollups, tables
from fleetwhy_runtime.store.database import put, take_turn
from fleetwhy_runtime.store.fleet import FleetTime, fleet_time
from fleetwhy_runtime.store.frontiers import GRACE, replay
from fleetwhy_runtime.store.rollups import DAY, HOUR, Rolled
from fleetwhy_runtime.worker import Surroundings

_EVENTS_A_TURN = 100_000
_EVENTS_A_SECOND = 1000
"""The pace during a replay, and for the running hour, which is read again as it grows: about 1% of a core."""
_LATE_AT_ONCE = 1000


@dataclass(frozen=True)
class _Job:
    start: int
    end: int
    devices: Sequence[str]
    after: Rolled
    late: Sequence[int] = ()
    """The notes of late windows that it settles."""


class Roller:
    def __init__(self, surroundings: Surroundings) -> None:
        self._database, self._clock = surroundings.database, surroundings.clock
        self._project = surroundings.project
        self._midnight = _midnight(ZoneInfo(surroundings.project.timezone))
        self._rested_at = 0.0

    def turn(self) -> bool:
        now = self._clock()
        with self._database.reading() as connection:
            time, stored, sending = fleet_time(connection), rollups.rolled(connection), replay(connection)
            if time is None or (sending and now - sending.heard_at < GRACE and now < self._rested_at):
                return False
            seconds = connection.scalar(select(func.min(tables.devices.c.seconds))) or time.seconds
            state = self._current(connection, time, stored)
            if not (job := _next(connection, time, state, seconds, now >= self._rested_at)):
                return False
            samples = sample_columns(connection, self._project)
            tiles, days = changed_rows(connection, time, job.after, (job.start, job.end), job.devices, samples)
        self._rested_at = now + (job.end - job.start) * len(job.devices) // seconds // _EVENTS_A_SECOND
        with self._database.writing() as connection:
            take_turn(connection, "rollups")
            if rollups.rolled(connection) == stored:  # or else another replica was faster
                if stored and stored.midnight != state.midnight:
                    connection.execute(delete(rollups.hours))
                    connection.execute(delete(rollups.days))
                put(connection, rollups.hours, tiles)
                put(connection, rollups.days, days)
                connection.execute(delete(rollups.late).where(rollups.late.c.seq.in_(job.late)))
                rollups.set_rolled(connection, job.after.model_copy(update={"revision": job.after.revision + 1}))
        return True

    def _current(self, connection: Connection, time: FleetTime, stored: Rolled | None) -> Rolled:
        """Another length of window starts them anew. So does another zone, unless old windows have been deleted."""
        window, midnight = (time.seconds, time.origin % time.seconds), self._midnight
        if stored and stored.midnight != midnight:
            c = tables.windows.c
            oldest = connection.scalar(
                select(c.start).where(~c.late, c.start >= time.origin).order_by(c.start).limit(1)
            )
            midnight = midnight if oldest is not None and oldest < time.origin + time.seconds else stored.midnight
        if stored and (stored.window, stored.midnight) == (window, midnight):
            return stored
        empty = {"window": window, "midnight": midnight, "start": time.judged_until, "until": time.judged_until}
        return stored.model_copy(update=empty) if stored else Rolled.model_validate(empty)


def _next(connection: Connection, time: FleetTime, state: Rolled, seconds: int, is_rested: bool) -> _Job | None:
    """The present, then late windows, then the past from its end: what people look at most comes first."""
    hour = state.floor(state.until, HOUR)
    is_due = state.until < time.judged_until and (is_rested or hour + HOUR <= time.judged_until)
    notes = connection.execute(select(rollups.late).order_by(rollups.late.c.seq).limit(_LATE_AT_ONCE)).all()
    # Windows before `told_from` are history that the monitor has yet to measure.
    if not (is_due or notes or state.start > time.told_from):
        return None
    new = set(connection.scalars(select(tables.devices.c.device))) - set(state.devices)
    state = state.model_copy(update={"devices": (*state.devices, *sorted(new))})
    reach = HOUR * min(max(_EVENTS_A_TURN * seconds // (HOUR * len(state.devices)), 1), 7 * 24)
    if is_due:
        until = min(hour + reach, time.judged_until)
        return _Job(hour, until, state.devices, state.model_copy(update={"until": until}))
    if notes:
        return _late_job(notes, state, time, seconds)
    start = max(state.floor(state.start - 1, HOUR) + HOUR - reach, time.told_from)
    return _Job(start, state.start, state.devices, state.model_copy(update={"start": start}))


def _late_job(notes: Sequence[Any], state: Rolled, time: FleetTime, seconds: int) -> _Job:
    """The first note, and as many of the same day as fit in a turn."""
    start, latest, devices, settled = notes[0].start, notes[0].latest, set[str](), list[int]()
    for note in (note for note in notes if note.start // DAY == notes[0].start // DAY):
        if (latest - start + HOUR) * len(devices) > _EVENTS_A_TURN * seconds:
            break
        start, latest = min(start, note.start), max(latest, note.latest)
        devices.add(note.device)
        settled.append(note.seq)
    # Hours that are not rolled up yet will find their late windows anyway.
    start, end = max(time.floor(start), state.floor(state.start, HOUR)), time.floor(latest) + time.seconds
    return _Job(start, max(start, min(end, state.floor(state.until, HOUR) + HOUR)), sorted(devices), state, settled)


def _midnight(zone: ZoneInfo) -> int:
    day = datetime(2026, 1, 1, tzinfo=zone)
    return int(((day.dst() or timedelta()) - (day.utcoffset() or timedelta())).total_seconds()) % DAY
