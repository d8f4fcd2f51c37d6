"""Every error as RFC 9457 has it; or, for a person with a browser, as a page."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from pydantic import ConfigDict
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import Scope

from fleetwhy_explainer.web.pages.frame import Frame
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quote

MEDIA_TYPE = "application/problem+json"
_MOST_FAULTS = 5
_EXAMPLE: dict[str, Any] = {
    "type": "about:blank",
    "title": "Not Found",
    "status": 404,
    "detail": "there is no such incident",
}


class Problem(Event):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    type: str
    title: str
    status: int
    """Repeats the HTTP status, which some clients do not pass on."""
    detail: str
    """What is wrong, as a sentence."""


RESPONSES: dict[int | str, dict[str, Any]] = {
    "default": {"description": "Any error", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def too_large(scope: Scope) -> str:
    return f"the body is beyond the limit of {scope[MAX_BODY_SIZE_SCOPE_KEY]:,} bytes"


async def answer(request: Request, error: Exception) -> Response:
    status, detail, headers = _describe(error, request.scope)
    detail = detail.encode(errors="backslashreplace").decode()  # it may quote half of a surrogate pair
    path = request.scope["path"]
    if request.method != "GET" or path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
        return problem(status, detail, headers)
    if status == 401:
        target = request.scope["raw_path"] + (b"?" + query if (query := request.scope["query_string"]) else b"")
        return RedirectResponse(f"/sign-in?{urlencode({'next': target})}", 303)
    frame = Frame(request, request.app.state.site, getattr(request.state, "holder", None))
    return frame("problem.html", status, title=HTTPStatus(status).phrase, detail=detail)


_BUSY = (exc.OperationalError, exc.TimeoutError)
ERRORS = (HTTPException, RequestValidationError, InputError, *_BUSY, Exception)
"""Those to which `answer` is the answer. The server logs the last kind."""


def _describe(error: Exception, scope: Scope) -> tuple[int, str, Mapping[str, str] | None]:
    match error:
        case HTTPException(status_code=413, detail="Content Too Large"):  # the limiter's, for a body without a length
            return 413, too_large(scope), None
        case HTTPException():
            return error.status_code, str(error.detail), error.headers
        case RequestValidationError():
            return 422, "; ".join(map(_fault, error.errors()[:_MOST_FAULTS])), None
        case InputError():
            return 422, str(error), None
    if isinstance(error, _BUSY):
        return 503, "the database cannot be used just now", {"Retry-After": "10"}
    return 500, "the server has failed; its log says why", None


def _fault(fault: Mapping[str, Any]) -> str:
    """The input is left out: it may be large, or a secret."""
    if fault["type"] == "json_invalid":
        return f"the body is not JSON: {fault['ctx']['error']}"
    if isinstance(fault.get("input"), bytes):
        return "the body must be JSON, sent with `Content-Type: application/json`"
    place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    return f"{quote(place)}: {fault['msg'].removeprefix('Value error, ')[:300]}"
