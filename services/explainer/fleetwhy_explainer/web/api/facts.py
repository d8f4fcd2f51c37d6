"""What the plant knows and no device does: changes, planned stops and tickets. Posting one again changes nothing."""

from collections.abc import Collection
from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException
from pydantic import ConfigDict, Field
from sqlalchemy import select

from fleetwhy_explainer.web.access import contributor
from fleetwhy_explainer.web.api.inputs import Clock, Id, Name, Posted, Text, instant
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store import tables
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.fleet import Attempt, Case, Change
from fleetwhy_schemas.typed_names import listing, suggestion
from fleetwhy_schemas.wire import MAX_BATCH_EVENTS

router = APIRouter(prefix="/api/v1", tags=["facts"], dependencies=[Depends(contributor)])
LONGEST_STOP = timedelta(days=92)
"""A stop cannot be taken back, so a slip in its year must not silence a device for good."""
_Devices = Annotated[list[Id], Field(min_length=1, max_length=MAX_BATCH_EVENTS)]
_Figure = Annotated[float, Field(ge=0, le=1e15)]


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Stored(Event):
    stored: int
    """How many are now safe, among them those that the server had already."""


class PostedChange(Posted):
    model_config = example(devices=["ipc-004"], time="2026-10-20T06:00", component="recipe", old="A7", new="B2")

    devices: _Devices
    time: Clock
    component: Name
    """One that names an attribute changes it."""
    domain: Domain | None = None
    old: Text = ""
    new: Text = ""


class PostedStop(Posted):
    model_config = example(devices=["ipc-004"], start="2026-10-24T06:00", end="2026-10-24T14:00", reason="new belt")

    devices: _Devices
    start: Clock
    end: Clock
    reason: Text = ""


class PostedAttempt(Posted):
    """All figures are per device."""

    action: Name
    outcome: Literal["fixed", "not fixed"] | None = None
    cost: _Figure | None = None
    repair_minutes: _Figure | None = None
    downtime_minutes: _Figure | None = None


class PostedTicket(Posted):
    model_config = example(
        id="T-1042",
        devices=["ipc-004"],
        start="2026-10-20T09:00",
        end="2026-10-20T12:00",
        cause="dirty lens",
        attempts=[{"action": "clean the lens", "outcome": "fixed", "cost": 40, "downtime_minutes": 10}],
    )

    id: Name
    """A ticket with a known id corrects the earlier one."""
    devices: _Devices
    start: Clock
    end: Clock | None = None
    cause: Name
    attempts: Annotated[list[PostedAttempt], Field(max_length=100)] = []


@router.post("/changes")
def post_change(change: PostedChange, site: Here) -> Stored:
    """Something was done to devices, such as a changeover."""
    fields = change.model_dump(exclude={"devices"}) | {"time": instant(change.time, site.project)}
    return _change(site, change.devices, **fields)


@router.post("/stops")
def post_stop(stop: PostedStop, site: Here) -> Stored:
    """Plan a stop. Meanwhile its devices do not page, and their status is "function check"."""
    start, end = instant(stop.start, site.project), instant(stop.end, site.project)
    if not timedelta(0) < end - start <= LONGEST_STOP:
        raise HTTPException(422, f"`end` must come after `start`, by at most {LONGEST_STOP.days} days")
    return _change(site, stop.devices, time=start, until=end, component="maintenance", new=stop.reason)


@router.post("/tickets")
def post_ticket(ticket: PostedTicket, site: Here) -> Stored:
    """A closed ticket, which becomes a case. Its devices may be gone by now."""
    start, end = instant(ticket.start, site.project), ticket.end and instant(ticket.end, site.project)
    if end and end < start:
        raise HTTPException(422, "`end` cannot come before `start`")
    attempts = tuple(Attempt(**dict(each)) for each in ticket.attempts)
    devices = tuple(sorted(set(ticket.devices)))
    site.send([Case(id=ticket.id, start=start, end=end, devices=devices, cause=ticket.cause, attempts=attempts)])
    return Stored(stored=1)


def require_known(site: Site, devices: Collection[str]) -> None:
    """Otherwise a typo would add a device to the fleet, and miss the one that was meant."""
    with site.database.reading() as connection:
        known = set(connection.scalars(select(tables.devices.c.device)))
    if unknown := sorted(set(devices) - known):
        raise HTTPException(422, f"the server knows no device {listing(unknown)}{suggestion(unknown[0], known)}")


def _change(site: Site, devices: list[str], **fields: Any) -> Stored:
    require_known(site, devices)
    changes = [Change(device=name, **fields) for name in sorted(set(devices))]
    site.send(changes)
    return Stored(stored=len(changes))
