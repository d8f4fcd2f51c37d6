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
    stops,
)
from fleetwhy_explainer.web.conventions import apply_conventions
from fleetwhy_explainer.web.pages import incident, operator, overview, sign_in, static
from fleetwhy_explainer.web.pages import models as model_pages
from fleetwhy_explainer.web.pages import objectives as objective_pages
from fleetwhy_explainer.web.site import Site

__all__ = ["Site", "create_app"]
_FOR_PROGRAMS = (
    devices,
    incidents,
    decisions,
    rollouts,
    facts,
    stops,
    labels,
    events,
    report,
    models,
    jobs,
    objectives,
    health,
)
_PAGES = (overview, incident, operator, model_pages, objective_pages, static)


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="fleetwhy",
        version=version("fleetwhy"),
        docs_url=None,  # both pages would load their scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    apply_conventions(app, site)
    for part in _FOR_PROGRAMS:
        app.include_router(part.router)
    for part in _PAGES:
        app.include_router(part.router, include_in_schema=False)
    app.include_router(sign_in.router)
    return app
