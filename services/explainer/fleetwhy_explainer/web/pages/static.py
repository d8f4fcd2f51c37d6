"""Style sheets and scripts. They hold no data, and the sign-in page needs them, so they take no token."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from mimetypes import guess_type

from fastapi import APIRouter, HTTPException, Request, Response

from fleetwhy_explainer.web.conventions import unchanged

router = APIRouter()
_FILES = {
    file.name: file
    for file in (files("fleetwhy_explainer.pages") / "templates").iterdir()
    if file.name.endswith((".css", ".js"))
} | {"plotly.js": files("plotly") / "package_data/plotly.min.js"}


@router.get("/static/{name}")
def get_static(name: str, request: Request) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "there is no such file")
    packed, tag = _packed(name)
    headers = {"Cache-Control": "no-cache", "ETag": tag, "Vary": "Accept-Encoding"}
    if answer := unchanged(request.headers, headers):
        return answer
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, 200, headers | {"Content-Encoding": "gzip"}, guess_type(name)[0])
    return Response(_FILES[name].read_bytes(), 200, headers, guess_type(name)[0])


@cache
def _packed(name: str) -> tuple[bytes, str]:
    content = _FILES[name].read_bytes()
    return gzip.compress(content, 5), f'W/"{hashlib.sha256(content).hexdigest()[:16]}"'
