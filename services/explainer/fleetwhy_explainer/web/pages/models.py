"""The pages on which models are generated, watched, compared and chosen."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from fleetwhy_explainer.web.api.jobs import get_job
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_runtime.store import jobs, models

router = APIRouter(prefix="/models")
_MOST_MODELS = 200


@router.get("")
def show_models(page: Page) -> HTMLResponse:
    with page.site.database.reading() as connection:
        latest, stored = jobs.latest(connection), models.stored(connection, _MOST_MODELS)
    return page("models.html", jobs=latest, models=stored)


@router.get("/{id}")
def show_job(id: str, page: Page) -> HTMLResponse:
    return page("models_job.html", job=get_job(id, page.site))
