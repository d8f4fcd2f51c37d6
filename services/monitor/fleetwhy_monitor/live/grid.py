"""Where the fleet's windows begin, and how long they are."""

from dataclasses import replace
from statistics import median_high
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, or_, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_runtime.store.frontiers import Replay
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.wire import RECORDED

_LONGEST_SPOOL = 366 * 86400
_windows = tables.windows.c


def begin(connection: Connection, project: Project, mark: float) -> FleetTime | None:
    """At the first window that is recorded, or comes from a device that has got as far as the fleet."""
    devices = tables.devices.c
    in_step = select(devices.device).where(devices.reached >= mark - devices.seconds)
    live = _windows.device.in_(in_step) & (_windows.start > mark - _LONGEST_SPOOL)
    query = select(_windows.start, _windows.seconds).where(_windows.start < mark, or_(_windows.id == RECORDED, live))
    if not (first := connection.execute(query.order_by(_windows.start).limit(1000)).all()):
        return None
    sent = median_high(row.seconds for row in first)
    seconds = int(project.window.total_seconds()) if project.window else sent
    origin = first[0].start if sent == seconds else _by_the_clock(first[0].start, seconds, project)
    return FleetTime(seconds, origin, origin, origin)


def adjusted(connection: Connection, project: Project, time: FleetTime, replay: Replay | None) -> FleetTime:
    """For a project file with another window, and for history that was replayed after the fleet had begun."""
    seconds, origin = int(project.window.total_seconds()) if project.window else time.seconds, time.origin
    if seconds != time.seconds:
        origin = _by_the_clock(origin, seconds, project)
        time = replace(time, told_from=origin if time.told_from == time.origin else time.told_from)
    elif replay and replay.done:
        earlier = select(_windows.start).filter_by(id=RECORDED).where(_windows.start < origin).order_by(_windows.start)
        if (first := connection.scalar(earlier.limit(1))) is not None:
            add_new(connection, tables.pauses, [{"start": replay.until, "until": origin}] * (replay.until < origin))
            origin = time.floor(first)
    time = replace(time, seconds=seconds, origin=origin)
    return replace(time, judged_until=time.floor(time.judged_until + seconds - 1))


def _by_the_clock(start: int, seconds: int, project: Project) -> int:
    """The start of its window, with windows counted from the plant's midnight."""
    local = utc(start).astimezone(ZoneInfo(project.timezone))
    return start - (local.hour * 3600 + local.minute * 60 + local.second) % seconds
