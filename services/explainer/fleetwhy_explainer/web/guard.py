"""Keeping other sites' pages away from a server that trusts its own machine, or a browser's cookie."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fleetwhy_explainer.web.problems import problem


class Guard:
    """A foreign Host is DNS rebinding, and a foreign Origin a cross-site request."""

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        host, origin, site = headers.get("host", "").lower(), headers.get("origin"), headers.get("sec-fetch-site")
        if self._hosts is not None and re.sub(r":\d+$", "", host).strip("[]") not in self._hosts:
            return problem(400, "this server does not answer under that name; see --allow-host")
        if site == "same-origin":  # the browser's own word, which holds behind a proxy that rewrites Host
            return None
        is_foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        if is_foreign or (site in ("cross-site", "same-site") and method not in ("GET", "HEAD")):
            return problem(403, "requests from another site's pages are refused")
        return None
