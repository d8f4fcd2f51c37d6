"""Reading and editing the objectives (task, environment, constraints, metrics) of a running server."""

from typing import Annotated, get_args

import yaml
from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from fleetwhy_explainer.operator.metrics import known_metrics
from fleetwhy_explainer.web.access import approver, reader
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.store import edits
from fleetwhy_runtime.store.database import take_turn
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.objectives import Objectives
from fleetwhy_schemas.project import MetricSettings, Project, Role, spell_duration
from fleetwhy_schemas.typed_names import match

router = APIRouter()


class Revised(Objectives):
    revision: Annotated[int, Field(ge=0)]
    """Send back the one that you read, so that an edit made in between is not lost."""


async def _file(request: Request) -> Project:
    project: Project = request.app.state.project_file
    return project


_File = Annotated[Project, Depends(_file)]


@router.get("/api/v1/objectives", dependencies=[Depends(reader)], response_model_exclude_defaults=True)
def get_objectives(site: Here, file: _File) -> Revised:
    """The objectives in force: the project file's, with the edits made since."""
    with site.database.reading() as connection:
        return _revised(connection, file)


@router.put("/api/v1/objectives", response_model_exclude_defaults=True, max_body_size=256 << 10)
def put_objectives(wanted: Revised, site: Here, file: _File, holder: Annotated[Holder, Depends(approver)]) -> Revised:
    """Replace them. Every service follows within seconds, and the monitor learns again from the stored windows."""
    with site.database.writing() as connection:
        take_turn(connection, "objectives")
        if dict(wanted) == dict(before := _revised(connection, file)):
            return before
        if wanted.revision != before.revision:
            raise HTTPException(409, "somebody has edited the objectives meanwhile; read them again")
        try:
            edits.save(connection, file, wanted, holder.name, utc(site.clock()))
        except ValidationError as error:
            raise HTTPException(409, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return _revised(connection, file)


@router.get("/objectives/project.yaml", dependencies=[Depends(reader)], include_in_schema=False)
def download_project(site: Here, file: _File) -> Response:
    """The project file with the edits in it."""
    with site.database.reading() as connection:
        project = edits.in_force(connection, file)
    values = project.model_dump(mode="json", exclude_unset=True)
    if project.window:
        values["window"] = spell_duration(int(project.window.total_seconds()))
    text = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, default_flow_style=None)
    return Response(text, media_type="application/yaml", headers={"Content-Disposition": "attachment"})


@router.get("/objectives", include_in_schema=False)
def show_objectives(page: Page, file: _File) -> HTMLResponse:
    with page.site.database.reading() as connection:
        project, columns = edits.in_force(connection, file), known_metrics(connection, page.site.project)
        objectives, edit = _revised(connection, file), edits.latest(connection)
    listed = {match(name, columns) for name in project.metrics}
    unlisted = {name: MetricSettings() for name in columns if name not in listed}
    return page(
        "objectives.html",
        objectives=objectives,
        metrics=project.metrics | unlisted,
        blank=MetricSettings(),
        edit=edit,
        domains=get_args(Domain),
        roles=get_args(Role),
    )


def _revised(connection: Connection, file: Project) -> Revised:
    project = edits.in_force(connection, file)
    values = {name: getattr(project, name) for name in Objectives.model_fields}
    return Revised.model_construct(revision=edits.revision(connection), **values)
