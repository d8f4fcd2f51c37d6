"""Starting the generator's jobs, watching and pruning them, and choosing a model."""

import re
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import Connection

from fleetwhy_explainer.web.access import Contributor, contributor, reader
from fleetwhy_explainer.web.api.inputs import Posted
from fleetwhy_explainer.web.api.models import BYTES, FILE_BODY, ONE_LINE, onnx_file, store
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.ranks import rerank
from fleetwhy_runtime.store import jobs
from fleetwhy_runtime.store.recent import recent_inferences
from fleetwhy_schemas import ranking
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.job import MAX_DATA_BYTES, UNFINISHED, Job
from fleetwhy_schemas.model import StoredModel

router = APIRouter(prefix="/api/v1/jobs", tags=["models"])
_READ = [Depends(reader)]
_LONGEST_BUDGET = 86400


class Pruning(Posted):
    combinations: Annotated[tuple[Annotated[str, Field(pattern=r"^[\w-]{1,40}$")], ...], Field(max_length=1000)]


class ModelChoice(Posted):
    combination: str | None = None
    """By default the first."""


@router.post("", openapi_extra=FILE_BODY, max_body_size=MAX_DATA_BYTES)
async def start_job(
    request: Request,
    site: Here,
    holder: Contributor,
    target: Annotated[str, ONE_LINE],
    time: Annotated[str | None, ONE_LINE] = None,
    ignore: Annotated[list[str], Query(max_length=1000)] = [],  # noqa: B006 (FastAPI copies it)
    budget: Annotated[float, Query(gt=0, le=_LONGEST_BUDGET, description="In seconds.")] = 60,
    name: Annotated[str, ONE_LINE] = "data",
) -> Job:
    """Train on the CSV or Parquet file that is the body. The fleet's recent windows are the data to come."""
    data = await request.body()
    file = re.sub(r"(?i)\.(csv|parquet)$", "", re.sub(r"[^\w.-]+", "-", name))[:50]
    file += ".parquet" if data.startswith(b"PAR1") else ".csv"

    def submit() -> Job:
        to_come = site.read(recent_inferences) or None
        asked = ranking.Request(target=target, time=time, ignore=tuple(ignore), budget=budget, to_come=to_come)
        with site.database.writing() as connection:
            return jobs.submit(connection, data, file, asked, holder.name if holder else "", site.clock())

    try:
        return await run_in_threadpool(submit)
    except InputError as error:
        raise HTTPException(429, str(error), {"Retry-After": "60"}) from None


@router.get("", dependencies=_READ)
def list_jobs(site: Here) -> list[Job]:
    """The latest 200, without their rankings."""
    return site.read(jobs.latest)


@router.get("/{id}", dependencies=_READ)
def get_job(id: str, site: Here) -> Job:
    """With its progress and ranks, by the objectives as they are now."""
    job = site.read(_found, id)
    return job.model_copy(update={"ranking": job.ranking and rerank(job.ranking, site.project)})


@router.delete("/{id}", dependencies=[Depends(contributor)], status_code=204)
def delete_job(id: str, site: Here) -> None:
    """With its report, which has a few rows of the data, and its models. Those that were chosen stay in the store."""
    with site.database.writing() as connection:
        if (job := _found(connection, id)).state in UNFINISHED:
            raise HTTPException(409, f"the job is {job.state}; stop it first")
        jobs.forget(connection, id)


@router.post("/{id}/prune", dependencies=[Depends(contributor)])
def prune_job(id: str, pruning: Pruning, site: Here) -> Job:
    """Give up combinations, so that the budget goes to others."""
    return _wish(site, id, ranking.Wishes(pruned=frozenset(pruning.combinations)))


@router.post("/{id}/stop", dependencies=[Depends(contributor)])
def stop_job(id: str, site: Here) -> Job:
    """End the search, and keep the best so far."""
    return _wish(site, id, ranking.Wishes(stop=True))


@router.post("/{id}/choose")
def choose_model(
    id: str, site: Here, holder: Contributor, choice: Annotated[ModelChoice | None, Body()] = None
) -> StoredModel:
    """Put a combination's model into the store, with its reference. It reaches a device only through an approval."""
    job = get_job(id, site)
    if job.state != "done" or not job.ranking:
        raise HTTPException(409, f"the job is {job.state}, so it has no models")
    offered = [each.id for each in job.ranking.combinations]
    if (chosen := (choice and choice.combination) or next(iter(offered), None)) not in offered:
        raise HTTPException(409, job.ranking.binding or "that is not among the combinations that meet the constraints")
    with site.database.reading() as connection:
        content, reference = _model(connection, id, chosen), jobs.reference_of(connection, id, chosen)
    return store(site, content, f"{job.request.target} {chosen} of job {id}", "generated", holder, reference)


@router.get(
    "/{id}/models/{combination}.onnx", dependencies=_READ, response_class=Response, responses={200: {"content": BYTES}}
)
def get_combination(id: str, combination: str, site: Here) -> Response:
    """A finalist's ONNX file."""
    return onnx_file(site.read(_model, id, combination), combination)


def _wish(site: Site, id: str, wishes: ranking.Wishes) -> Job:
    with site.database.writing() as connection:
        if (state := _found(connection, id).state) not in ("waiting", "running"):
            raise HTTPException(409, f"the job is {state}")
        jobs.wish(connection, id, wishes)
    return get_job(id, site)


def _found(connection: Connection, id: str) -> Job:
    if not id.isprintable() or (job := jobs.find(connection, id)) is None:
        raise HTTPException(404, "there is no such job")
    return job


def _model(connection: Connection, id: str, combination: str) -> bytes:
    if not (id + combination).isprintable() or (content := jobs.model_of(connection, id, combination)) is None:
        raise HTTPException(404, "the job has no such model")
    return content
