"""What programs read, and approvals."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException
from pydantic import Field

from fleetwhy_explainer.api.access import approver, reader
from fleetwhy_explainer.api.site import Here
from fleetwhy_explainer.live.approvals import Approval, record
from fleetwhy_explainer.live.devices import DeviceStatus, device_statuses
from fleetwhy_runtime.store.status import Status, status
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import Event, utc
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.typed_names import listing

router = APIRouter(prefix="/api/v1")
_READ = [Depends(reader)]


class Decision(Event):
    action: str | None = None
    """One of the incident's actions; by default the best."""
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")] = ""


@router.get("/report", dependencies=_READ)
def get_report(site: Here) -> Report:
    """Every incident, explained: the same as `fleetwhy analyze --json` writes."""
    with site.database.reading() as connection:
        return site.reports.report(connection)


@router.get("/devices", dependencies=_READ)
def get_devices(site: Here) -> dict[str, DeviceStatus]:
    """Each device's status, by its id."""
    with site.database.reading() as connection:
        return device_statuses(connection, site.reports.incidents(connection), site.clock())


@router.get("/status", dependencies=_READ)
def get_status(site: Here) -> Status:
    """How far the server has got."""
    with site.database.reading() as connection:
        return status(connection)


@router.post("/incidents/{id}/approve")
def approve(
    id: str,
    site: Here,
    holder: Annotated[Holder, Depends(approver)],
    decision: Annotated[Decision | None, Body()] = None,
) -> Approval:
    """Record that an action is approved. Approving it again changes nothing."""
    decision = decision or Decision()
    with site.database.reading() as connection:
        incident = next((each for each in site.reports.incidents(connection).incidents if each.id == id), None)
    if incident is None:
        raise HTTPException(404, "there is no such incident")
    if incident.ended_at:
        raise HTTPException(409, "the incident is over")
    if not (actions := [each.action for each in (*incident.actions, *incident.immediate_actions)]):
        raise HTTPException(409, "the incident has no action to approve")
    if (action := decision.action or actions[0]) not in actions:
        raise HTTPException(409, f"the incident's actions are {listing(actions)}")
    approval = Approval(
        incident=id, action=action, approver=holder.name, time=utc(site.clock()), reason=decision.reason
    )
    with site.database.writing() as connection:
        return record(connection, approval)
