"""Incidents by device and time, so that an MES can find the parts at risk."""

from typing import Annotated, Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import ConfigDict, Field
from sqlalchemy import Connection

from fleetwhy_explainer.live.at_risk import Span, at_risk
from fleetwhy_explainer.web.access import reader
from fleetwhy_explainer.web.api.inputs import Clock, Id, Posted, instant
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.explained import Selection, explained_incident, summaries
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_schemas.base import Event, utc
from fleetwhy_schemas.decision import Decision
from fleetwhy_schemas.report import ExplainedIncident, IncidentSummary

router = APIRouter(prefix="/api/v1", tags=["incidents"], dependencies=[Depends(reader)])
_EXAMPLE: dict[str, Any] = {
    "id": "5b1f0c2e9a47",
    "title": "f1 fell on ipc-004",
    "shape": "step",
    "as_of": "2026-10-20T11:00:00Z",
    "opened_at": "2026-10-20T07:45:00Z",
    "started_at": "2026-10-20T07:00:00Z",
    "ended_at": "2026-10-20T10:00:00Z",
    "active_hours": 3,
    "device_hours": 3,
    "devices": ["ipc-004"],
    "joined_at": {"ipc-004": "2026-10-20T07:45:00Z"},
    "shared": {},
    "fleet_size": 48,
    "metrics": ["f1", "sharpness"],
    "occurrences": [],
    "beyond_objective": True,
    "cause": "dirty lens",
    "confidence": 0.86,
    "action": "clean the lens",
    "no_action": {"cost_per_hour": 600, "cost_so_far": 1800},
    "extent": 21,
    "acknowledged_by": "ada",
    "false_alarm": False,
    "at_risk": [{"start": "2026-10-20T07:00:00Z", "end": "2026-10-20T10:00:00Z"}],
}


class Wanted(Posted):
    device: Annotated[list[Id], Field(max_length=1000)] = []
    """Those with any of these devices. Repeat it for each."""
    start: Clock | None = None
    end: Clock | None = None
    open: bool | None = None
    false_alarm: bool = False
    """Lists false alarms instead of the others."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[^\x00]{1,200}$")] | None = None
    """Comes with `next`."""


class ListedIncident(IncidentSummary):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    at_risk: list[Span]
    """When its devices made parts under it: for a pattern, each of its slots in the time that was asked for."""


class IncidentList(Event):
    incidents: list[ListedIncident]
    """The latest page first."""
    next: str | None
    """The path and query that give the following ones; null after the last."""


class DecidedIncident(ExplainedIncident):
    decisions: list[Decision]
    """Oldest first."""


@router.get("/incidents")
def list_incidents(request: Request, site: Here, wanted: Annotated[Wanted, Query()]) -> IncidentList:
    """Those that lasted into the time from `start` to `end`. New incidents shift no page."""
    start, end = (time and instant(time, site.project) for time in (wanted.start, wanted.end))
    if start and end and end <= start:
        raise HTTPException(422, "`end` must come after `start`")
    opened_at, _, key = (wanted.cursor or "").partition(".")
    which = Selection(
        devices=wanted.device or None,
        start=start.timestamp() if start else None,
        end=end.timestamp() if end else None,
        is_open=wanted.open,
        false_alarm=wanted.false_alarm,
        older_than=(int(opened_at), key) if key else None,
    )
    with site.database.reading() as connection:
        found, time = summaries(connection, which, "newest", wanted.limit + 1), fleet_time(connection)
    now, zone = utc(time.judged_until + time.seconds if time else 0), ZoneInfo(site.project.timezone)
    page = [
        ListedIncident(**dict(each), at_risk=at_risk(each, zone, start, min(end or now, now)))
        for each in found[: wanted.limit]
    ]
    return IncidentList(
        incidents=[each for each in page if each.at_risk or each.false_alarm or not (start or end)],
        next=_after(request, page[-1]) if len(found) > wanted.limit else None,
    )


@router.get("/incidents/{id}")
def get_incident(id: str, site: Here) -> DecidedIncident:
    """As in the report, with what people have decided."""
    with site.database.reading() as connection:
        return DecidedIncident(**dict(existing(connection, id)), decisions=decisions_of(connection, id))


def existing(connection: Connection, id: str) -> ExplainedIncident:
    if (incident := explained_incident(connection, id)) is None:
        raise HTTPException(404, "there is no such incident")
    return incident


def _after(request: Request, last: IncidentSummary) -> str:
    query = [(name, value) for name, value in request.query_params.multi_items() if name != "cursor"]
    cursor = f"{int(last.opened_at.timestamp())}.{last.id}"
    return f"{request.scope['path']}?{urlencode([*query, ('cursor', cursor)])}"
