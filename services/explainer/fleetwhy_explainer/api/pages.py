"""What people read."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse

from fleetwhy_explainer.api.access import reader
from fleetwhy_explainer.api.site import Here, Site
from fleetwhy_explainer.live.approvals import approvals_of
from fleetwhy_explainer.live.devices import device_statuses
from fleetwhy_explainer.live.evidence import outline, plot
from fleetwhy_explainer.overview import Overview
from fleetwhy_runtime.store.fleet import fleet_time

router = APIRouter(dependencies=[Depends(reader)])
_STATIC = {
    "style.css": ("fleetwhy_explainer.pages", "templates/style.css"),
    "plots.js": ("fleetwhy_explainer.pages", "templates/plots.js"),
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@router.get("/", response_class=HTMLResponse)
def show_fleet(request: Request, site: Here) -> HTMLResponse:
    with site.database.reading() as connection:
        report, time = site.reports.report(connection), fleet_time(connection)
        statuses = device_statuses(connection, report, site.clock())
        devices = dict(sorted(statuses.items(), key=lambda each: (not each[1].incident, not each[1].stale)))
        if time and time.judged_until > time.origin:
            overview = Overview(report, site.project, outline(connection, time))
            return _page(site, "served_overview.html", report=report, overview=overview, devices=devices)
    return _page(site, "served_empty.html", report=report, devices=devices, url=str(request.base_url).rstrip("/"))


@router.get("/incidents/{id}", response_class=HTMLResponse)
def show_incident(id: str, site: Here) -> HTMLResponse:
    with site.database.reading() as connection:
        report, time = site.reports.incidents(connection), fleet_time(connection)
        incident = next((each for each in report.incidents if each.id == id), None)
        if incident is None or time is None:
            return _page(site, "served_missing.html", status=404)
        picture, approvals = plot(connection, incident, report, site.project, time), approvals_of(connection, id)
    return _page(site, "served_incident.html", incident=incident, plot=picture, approvals=approvals)


@router.get("/static/{name}", include_in_schema=False)
async def get_static(name: str) -> FileResponse:
    if name not in _STATIC:
        raise HTTPException(404)
    package, path = _STATIC[name]
    return FileResponse(Path(str(files(package) / path)), headers={"Cache-Control": "private, max-age=600"})


def _page(site: Site, template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(site.templates.get_template(template).render(values), status, _HEADERS)
