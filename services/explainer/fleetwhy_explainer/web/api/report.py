"""The whole report, and how far the server has got."""

from collections.abc import Iterator

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from fleetwhy_explainer.web.access import reader
from fleetwhy_explainer.web.conventions import tag_headers, unchanged
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.store.explained import incident_ids, incident_texts, latest_revision
from fleetwhy_runtime.store.status import Status, status
from fleetwhy_schemas.report import Report

router = APIRouter(prefix="/api/v1", tags=["server"], dependencies=[Depends(reader)])
_AT_ONCE = 100


@router.get("/report", response_model=Report)
def get_report(request: Request, site: Here) -> Response:
    """Every incident, explained: the same as `fleetwhy analyze --json` writes."""
    with site.database.reading() as connection:
        revision, ids = latest_revision(connection), incident_ids(connection)
        head = site.reports.head(connection)
    tagged = tag_headers(f"{head.model_dump_json()}{revision}{ids}".encode())
    whole = StreamingResponse(head.json_lines(_stored(site, ids)), headers=tagged, media_type="application/json")
    return unchanged(request.headers, tagged) or whole


def _stored(site: Site, ids: list[str]) -> Iterator[str]:
    """A large fleet's report has dozens of megabytes, which are stored as the JSON that it needs."""
    for first in range(0, len(ids), _AT_ONCE):
        yield ",\n".join(site.read(incident_texts, ids[first : first + _AT_ONCE]))


@router.get("/status")
def get_status(site: Here) -> Status:
    """How far the server has got."""
    return site.read(status)
