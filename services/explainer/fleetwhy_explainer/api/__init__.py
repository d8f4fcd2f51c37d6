"""The explainer over HTTP: pages, the REST interface, health and Prometheus metrics."""

from importlib.metadata import version

from fastapi import FastAPI

from fleetwhy_explainer.api import (
    causes,
    devices,
    events,
    facts,
    health,
    incidents,
    jobs,
    labels,
    models,
    objectives,
    pages,
    pages_models,
    rest,
    rollouts,
    sign_in,
)
from fleetwhy_explainer.api.conventions import apply_conventions
from fleetwhy_explainer.api.site import Site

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
    for_programs = (devices, incidents, rollouts, facts, labels, events, rest, causes, models, jobs, objectives, health)
    for part in (*for_programs, sign_in, pages, pages_models):
        app.include_router(part.router)
    return app
