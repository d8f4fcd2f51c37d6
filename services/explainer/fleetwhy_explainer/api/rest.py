"""What programs read, and approvals."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from fleetwhy_explainer.api.access import approver, reader
from fleetwhy_explainer.api.conventions import tag_headers, unchanged
from fleetwhy_explainer.api.site import Here, Site
from fleetwhy_explainer.live.approvals import Approval, record
from fleetwhy_runtime.store.explained import incident_ids, incident_texts, latest_revision
from fleetwhy_runtime.store.status import Status, status
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import Event, utc
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.typed_names import listing

router = APIRouter(prefix="/api/v1", tags=["server"])
_AT_ONCE = 100
_READ = [Depends(reader)]


class Decision(Event):
    action: str | None = None
    """One of the incident's actions; by default the best."""
    reason: Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")] = ""


@router.get("/report", dependencies=_READ, response_model=Report)
def get_report(request: Request, site: Here) -> Response:
    """Every incident, explained: the same as `fleetwhy analyze --json` writes."""
    with site.database.reading() as connection:
        revision, ids = latest_revision(connection), incident_ids(connection)
        head = site.reports.head(connection).model_dump_json(exclude={"incidents"})
    tagged = tag_headers(f"{head}{revision}{ids}".encode())
    whole = StreamingResponse(_pieces(site, head, ids), headers=tagged, media_type="application/json")
    return unchanged(request.headers, tagged) or whole


def _pieces(site: Site, head: str, ids: list[str]) -> Iterator[str]:
    """A large fleet's report has dozens of megabytes, which are stored as the JSON that it needs."""
    yield head.removesuffix("}") + ',"incidents":['
    for first in range(0, len(ids), _AT_ONCE):
        yield "," * bool(first) + ",".join(site.read(incident_texts, ids[first : first + _AT_ONCE]))
    yield "]}"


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
