"""The explainer over HTTP: pages, the REST interface, health and Prometheus metrics."""

from importlib.metadata import version

from fastapi import FastAPI

from fleetwhy_explainer.api import causes, events, health, models, objectives, pages, rest
from fleetwhy_explainer.api.guard import Guard
from fleetwhy_explainer.api.site import Site
from fleetwhy_schemas.wire import MAX_BATCH_BYTES

__all__ = ["Site", "create_app"]


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="fleetwhy",
        version=version("fleetwhy"),
        docs_url=None,  # both pages would load their scripts from elsewhere
        redoc_url=None,
        max_body_size=MAX_BATCH_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site, app.state.project_file = site, site.project  # the site's follows the edits
    app.add_middleware(Guard, hosts=site.hosts)
    for part in (events, rest, causes, models, objectives, health, pages):
        app.include_router(part.router)
    return app
