"""Keeping other sites' pages away from a server that trusts its own machine."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class Guard:
    """A foreign Host is DNS rebinding, and a foreign Origin a cross-site request."""

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._hosts is not None and re.sub(r":\d+$", "", host).strip("[]") not in self._hosts:
            return JSONResponse({"detail": "this server does not answer under that name; see --allow-host"}, 400)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "requests from another site's pages are refused"}, 403)
        return None
