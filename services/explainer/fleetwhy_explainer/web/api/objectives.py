"""Reading and editing the objectives (task, environment, constraints, metrics) of a running server."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from fleetwhy_explainer.web.access import Approver, reader
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.store import edits
from fleetwhy_runtime.store.database import take_turn
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.objectives import Objectives
from fleetwhy_schemas.project import Project

router = APIRouter(prefix="/api/v1/objectives", tags=["models"])


class Revised(Objectives):
    revision: Annotated[int, Field(ge=0)]
    """Send back the one that you read, so that an edit made in between is not lost."""


@router.get("", dependencies=[Depends(reader)], response_model_exclude_defaults=True)
def get_objectives(site: Here) -> Revised:
    """The objectives in force: the project file's, with the edits made since."""
    return site.read(revised, site.file)


@router.put("", response_model_exclude_defaults=True, max_body_size=256 << 10)
def put_objectives(wanted: Revised, site: Here, holder: Approver) -> Revised:
    """Replace them. Every service follows within seconds. If detection is affected, the monitor learns again."""
    with site.database.writing() as connection:
        take_turn(connection, "objectives")
        if dict(wanted) == dict(before := revised(connection, site.file)):
            return before
        if wanted.revision != before.revision:
            raise HTTPException(409, "somebody has edited the objectives meanwhile; read them again")
        try:
            edits.save(connection, site.file, wanted, holder.name, utc(site.clock()))
        except ValidationError as error:
            raise HTTPException(409, error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return revised(connection, site.file)


def revised(connection: Connection, file: Project) -> Revised:
    project = edits.in_force(connection, file)
    values = {name: getattr(project, name) for name in Objectives.model_fields}
    return Revised.model_construct(revision=edits.revision(connection), **values)
