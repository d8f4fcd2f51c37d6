"""What holds for every route: who is kept out, how large a body may be, errors, and ETags."""

import hashlib

from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleetwhy_explainer.web import problems
from fleetwhy_explainer.web.guard import Guard
from fleetwhy_explainer.web.site import Site
from fleetwhy_schemas.wire import MAX_BATCH_BYTES

_REVALIDATE = "private, no-cache"


def apply_conventions(app: FastAPI, site: Site) -> None:
    """Before any router is included. A route that takes a larger body says so with `max_body_size`."""
    app.router.responses |= problems.RESPONSES
    for kind in problems.ERRORS:
        app.add_exception_handler(kind, problems.answer)
    # Each encloses those before it. FastAPI's own limit would enclose them all, and answer in plain text.
    app.add_middleware(_Tagging)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BATCH_BYTES)
    app.add_middleware(_NamingTheLimit)
    app.add_middleware(Guard, hosts=site.hosts)


def tag_headers(content: bytes) -> dict[str, str]:
    """For an answer that stays the same while `content` does."""
    return {"ETag": f'"{hashlib.sha256(content).hexdigest()[:24]}"', "Cache-Control": _REVALIDATE}


def unchanged(request: Headers, tagged: dict[str, str]) -> Response | None:
    """304, if the client has this answer. A proxy that compresses it makes the tag a weak one."""
    known = {each.strip().removeprefix("W/") for each in ",".join(request.getlist("if-none-match")).split(",")}
    return Response(status_code=304, headers=tagged) if known & {tagged["ETag"].removeprefix("W/"), "*"} else None


class _Tagging:
    """Gives an ETag to each JSON answer that is sent in one piece."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def tag(message: Message) -> None:
            if message["type"] == "http.response.start" and _can_be_tagged(message):
                return held.append(message)
            if held:
                start, tagged = held.pop(), tag_headers(message.get("body", b""))
                if answer := unchanged(Headers(scope=scope), tagged):
                    return await answer(scope, receive, send)
                MutableHeaders(scope=start).update(tagged)
                await send(start)
            return await send(message)

        is_read = scope["type"] == "http" and scope["method"] == "GET" and scope["path"].startswith("/api/")
        await self._app(scope, receive, tag if is_read else send)


def _can_be_tagged(start: Message) -> bool:
    headers = Headers(raw=start["headers"])
    is_whole_json = headers.get("content-type") == "application/json" and "content-length" in headers
    return start["status"] == 200 and is_whole_json and "etag" not in headers


class _NamingTheLimit:
    """Turns the limiter's own answer into a problem."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def replace(message: Message) -> None:
            nonlocal is_replaced
            if message.get("status") == 413 and Headers(raw=message["headers"])["content-type"] != problems.MEDIA_TYPE:
                is_replaced = True
                await problems.problem(413, problems.too_large(scope))(scope, receive, send)
            elif not is_replaced:
                await send(message)

        await self._app(scope, receive, replace)
