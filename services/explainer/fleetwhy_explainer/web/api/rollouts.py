"""Deciding on actions, following their rollouts, and giving devices their commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Response
from sqlalchemy import Connection

from fleetwhy_explainer.live import approvals
from fleetwhy_explainer.web.access import Approver, reader, sender
from fleetwhy_explainer.web.api.incidents import existing
from fleetwhy_explainer.web.api.inputs import Id
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store import rollouts as store
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import Signed
from fleetwhy_schemas.rollout import Approval, Choice, Onward, Remark, Rollout, Work
from fleetwhy_schemas.typed_names import quote

router = APIRouter(prefix="/api/v1", tags=["rollouts"])
_Choice = Annotated[Choice | None, Body()]
_Covers = Annotated[int | None, Query(ge=1, description="How many devices it had. Those added since are not marked.")]


@router.post("/incidents/{id}/approve")
def approve(id: str, site: Here, holder: Approver, choice: _Choice = None) -> Approval:
    """Approve an action, which starts its rollout. Approving it again changes nothing."""
    with _deciding(site) as (connection, now):
        return approvals.approve(connection, existing(connection, id), choice or Choice(), holder.name, now)


@router.post("/incidents/{id}/reject")
def reject(id: str, site: Here, holder: Approver, choice: _Choice = None) -> Rollout:
    """Reject an action. An approval from someone who has not seen that then does nothing."""
    with _deciding(site) as (connection, now):
        return approvals.reject(connection, existing(connection, id), choice or Choice(), holder.name, now)


@router.get("/incidents/{id}/rollouts", dependencies=[Depends(reader)])
def list_rollouts(id: str, site: Here) -> list[Rollout]:
    """One for each approval or rejection, oldest first."""
    with site.database.reading() as connection:
        return store.rollouts_of(connection, existing(connection, id).id)


@router.get("/rollouts/{id}", dependencies=[Depends(reader)])
def get_rollout(id: str, site: Here) -> Rollout:
    """One rollout, as the list of its incident has it."""
    with site.database.reading() as connection:
        return _existing(connection, id)


@router.post("/rollouts/{id}/done")
def mark_done(
    id: str, site: Here, holder: Approver, work: Annotated[Work | None, Body()] = None, covers: _Covers = None
) -> Rollout:
    """Say that the work was done by hand. The monitor then verifies it."""
    return _change(site, id, lambda each, now: approvals.mark_done(each, work or Work(), holder.name, now, covers))


@router.post("/rollouts/{id}/proceed")
def proceed(id: str, site: Here, holder: Approver, onward: Annotated[Onward | None, Body()] = None) -> Rollout:
    """Send it to the other devices although the trial is unclear, or resume it after a restore."""
    return _change(site, id, lambda rollout, now: approvals.proceed(rollout, onward or Onward(), holder.name, now))


@router.post("/rollouts/{id}/cancel")
def cancel(id: str, site: Here, holder: Approver, remark: Annotated[Remark | None, Body()] = None) -> Rollout:
    """Stop it, and undo it on the devices that were told to carry it out."""
    reason = remark.reason if remark else ""
    return _change(site, id, lambda rollout, now: approvals.cancel(rollout, reason, holder.name, now))


@router.get("/commands", response_model=Signed, responses={204: {"description": "There is none."}})
def get_command(device: Id, site: Here, holder: Annotated[Holder | None, Depends(sender)]) -> Signed | Response:
    """A device's latest command, while it lasts. Agents that have opted in ask for it."""
    if holder and holder.device and holder.device != device:
        raise HTTPException(403, f"this token speaks only for {quote(holder.device)}")
    with site.database.reading() as connection:
        return store.command_for(connection, device, site.clock()) or Response(status_code=204)


@contextmanager
def _deciding(site: Site) -> Iterator[tuple[Connection, datetime]]:
    try:
        with site.database.writing() as connection:
            store.hold_rollouts(connection)
            yield connection, utc(site.clock())
    except approvals.Conflict as error:
        raise HTTPException(409, str(error)) from None


def _existing(connection: Connection, id: str) -> Rollout:
    if (rollout := store.find_rollout(connection, id)) is None:
        raise HTTPException(404, "there is no such rollout")
    return rollout


def _change(site: Site, id: str, change: Callable[[Rollout, datetime], Rollout]) -> Rollout:
    with _deciding(site) as (connection, now):
        before = _existing(connection, id)
        if (rollout := change(before, now)) != before:
            store.save(connection, rollout, before)
        return rollout
