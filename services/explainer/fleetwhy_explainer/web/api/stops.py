"""Planning stops, and taking them back. Posting the same again changes nothing."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from fleetwhy_explainer.live.stops import Stop, planned_stops
from fleetwhy_explainer.web.access import contributor, reader
from fleetwhy_explainer.web.api.facts import Stored, changes_of, require_known
from fleetwhy_explainer.web.api.inputs import Clock, Devices, Id, Posted, Text, example, instant
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas.base import Event, Time, utc
from fleetwhy_schemas.typed_names import quotes

router = APIRouter(prefix="/api/v1/stops", tags=["facts"])
LONGEST_STOP = timedelta(days=92)
"""A slip in the year must not silence a device for good, even if nobody notices it."""


class PostedStop(Posted):
    model_config = example(devices=["ipc-004"], start="2026-10-24T06:00", end="2026-10-24T14:00", reason="new belt")

    devices: Devices
    start: Clock
    end: Clock
    reason: Text = ""


class StopToEnd(Posted):
    """`start` and `end` pick a stop as it was planned. Without either, those that have begun are meant."""

    model_config = example(devices=["ipc-004"], start="2026-10-24T06:00", reason="the belt has not come")

    devices: Devices
    start: Clock | None = None
    end: Clock | None = None
    reason: Text = ""


class ListedStop(Event):
    device: str
    start: Time
    end: Time
    reason: str


@router.get("", dependencies=[Depends(reader)])
def list_stops(site: Here, device: Annotated[list[Id] | None, Query(max_length=1000)] = None) -> list[ListedStop]:
    """Those that are under way or still to come, earliest first."""
    return [
        ListedStop(device=stop.planned.device, start=stop.planned.time, end=stop.end, reason=stop.planned.new)
        for stop in site.read(planned_stops, site.clock(), device)
        if not stop.is_ended
    ]


@router.post("", dependencies=[Depends(contributor)])
def plan_stop(stop: PostedStop, site: Here) -> Stored:
    """Plan a stop. Meanwhile its devices do not page, and their status is "function check"."""
    start, end = instant(stop.start, site.project), instant(stop.end, site.project)
    if not timedelta(seconds=1) <= end - start <= LONGEST_STOP:
        raise HTTPException(422, f"`end` must come after `start`, by at most {LONGEST_STOP.days} days")
    changes = changes_of(site, stop.devices, time=start, until=end, component="maintenance", new=stop.reason)
    earlier = site.read(planned_stops, start.timestamp(), stop.devices)
    ended = [each for each in earlier if each.is_ended and each.planned.span.startswith(changes[0].span)]
    if begun := [each.planned.device for each in ended if not each.is_withdrawn]:
        raise HTTPException(409, f"this very stop of {quotes(begun)} had begun, and was ended; give it a later start")
    withdrawals = Counter(device for device, _ in {(each.planned.device, each.planned.span) for each in ended})
    site.send([each.after_withdrawals(withdrawals[each.device]) for each in changes])
    return Stored(stored=len(changes))


@router.post("/end", dependencies=[Depends(contributor)])
def end_stop(wanted: StopToEnd, site: Here) -> Stored:
    """End a stop now, or withdraw one that has not begun. The time that it has lasted stays unjudged."""
    require_known(site, wanted.devices)
    now = _first_unjudged(site)
    stops = [
        each for each in site.read(planned_stops, now.timestamp(), wanted.devices) if _is_meant(each, wanted, site)
    ]
    if without := sorted(set(wanted.devices) - {each.planned.device for each in stops}):
        raise HTTPException(404, f"{quotes(without)}: no such stop is planned, or it is over; see GET {router.prefix}")
    if ends := [each.planned.ending(now, wanted.reason) for each in stops if not each.is_ended]:
        site.send(ends)
    return Stored(stored=len({(each.planned.device, each.planned.time, each.planned.until) for each in stops}))


def _first_unjudged(site: Site) -> datetime:
    """An end before this would make a rebuilt monitor judge windows that the live one has passed over."""
    time = site.read(fleet_time)
    return utc(max(int(site.clock()), time.judged_until if time else 0))


def _is_meant(stop: Stop, wanted: StopToEnd, site: Site) -> bool:
    if not (wanted.start or wanted.end):
        return stop.planned.time <= utc(site.clock())
    pairs = (wanted.start, stop.planned.time), (wanted.end, stop.planned.until)
    return all(instant(given, site.project) == planned for given, planned in pairs if given)
