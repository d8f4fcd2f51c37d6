"""What people read."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from fleetwhy_explainer.api import pages_static
from fleetwhy_explainer.api.pages_frame import Page
from fleetwhy_explainer.api.site import Here
from fleetwhy_explainer.live.approvals import approvals_of
from fleetwhy_explainer.live.devices import device_statuses
from fleetwhy_explainer.live.evidence import outline, plot
from fleetwhy_explainer.overview import Overview
from fleetwhy_runtime.store.fleet import fleet_time

router = APIRouter(include_in_schema=False)
router.include_router(pages_static.router)


@router.get("/", response_class=HTMLResponse)
def show_fleet(request: Request, site: Here, page: Page) -> HTMLResponse:
    with site.database.reading() as connection:
        report, time = site.reports.report(connection), fleet_time(connection)
        statuses = device_statuses(connection, report, site.clock())
        devices = dict(sorted(statuses.items(), key=lambda each: (not each[1].incident, not each[1].stale)))
        if time and time.judged_until > time.origin:
            overview = Overview(report, site.project, outline(connection, time))
            return page("served_overview.html", report=report, overview=overview, devices=devices)
    return page("served_empty.html", report=report, devices=devices, url=str(request.base_url).rstrip("/"))


@router.get("/incidents/{id}", response_class=HTMLResponse)
def show_incident(id: str, site: Here, page: Page) -> HTMLResponse:
    with site.database.reading() as connection:
        report, time = site.reports.incidents(connection), fleet_time(connection)
        incident = next((each for each in report.incidents if each.id == id), None)
        if incident is None or time is None:
            return page("served_missing.html", status=404)
        picture, approvals = plot(connection, incident, report, site.project, time), approvals_of(connection, id)
    return page("served_incident.html", incident=incident, plot=picture, approvals=approvals)
