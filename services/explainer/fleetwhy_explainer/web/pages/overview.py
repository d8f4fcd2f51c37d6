"""The first page: the incidents, and the devices that need attention."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from fleetwhy_explainer.live.devices import statuses
from fleetwhy_explainer.live.evidence import outline
from fleetwhy_explainer.overview import Overview
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_explainer.web.pages.question import PageNumber
from fleetwhy_runtime.store.fleet import fleet_time

router = APIRouter()


@router.get("/")
def show_incidents(page: Page, number: PageNumber = 1) -> HTMLResponse:
    site = page.site
    with site.database.reading() as connection:
        report, time = site.reports.head(connection), fleet_time(connection)
        now = statuses(connection, site.reports.open(connection), site.clock())
        devices = dict(sorted(now.items(), key=lambda each: (not each[1].incident, not each[1].stale)))
        if time and time.judged_until > time.origin:
            overview = Overview(site.reports.summaries(connection), site.project, outline(connection, time))
            return page("served_overview.html", report=report, overview=overview, devices=devices, number=number)
    return page("served_empty.html", report=report, devices=devices, url=str(page.request.base_url).rstrip("/"))
