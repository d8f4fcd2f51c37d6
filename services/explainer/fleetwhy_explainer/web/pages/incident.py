"""The page of one incident."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import BeforeValidator, Field

from fleetwhy_explainer.live.evidence import plot, samples_around
from fleetwhy_explainer.pages.samples import Gallery
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.explained import explained_incident
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.rollouts import rollouts_of
from fleetwhy_schemas.expected_loss import repriced

router = APIRouter()
_Price = Annotated[Annotated[float, Field(ge=0, le=1e12)] | None, BeforeValidator(lambda text: text or None), Query()]


@router.get("/incidents/{id}")
def show_incident(id: str, page: Page, price: _Price = None) -> HTMLResponse:
    """`price` ranks the actions at another price of downtime, for this reader only."""
    site = page.site
    with site.database.reading() as connection:
        incident, time = explained_incident(connection, id), fleet_time(connection)
        if incident is None or time is None:
            return page("served_missing.html", status=404)
        picture = plot(connection, incident, site.reports.summaries(connection), site.project, time)
        gallery = Gallery(*samples_around(connection, incident, site.project, time))
        rollouts, decisions = rollouts_of(connection, id), decisions_of(connection, id)
    tried = None if price is None else repriced(incident.actions, incident.no_action, price)
    values = {"plot": picture, "gallery": gallery, "rollouts": rollouts, "decisions": decisions, "tried": tried}
    return page("served_incident.html", 200, incident=incident, **values)
