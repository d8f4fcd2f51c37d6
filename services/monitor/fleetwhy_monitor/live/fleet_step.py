"""The step per fleet: judge the stored windows that the watermark has passed."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, select, update

from fleetwhy_monitor.live import grid
from fleetwhy_monitor.live.saving import Saving
from fleetwhy_monitor.live.told import reconcile, tell
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_monitor.live.watermark import SKEW, Mark, Wakefulness, watermark
from fleetwhy_runtime.messages import Figures, Topic
from fleetwhy_runtime.ordering import in_order
from fleetwhy_runtime.outbox import publish
from fleetwhy_runtime.store import frontiers, tables
from fleetwhy_runtime.store.fleet import FleetTime, hold_fleet_time, known_columns, set_fleet_time
from fleetwhy_runtime.store.frontiers import GRACE, Replay
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

REBUILT_FROM = 3_000_000
"""A rebuild reads about this many of the latest events, but at least `SHORTEST_REBUILD`."""
SHORTEST_REBUILD = 3 * 86400
_TOPIC: Topic = "fleetwhy.incidents"


class FleetStep:
    """The shell calls `step` in a transaction, after events have come in and every second or so besides.

    One runs for each fleet. If a transaction fails, the shell drops it and makes a new one.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._saving = Saving(project)
        self._awake = Wakefulness()
        self._first_heard: float | None = None
        self._watch: Watch | None = None
        self._is_reconciled = False
        self._to_save: tuple[FleetTime, Watch] | None = None

    def step(self, connection: Connection, now: float) -> bool:
        """Do a bounded piece of work, and say whether more is waiting. `now` is the shell's clock."""
        self._awake.tick(now)
        if self._to_save:  # in a step of its own, so that no page waits for it, and no lock is held
            self._saving.save(connection, *self._to_save)
            self._to_save = None
            return True
        stored, replay = hold_fleet_time(connection, to_move=True), frontiers.replay(connection)
        mark = self._mark(connection, stored, replay, now)
        time = stored or (grid.begin(connection, self._project, mark.time) if mark else None)
        if time is None:
            frontiers.end_replay(connection, replay)
            return False
        if (time := grid.adjusted(connection, self._project, time, replay)) != stored:
            set_fleet_time(connection, time)
            self._watch = None
        watch = self._current_watch(connection, time)
        if watch.position < time.judged_until or not self._is_reconciled:
            self._catch_up(connection, watch, time)
            return True
        # Tickets that come with a replay of the past must not be known before its incidents.
        is_behind = replay and self._is_running(replay, now) and replay.until < time.judged_until
        if mark and time.floor(mark.time) > time.judged_until:
            self._advance(connection, watch, time, mark, with_cases=not is_behind)
            return watch.position < time.floor(mark.time) or bool(replay and replay.done)
        if not is_behind:
            is_over = replay and replay.done and 0 <= time.judged_until - replay.until < time.seconds
            self._publish(connection, watch.snapshot() if is_over else [], time.judged_until)
        frontiers.end_replay(connection, replay)
        return False

    def interrupt(self) -> None:
        """For a while, devices could not be heard. That counts against none of them."""
        self._awake = Wakefulness()

    def _mark(self, connection: Connection, time: FleetTime | None, replay: Replay | None, now: float) -> Mark | None:
        judged_until, seconds = (time.judged_until, time.seconds) if time else (0, 1)
        if replay and (time is None or _speaks_for_the_fleet(connection, replay, judged_until, now)):
            until = replay.until + (seconds - 1) * replay.done
            if until >= judged_until + seconds or (until >= judged_until and self._is_running(replay, now)):
                return Mark(until, watched_from=0)
        if now + SKEW < judged_until + seconds or not (devices := frontiers.frontiers(connection).values()):
            return None
        self._first_heard = self._first_heard or now
        if time is None and now - self._first_heard < GRACE:  # the first device is not yet the fleet
            return None
        return watermark(devices, judged_until, now, self._awake.since)

    def _is_running(self, replay: Replay, now: float) -> bool:
        return not replay.done and now - max(replay.heard_at, self._awake.since) < GRACE

    def _current_watch(self, connection: Connection, time: FleetTime) -> Watch:
        """The monitor's metrics are fixed, so a new one takes a new monitor. That waits for a rebuild under way."""
        columns = known_columns(connection)
        if self._watch is None or (self._is_reconciled and self._watch.columns != columns):
            self._watch = None  # there may be no room for two
            self._watch = self._saving.watch(connection, time, columns) or Watch(
                time.fill_in(self._project),
                columns,
                _rebuild_from(connection, time),
                self._saving.measuring(connection, time),
            )
            self._is_reconciled = False
        return self._watch

    def _catch_up(self, connection: Connection, watch: Watch, time: FleetTime) -> None:
        """Go through what has been judged before. Nothing of it pages again."""
        if watch.position < time.judged_until:
            is_news = watch.position < time.floor(time.told_from)
            end = watch.reach(connection, time, time.floor(time.told_from) if is_news else time.judged_until)
            with self._saving.working():
                incidents = watch.feed(connection, watch.read(connection, time, end))
            if is_news:
                self._publish(connection, incidents, end)
        else:
            publish(connection, _TOPIC, reconcile(connection, [*watch.snapshot(), *watch.recurring()], watch.position))
            set_fleet_time(connection, replace(time, told_from=time.origin))
            self._is_reconciled = True
        self._to_save = (time, watch) if self._saving.is_due else None

    def _advance(self, connection: Connection, watch: Watch, time: FleetTime, mark: Mark, with_cases: bool) -> None:
        end = watch.reach(connection, time, time.floor(mark.time))
        with self._saving.working():
            span = watch.read(connection, time, end)
            if watch.columns != known_columns(connection):  # the summaries have given a new metric
                return
            incidents = watch.feed(connection, span, mark.watched_from)
        self._publish(connection, incidents, end if with_cases else 0)
        set_fleet_time(connection, replace(time, judged_until=end))
        if end == time.floor(mark.time):
            watch.store_quiet(connection)
            if mark.watched_from:
                publish(connection, _TOPIC, [Figures(incident=tell(connection, each)) for each in watch.snapshot()])
        self._to_save = (time, watch) if self._saving.is_due else None

    def _publish(self, connection: Connection, incidents: Iterable[Incident], until: int) -> None:
        """Together with the cases that are known by `until`."""
        cases = tables.cases
        due = update(cases).where(cases.c.waiting, cases.c.known_at <= until).values(waiting=False)
        known = [Case.model_validate_json(data) for data in connection.scalars(due.returning(cases.c.data))]
        publish(connection, _TOPIC, in_order([tell(connection, incident) for incident in incidents], known))


def _speaks_for_the_fleet(connection: Connection, replay: Replay, judged_until: int, now: float) -> bool:
    """The fleet's time never goes back, so a replay that took it into the future would make every live window late."""
    if replay.until > now + SKEW and frontiers.has_live_devices(connection, now):
        return False
    return 2 * replay.devices >= frontiers.fleet_size(connection, judged_until)


def _rebuild_from(connection: Connection, time: FleetTime) -> int:
    if time.told_from > time.origin:
        return time.origin
    start = tables.windows.c.start
    latest = select(start).where(start < time.judged_until).order_by(start.desc())
    oldest = connection.scalar(latest.offset(REBUILT_FROM).limit(1)) or time.origin
    return max(time.floor(min(oldest, time.judged_until - SHORTEST_REBUILD)), time.origin)
