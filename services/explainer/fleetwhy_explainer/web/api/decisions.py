"""A person's word on an incident: that they have seen it, what caused it, or that nothing was wrong."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Body, HTTPException
from pydantic import Field

from fleetwhy_explainer.live.explanations import decide
from fleetwhy_explainer.web.access import Approver
from fleetwhy_explainer.web.api.incidents import existing
from fleetwhy_explainer.web.api.inputs import Name, Note, Posted
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_explainer.words import sentence
from fleetwhy_runtime.store.cases import add_own_case
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.explained import hold_explained
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.decision import Decision
from fleetwhy_schemas.diagnosis import UNKNOWN, factor_named
from fleetwhy_schemas.fleet import VERDICT_CASE, Case, Verdict
from fleetwhy_schemas.report import FALSE_ALARM, ExplainedIncident
from fleetwhy_schemas.typed_names import fold

router = APIRouter(prefix="/api/v1/incidents/{id}", tags=["incidents"])
_Kind = Literal["acknowledged", "false_alarm", "reinstated"]
_MOST_DEVICES = 50
"""The case is tied to its incident by id, so it need not list a fleet that no event could hold."""


class Naming(Posted):
    cause: Annotated[Name | None, Field(examples=["dirty lens"])] = None
    """By default the leading causal factor is confirmed."""


class Noting(Posted):
    note: Annotated[Note, Field(examples=["a test batch ran on the line"])] = ""


@router.post("/acknowledge")
def acknowledge(id: str, site: Here, holder: Approver, noting: Annotated[Noting | None, Body()] = None) -> Decision:
    """Say that you are looking into it. The first acknowledgement stands, and is returned."""
    decision = _decision(site, id, holder, "acknowledged", "Acknowledged", noting.note if noting else "")
    return _record(site, decision, lambda incident: incident.acknowledged_by is None) or decision


@router.post("/false-alarm")
def dismiss(id: str, site: Here, holder: Approver, noting: Annotated[Noting | None, Body()] = None) -> Decision:
    """Say that nothing was wrong. It leaves its devices' status, and teaches no cause. Naming a cause undoes this."""
    # A case without a cause overrules the incident's tickets, and what was named before.
    _give_verdict(site, site.read(existing, id), holder, "")
    decision = _decision(site, id, holder, "false_alarm", "Marked as a false alarm", noting.note if noting else "")
    return _record(site, decision, lambda incident: not incident.false_alarm) or decision


@router.post("/cause")
def name_cause(id: str, site: Here, holder: Approver, naming: Annotated[Naming | None, Body()] = None) -> Case:
    """Confirm, correct or name the cause. It becomes a case, and replaces what was said of this incident before."""
    incident = site.read(existing, id)
    cause = (naming and naming.cause) or _leading(incident)
    if naming and naming.cause and not any(map(str.isalnum, cause)):
        raise HTTPException(422, f"a cause has a letter or a digit in it; to take one back, name “{UNKNOWN}”")
    if fold(cause) == fold(FALSE_ALARM):
        raise HTTPException(409, "a false alarm is no cause; mark the incident as one")
    if (listed := factor_named(cause, incident.causal_factors, incident)) and listed.source == "change":
        cause = listed.as_cause(incident)
    case = _give_verdict(site, incident, holder, cause)
    decision = _decision(site, id, holder, "reinstated", "No false alarm after all", cause)
    _record(site, decision, lambda incident: incident.false_alarm)
    return case


def _decision(site: Site, id: str, holder: Holder, kind: _Kind, what: str, why: str) -> Decision:
    text = sentence(f"{what}: {why}" if why else what)
    return Decision(incident=id, time=utc(site.clock()), kind=kind, by=holder.name, text=text)


def _record(site: Site, decision: Decision, is_news: Callable[[ExplainedIncident], bool]) -> Decision | None:
    """Returns the latest decision of its kind."""
    with site.database.writing() as connection:
        hold_explained(connection)
        if is_news(incident := existing(connection, decision.incident)):
            decide(connection, incident, decision)
        return next((each for each in decisions_of(connection, incident.id)[::-1] if each.kind == decision.kind), None)


def _give_verdict(site: Site, incident: ExplainedIncident, holder: Holder, cause: str) -> Case:
    time = site.read(fleet_time)
    case = Case(
        id=VERDICT_CASE + incident.id,
        start=max(incident.occurrences, default=incident.started_at),
        end=utc(time.judged_until) if time else incident.as_of,
        devices=incident.devices[:_MOST_DEVICES],
        cause=cause,
        verdict=Verdict(incident=incident.id, by=holder.name, time=utc(site.clock())),
    )
    with site.database.writing() as connection:
        add_own_case(connection, case)
    return case


def _leading(incident: ExplainedIncident) -> str:
    best = incident.causal_factors[0]
    if best.cause == UNKNOWN:
        raise HTTPException(409, "the leading causal factor is unknown, so there is nothing to confirm; name a cause")
    return best.as_cause(incident)
