"""The model store."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Connection

from fleetwhy_explainer.web.access import Contributor, anyone, reader
from fleetwhy_explainer.web.api.inputs import PRINTABLE
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.model_file import describe
from fleetwhy_runtime.store import models
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.model import MAX_MODEL_BYTES, MODELS_PATH, Origin, StoredModel
from fleetwhy_schemas.ranking import Reference
from fleetwhy_schemas.wire import MAX_NAME_LENGTH

router = APIRouter(prefix=MODELS_PATH, tags=["models"])
BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
FILE_BODY = {"requestBody": {"required": True, "content": BYTES}}
ONE_LINE = Query(min_length=1, max_length=MAX_NAME_LENGTH, pattern=PRINTABLE)


@router.get("", dependencies=[Depends(reader)], response_model_exclude={"__all__": {"reference"}})
def list_models(site: Here) -> list[StoredModel]:
    """Latest first, without their references."""
    return site.read(models.stored)


@router.post("", openapi_extra=FILE_BODY, max_body_size=MAX_MODEL_BYTES)
async def add_model(request: Request, site: Here, holder: Contributor, name: Annotated[str, ONE_LINE]) -> StoredModel:
    """Store the ONNX file that is the body. Adding it again changes nothing."""
    return await run_in_threadpool(store, site, await request.body(), name, "added", holder)


@router.get("/{hash}", dependencies=[Depends(anyone)], response_class=Response, responses={200: {"content": BYTES}})
def get_model(hash: str, site: Here) -> Response:
    """The ONNX file, by its hash or the first 12 digits of that."""
    with site.database.reading() as connection:
        content = models.content(connection, model := _found(connection, hash))
    return onnx_file(content, model.hash[:12])


@router.get("/{hash}/description", dependencies=[Depends(reader)])
def describe_model(hash: str, site: Here) -> StoredModel:
    """Its inputs, outputs and reference."""
    return site.read(_found, hash)


def store(
    site: Site, content: bytes, name: str, origin: Origin, holder: Holder | None, reference: Reference | None = None
) -> StoredModel:
    model = describe(content, name, origin, holder.name if holder else "", utc(site.clock()), reference)
    with site.database.writing() as connection:
        return models.add(connection, model, content)


def onnx_file(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.onnx"', "X-Content-Type-Options": "nosniff"}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _found(connection: Connection, digits: str) -> StoredModel:
    if (model := models.find(connection, digits)) is None:
        raise HTTPException(404, "there is no such model")
    return model
