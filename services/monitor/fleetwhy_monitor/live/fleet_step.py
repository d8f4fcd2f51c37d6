"""The step per fleet: judge the stored windows that the watermark has passed."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, update

from fleetwhy_monitor.live import grid
from fleetwhy_monitor.live.told import tell
from fleetwhy_monitor.live.watch import Watch
from fleetwhy_monitor.live.watches import Watches
from fleetwhy_monitor.live.watermark import SKEW, Mark, Wakefulness, watermark
from fleetwhy_runtime.messages import Figures, Topic
from fleetwhy_runtime.ordering import in_order
from fleetwhy_runtime.outbox import publish
from fleetwhy_runtime.store import frontiers, tables
from fleetwhy_runtime.store.fleet import FleetTime, fleet_time, hold_fleet_time, known_columns, set_fleet_time
from fleetwhy_runtime.store.frontiers import GRACE, Replay
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project

PATIENCE = 60
"""For how many seconds live windows wait for a rebuild. After that a stand-in judges them."""
_TOPIC: Topic = "fleetwhy.incidents"


class FleetStep:
    """The shell calls `step` in a transaction, after events have come in and every second or so besides.

    One runs for each fleet. If a transaction fails, the shell drops it and makes a new one.
    """

    def __init__(self, project: Project) -> None:
        self._watches = Watches(project)
        self._awake = Wakefulness()
        self._first_heard: float | None = None
        self._behind_since: float | None = None
        """Since when a monitor has had to catch up with the fleet's time."""

    def follow(self, project: Project) -> None:
        """Go on with edited objectives."""
        self._watches.project = project

    def step(self, connection: Connection, now: float) -> bool:
        """Do a bounded piece of work, and say whether more is waiting. `now` is the shell's clock."""
        self._awake.tick(now)
        # These are steps of their own, which hold no lock.
        if self._watches.save(connection) or self._catch_up(connection, now):
            return True
        project, watch = self._watches.project, self._watches.judge
        stored, replay = hold_fleet_time(connection, to_move=True), frontiers.replay(connection)
        mark = self._mark(connection, stored, replay, now)
        time = stored or (grid.begin(connection, project, mark.time) if mark else None)
        if time is None:
            frontiers.end_replay(connection, replay)
            return False
        if (time := grid.adjusted(connection, project, time, replay)) != stored:
            set_fleet_time(connection, time)
        is_rebuilding = self._watches.rebuild is not None
        if watch is None or time != stored or (not is_rebuilding and self._watches.is_outdated(connection, time)):
            self._behind_since = now
            return True
        # Tickets that come with a replay of the past must not be known before its incidents.
        is_past = replay and self._is_running(replay, now) and replay.until < time.judged_until
        if mark and time.floor(mark.time) > time.judged_until:
            self._advance(connection, watch, time, mark, with_cases=not is_past)
            return is_rebuilding or watch.position < time.floor(mark.time) or bool(replay and replay.done)
        if is_rebuilding:
            return True
        if not is_past:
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

    def _catch_up(self, connection: Connection, now: float) -> bool:
        """False if it is the turn of new windows."""
        if self._behind_since is None:
            return False
        watches, time = self._watches, fleet_time(connection)
        assert time
        watches.prepare(connection, time)
        if watches.is_learnt(time):
            publish(connection, _TOPIC, watches.hand_over(connection, time))
        elif watches.rebuild and not self._needs_stand_in(connection, time, self._behind_since, now):
            incidents, until = watches.learn(connection, time)
            if until:
                self._publish(connection, incidents, until)
        elif (news := watches.catch_up(connection, time)) is not None:
            publish(connection, _TOPIC, news)
        else:
            if not watches.rebuild:
                self._behind_since = None
            return False
        return True

    def _needs_stand_in(self, connection: Connection, time: FleetTime, since: float, now: float) -> bool:
        """A replay waits however long it takes, so that its pages do not depend on the machine."""
        if time.told_from > time.origin:  # incidents are told in order of time
            return False
        if self._watches.is_awaited:
            if now - max(since, self._awake.since) < PATIENCE or not frontiers.has_live_devices(connection, now):
                return False
            self._watches.stop_waiting(connection)
        mark = self._mark(connection, time, frontiers.replay(connection), now)
        return mark is not None and time.floor(mark.time) > time.judged_until

    def _advance(self, connection: Connection, watch: Watch, time: FleetTime, mark: Mark, with_cases: bool) -> None:
        end = watch.reach(connection, time, time.floor(mark.time))
        with self._watches.judging():
            span = watch.read(connection, time, end)
            if not self._watches.rebuild and watch.columns != known_columns(connection):  # from the summaries
                watch.measuring.reopen(watch.position)
                return
            incidents = watch.feed(connection, span, mark.watched_from)
        self._publish(connection, incidents, end if with_cases else 0)
        set_fleet_time(connection, replace(time, judged_until=end))
        if end == time.floor(mark.time):
            watch.store_quiet(connection)
            if mark.watched_from:
                publish(connection, _TOPIC, [Figures(incident=tell(connection, each)) for each in watch.snapshot()])
        self._watches.has_worked = True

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
