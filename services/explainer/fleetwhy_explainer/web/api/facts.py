"""What the plant knows and no device does: changes and tickets. Posting one again changes nothing."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException
from pydantic import Field
from sqlalchemy import Connection, select

from fleetwhy_explainer.web.access import contributor
from fleetwhy_explainer.web.api.inputs import Clock, Devices, Name, Posted, Text, example, instant
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.cases import why_reserved
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.fleet import Attempt, Case, Change
from fleetwhy_schemas.typed_names import quotes, suggestion, word

router = APIRouter(prefix="/api/v1", tags=["facts"], dependencies=[Depends(contributor)])
_Figure = Annotated[float, Field(ge=0, le=1e15)]


class Stored(Event):
    stored: int
    """How many are now safe, among them those that the server had already."""


class PostedChange(Posted):
    model_config = example(devices=["ipc-004"], time="2026-10-20T06:00", component="recipe", old="A7", new="B2")

    devices: Devices
    time: Clock
    component: Name
    """One that names an attribute changes it."""
    domain: Domain | None = None
    old: Text = ""
    new: Text = ""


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
    devices: Devices
    start: Clock
    end: Clock | None = None
    cause: Name
    attempts: Annotated[list[PostedAttempt], Field(max_length=100)] = []


@router.post("/changes")
def post_change(change: PostedChange, site: Here) -> Stored:
    """Something was done to devices, such as a changeover."""
    fields = change.model_dump(exclude={"devices"}) | {"time": instant(change.time, site.project)}
    site.send(changes := changes_of(site, change.devices, **fields))
    return Stored(stored=len(changes))


@router.post("/tickets")
def post_ticket(ticket: PostedTicket, site: Here) -> Stored:
    """A closed ticket, which becomes a case. Its devices may be gone by now."""
    start, end = instant(ticket.start, site.project), ticket.end and instant(ticket.end, site.project)
    attempts = tuple(Attempt(**dict(each)) for each in ticket.attempts if word(each.action))
    devices = tuple(sorted(set(ticket.devices)))
    case = Case(id=ticket.id, start=start, end=end, devices=devices, cause=word(ticket.cause), attempts=attempts)
    if reason := site.read(why_reserved, case.id):  # on Kafka, the monitor's refusal would not reach the sender
        raise HTTPException(422, reason)
    if site.read(_is_outdated, case):
        raise HTTPException(409, "this version has been corrected since; to go back to it, alter a detail")
    site.send([case])
    return Stored(stored=1)


def require_known(site: Site, devices: Collection[str]) -> None:
    """Otherwise a typo would add a device to the fleet, and miss the one that was meant."""
    with site.database.reading() as connection:
        known = set(connection.scalars(select(tables.devices.c.device)))
    if unknown := sorted(set(devices) - known):
        raise HTTPException(422, f"the server knows no device {quotes(unknown)}{suggestion(unknown[0], known)}")


def changes_of(site: Site, devices: list[str], **fields: Any) -> list[Change]:
    require_known(site, devices)
    return [Change(device=name, **fields) for name in sorted(set(devices))]


def _is_outdated(connection: Connection, case: Case) -> bool:
    """The monitor takes a version that it has had for a repeat, and so would keep the later one."""
    c = tables.cases.c
    stored = connection.scalars(select(c.data).filter_by(case_id=case.id).order_by(c.seq))
    versions = [Case.model_validate_json(data) for data in stored]
    return case in versions and case != versions[-1]
