"""Deleting old windows, samples, commands and jobs, for a user who has asked for it. Incidents and cases stay."""

from sqlalchemy import delete, func, select

from fleetwhy_runtime.settings import RetentionSettings
from fleetwhy_runtime.store import jobs, rebuilds, rollouts, rollups, tables
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.worker import Surroundings

_DAY = 86400
_ROWS_AT_ONCE = 10_000
_EVERY = 600
_TIMES = (tables.windows.c.start, tables.measures.c.start, tables.samples.c.time)


class Retention:
    """Age counts from the fleet's time, so a replay of the past is judged before any of it goes."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._around, self._days = surroundings, RetentionSettings.read().keep_days
        self._due = 0.0

    def turn(self) -> bool:
        now = self._around.clock()
        if self._days is None or now < self._due:
            return False
        with self._around.database.writing() as connection:
            time = fleet_time(connection)
            if time is None or time.told_from > time.origin:  # history is still to be judged
                return False
            if (rolled := rollups.rolled(connection)) is None or rolled.start > time.origin:
                return False
            # A clock that was far ahead for a moment must not cost the data.
            limit, deleted = int(min(time.judged_until, rolled.until + _DAY, now)) - self._days * _DAY, 0
            if rebuild := rebuilds.under_way(connection):  # it would take a gap for idle hours
                limit = min(limit, rebuild.learnt_until)
            for column in _TIMES:
                oldest = select(column).where(column < limit).order_by(column).limit(_ROWS_AT_ONCE).subquery()
                if (last := connection.scalar(select(func.max(*oldest.c)))) is not None:
                    deleted += connection.execute(delete(column.table).where(column <= last)).rowcount
            if not deleted:  # these age by the server's clock
                rollouts.forget_commands(connection, now - self._days * _DAY)
                for job in jobs.finished_before(connection, now - self._days * _DAY):
                    jobs.forget(connection, job)
        self._due = now if deleted else now + _EVERY
        return bool(deleted)
