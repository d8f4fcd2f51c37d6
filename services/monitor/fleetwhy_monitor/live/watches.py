"""The monitor that judges, and during a rebuild the one that is to take over from it."""

from dataclasses import replace

from sqlalchemy import Connection, select

from fleetwhy_monitor.live.settings import Settings
from fleetwhy_monitor.live.sketch import Sketch
from fleetwhy_monitor.live.told import reconcile, still_open
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_runtime.store import rebuilds, tables
from fleetwhy_runtime.store.checkpoints import Checkpoints
from fleetwhy_runtime.store.fleet import FleetTime, known_columns, set_fleet_time
from fleetwhy_runtime.store.rebuilds import Rebuild
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

REBUILT_FROM = 3_000_000
"""A rebuild reads about this many of the latest events, but at least `SHORTEST_REBUILD`."""
SHORTEST_REBUILD = 28 * 86400
"""A monitor overrates the noise in its first weeks, and needs over three of them to know a weekly pattern."""
_PACKAGES = ("fleetwhy_monitor", "fleetwhy_schemas", "fleetwhy_edge.summaries")


class Watches:
    """Nothing here moves the fleet's time, or reads a window beyond it, so nothing needs its lock.

    The two share one measurer if they measure alike, since measuring again would be the greater part of a rebuild.
    Otherwise the judge writes the new rows of `measures`, and its successor writes them all again as it gets there.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.judge: Watch | None = None
        self.rebuild: Rebuild | None = None
        self._successor: Watch | None = None
        self._of_judge, self._of_successor = Checkpoints("monitor", _PACKAGES), Checkpoints("monitor-next", _PACKAGES)
        self.judging = self._of_judge.working
        self._is_loaded = self._is_reconciled = self.has_worked = False

    def is_outdated(self, connection: Connection, time: FleetTime) -> bool:
        """A monitor's settings and metrics are fixed, so others take a new one."""
        return not self._judges_by(connection, Settings.of(self.project, time))

    def save(self, connection: Connection) -> bool:
        """Say whether a checkpoint was due."""
        has_worked, self.has_worked = self.has_worked, False
        is_saved = False
        for checkpoints, watch in ((self._of_judge, self.judge), (self._of_successor, self._successor)):
            if has_worked and watch and checkpoints.is_due:
                checkpoints.save(connection, "", watch)
                is_saved = True
        return is_saved

    def prepare(self, connection: Connection, time: FleetTime) -> None:
        """Begin a rebuild if one is needed. An edit begins it again, and a new metric waits for the next."""
        if not self._is_loaded:
            self._load(connection)
        settings = Settings.of(self.project, time)
        if self.is_awaited and self.judge is None and self._successor and self._successor.settings != settings:
            self._fetch_judge(connection)
        is_outdated = not self._judges_by(connection, settings)
        if is_outdated and not self.rebuild:
            self._note(connection, Rebuild(since=time.judged_until, learnt_until=time.origin))
        elif self.rebuild and not (is_outdated or self.rebuild.measures_again):  # the edit has been undone
            self._end(connection)
        if self.rebuild and not (self._successor and self._successor.settings == settings):
            self._begin(connection, time, self.rebuild, settings)
        if self.is_awaited and self.judge:  # so that a quick rebuild needs no room for two
            self._of_judge.save(connection, "", self.judge)
            self.judge = None

    @property
    def is_awaited(self) -> bool:
        """Whether live windows wait for a rebuild. The judge is then only in its checkpoint."""
        return self.rebuild is not None and not self.rebuild.is_slow

    def stop_waiting(self, connection: Connection) -> None:
        assert self.rebuild
        self._note(connection, self.rebuild.model_copy(update={"is_slow": True}))
        self._fetch_judge(connection)

    def is_learnt(self, time: FleetTime) -> bool:
        return self._successor is not None and self._successor.position >= time.judged_until

    def learn(self, connection: Connection, time: FleetTime) -> tuple[list[Incident], int]:
        """A step of the successor. What it finds is news only in history that has never been judged, up to a time."""
        watch, rebuild = self._successor, self.rebuild
        assert watch
        assert rebuild
        is_news = watch.position < time.floor(time.told_from)
        end = watch.reach(connection, time, time.floor(time.told_from) if is_news else time.judged_until)
        with self._of_successor.working():
            incidents = watch.feed(connection, watch.read(connection, time, end))
        watch.untold |= {each.id: each for each in incidents if each.as_of > utc(rebuild.since)}
        self._note(connection, rebuild.model_copy(update={"learnt_until": end}))
        self.has_worked = True
        return (incidents, end) if is_news else ([], 0)

    def hand_over(self, connection: Connection, time: FleetTime) -> list[Incident]:
        """The new judge is saved in the same transaction, so that a restart cannot bring the old one back."""
        assert self._successor
        self.judge = judge = self._successor
        self._end(connection)
        ended = [each for each in judge.untold.values() if each.ended_at and each.shape != "pattern"]
        judge.untold.clear()
        self._of_judge.save(connection, "", judge)
        news, self._is_reconciled = reconcile(connection, judge.still_open(), judge.position, ended), True
        if time.told_from != time.origin:
            set_fleet_time(connection, replace(time, told_from=time.origin))
        return news

    def catch_up(self, connection: Connection, time: FleetTime) -> list[Incident] | None:
        """A step of the judge through what was judged before, of which nothing pages again. None if it is ready."""
        # A judge of other windows can stand in for nothing.
        if self.judge is None or self.judge.settings.grid != (time.seconds, time.origin):
            self.judge = Sketch(self.project, time, known_columns(connection), still_open(connection))
            self._is_reconciled = False
        if (judge := self.judge).position < time.judged_until:
            end = judge.reach(connection, time, time.judged_until)
            with self.judging():
                with connection.begin_nested() as measured:
                    span = judge.read(connection, time, end)
                    measured.rollback()  # these windows have their measures, perhaps newer ones from the successor
                judge.feed(connection, span)
            self.has_worked = True
            return []
        is_reconciled, self._is_reconciled = self._is_reconciled, True
        return None if is_reconciled else reconcile(connection, judge.still_open(), judge.position)

    def _load(self, connection: Connection) -> None:
        self.rebuild = rebuilds.under_way(connection)
        self._successor = self._of_successor.load(connection, "") if self.rebuild else None
        self._fetch_judge(connection)
        self._is_loaded = True

    def _judges_by(self, connection: Connection, settings: Settings) -> bool:
        if self.judge is None or isinstance(self.judge, Sketch):
            return False
        return self.judge.settings == settings and self.judge.columns == known_columns(connection)

    def _fetch_judge(self, connection: Connection) -> None:
        self.judge = self._of_judge.load(connection, "")
        if self.rebuild and self._successor:
            if self.judge and not self.rebuild.measures_again:
                shared = max(self.judge.measuring, self._successor.measuring, key=lambda each: each.until)
                self.judge.measuring = self._successor.measuring = shared
            else:
                self._note(connection, self.rebuild.model_copy(update={"measures_again": True}))

    def _begin(self, connection: Connection, time: FleetTime, rebuild: Rebuild, settings: Settings) -> None:
        start = _rebuild_from(connection, time)
        earlier = self._successor or (None if rebuild.measures_again or isinstance(self.judge, Sketch) else self.judge)
        is_alike = earlier and earlier.settings.measure_like(settings)
        measuring = earlier.measuring if earlier and is_alike and earlier.measuring.until >= start else None
        if measuring is None:
            self._of_successor.forget(connection)
        self._successor = Watch(self.project, time, known_columns(connection), start, measuring)
        news = {"learnt_until": start, "measures_again": rebuild.measures_again or measuring is None}
        self._note(connection, rebuild.model_copy(update=news))

    def _end(self, connection: Connection) -> None:
        self._successor = self.rebuild = None
        rebuilds.end(connection)

    def _note(self, connection: Connection, rebuild: Rebuild) -> None:
        self.rebuild = rebuild
        rebuilds.note(connection, rebuild)


def _rebuild_from(connection: Connection, time: FleetTime) -> int:
    if time.told_from > time.origin:
        return time.origin
    start = tables.windows.c.start
    latest = select(start).where(start < time.judged_until).order_by(start.desc())
    oldest = connection.scalar(latest.offset(REBUILT_FROM).limit(1)) or time.origin
    return max(time.floor(min(oldest, time.judged_until - SHORTEST_REBUILD)), time.origin)
