"""The pages on which models are generated, watched, compared and chosen."""

from functools import lru_cache

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from fleetwhy_explainer.choosing import with_choosing
from fleetwhy_explainer.web.api.jobs import get_job
from fleetwhy_explainer.web.pages.frame import Page
from fleetwhy_runtime.store import jobs, models

router = APIRouter(prefix="/models", include_in_schema=False)
_MOST_MODELS = 200
_add_choosing = lru_cache(1)(with_choosing)


@router.get("")
def show_models(page: Page) -> HTMLResponse:
    with page.site.database.reading() as connection:
        latest, stored = jobs.latest(connection), models.stored(connection, _MOST_MODELS)
    return page("models.html", jobs=latest, models=stored, may_add=_may_add(page))


@router.get("/{id}")
def show_job(id: str, page: Page) -> HTMLResponse:
    _add_choosing(page.site.templates)
    return page("models_job.html", job=get_job(id, page.site), may_add=_may_add(page))


def _may_add(page: Page) -> bool:
    return page.holder is None or page.holder.role in ("writer", "approver")
