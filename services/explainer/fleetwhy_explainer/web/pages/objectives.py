"""The page on which the objectives are edited."""

from typing import get_args

import yaml
from fastapi import APIRouter
from fastapi.responses import HTMLResponse, Response

from fleetwhy_explainer.operator.metrics import known_metrics
from fleetwhy_explainer.web.api.objectives import revised
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_runtime.store import edits
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.project import MetricSettings, Role, spell_duration
from fleetwhy_schemas.typed_names import match

router = APIRouter(prefix="/objectives")


@router.get("")
def show_objectives(page: Page) -> HTMLResponse:
    site = page.site
    with site.database.reading() as connection:
        objectives, edit = revised(connection, site.file), edits.latest(connection)
        columns = known_metrics(connection, site.project)
    listed = {match(name, columns) for name in objectives.metrics}
    unlisted = {name: MetricSettings() for name in columns if name not in listed}
    return page(
        "objectives.html",
        objectives=objectives,
        metrics=objectives.metrics | unlisted,
        blank=MetricSettings(),
        edit=edit,
        domains=get_args(Domain),
        roles=get_args(Role),
    )


@router.get("/project.yaml")
def download_project(page: Page) -> Response:
    """The project file with the edits in it."""
    project = page.site.read(edits.in_force, page.site.file)
    values = project.model_dump(mode="json", exclude_unset=True)
    if project.window:
        values["window"] = spell_duration(int(project.window.total_seconds()))
    text = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return Response(text, media_type="application/yaml", headers={"Content-Disposition": "attachment"})
