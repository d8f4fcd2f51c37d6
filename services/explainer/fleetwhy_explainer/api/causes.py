"""A person's word on what caused an incident."""

import json
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException
from pydantic import BaseModel, ConfigDict, StringConstraints

from fleetwhy_explainer.api.access import approver
from fleetwhy_explainer.api.site import Here
from fleetwhy_runtime.incoming import check
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.diagnosis import UNKNOWN
from fleetwhy_schemas.fleet import Case, Verdict
from fleetwhy_schemas.report import ExplainedIncident

router = APIRouter(prefix="/api/v1")
_MOST_DEVICES = 50
"""The case is tied to its incident by id, so it need not list a fleet that no event could hold."""
_Cause = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=wire.MAX_NAME_LENGTH, pattern=r"^\P{Cc}*$")
]


class Naming(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)  # a misspelt key must not confirm

    cause: _Cause | None = None
    """By default the leading causal factor is confirmed."""


@router.post("/incidents/{id}/cause")
def name_cause(
    id: str, site: Here, holder: Annotated[Holder, Depends(approver)], naming: Annotated[Naming | None, Body()] = None
) -> Case:
    """Confirm, correct or name the cause. It becomes a case, and replaces what was said of this incident before."""
    with site.database.reading() as connection:
        incident = next((each for each in site.reports.incidents(connection).incidents if each.id == id), None)
        time = fleet_time(connection)
    if incident is None or time is None:
        raise HTTPException(404, "there is no such incident")
    case = Case(
        id=f"verdict-{id}",
        start=max(incident.occurrences, default=incident.started_at),
        end=utc(time.judged_until),
        devices=incident.devices[:_MOST_DEVICES],
        cause=(naming and naming.cause) or _leading(incident),
        verdict=Verdict(incident=id, by=holder.name, time=utc(site.clock())),
    )
    if refused := site.accept([check(json.loads(wire.encode(case, "fleetwhy")))]):
        raise HTTPException(503, refused[0])
    return case


def _leading(incident: ExplainedIncident) -> str:
    """A change is named by its kind or its component, since the next one will have other versions."""
    best = incident.causal_factors[0]
    if best.cause == UNKNOWN:
        raise HTTPException(409, "the leading causal factor is unknown, so there is nothing to confirm; name a cause")
    if best.source == "change" and best.change is not None:
        return best.kind or f"change of {incident.changes[best.change].component}"
    return best.cause
