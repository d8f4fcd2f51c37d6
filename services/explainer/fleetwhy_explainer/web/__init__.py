"""The explainer over HTTP: pages, the REST interface, health and Prometheus metrics."""

from importlib.metadata import version

from fastapi import FastAPI

from fleetwhy_explainer.web import health
from fleetwhy_explainer.web.api import (
    decisions,
    devices,
    events,
    facts,
    incidents,
    jobs,
    labels,
    models,
    objectives,
    report,
    rollouts,
)
from fleetwhy_explainer.web.conventions import apply_conventions
from fleetwhy_explainer.web.pages import incident, operator, overview, sign_in, static
from fleetwhy_explainer.web.pages import models as model_pages
from fleetwhy_explainer.web.site import Site

__all__ = ["Site", "create_app"]


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="fleetwhy",
        version=version("fleetwhy"),
        docs_url=None,  # both pages would load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site, app.state.project_file = site, site.project  # the site's follows the edits
    apply_conventions(app, site)
    for part in (devices, incidents, rollouts, facts, labels, events, report, decisions, models, jobs, objectives):
        app.include_router(part.router)
    app.include_router(health.router)
    for part in (sign_in, overview, incident, operator, model_pages, static):
        app.include_router(part.router, include_in_schema=part is sign_in)
    return app
