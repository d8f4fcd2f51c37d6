"""Signing a browser in with a viewer's or an approver's token, and out again."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from fleetwhy_explainer.web.access import COOKIE, Session, require_own_page
from fleetwhy_explainer.web.pages.frame import Frame
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.tokens import SESSION_SECONDS, end_session, holder_of, holder_of_session, start_session

router = APIRouter(tags=["pages"], default_response_class=HTMLResponse, max_body_size=16 << 10)
_OWN_PAGE = [Depends(require_own_page)]
_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")
"""A browser reads `//host` as another server. It takes a backslash for a slash, and drops tabs and line breaks."""


@router.get("/sign-in")
def show_sign_in(
    request: Request, site: Here, session: Session, target: Annotated[str, Query(alias="next")] = "/"
) -> HTMLResponse:
    holder = site.read(holder_of_session, session, site.clock()) if session else None
    return Frame(request, site, holder)("sign_in.html", target=_own(target), refusal=None)


@router.post("/sign-in", dependencies=_OWN_PAGE, status_code=303)
def sign_in(
    request: Request,
    site: Here,
    session: Session,
    token: Annotated[str, Form()] = "",
    target: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    holder = site.read(holder_of, token := token.strip())
    if holder is None or holder.role not in ("viewer", "approver"):
        unknown = "This token is unknown or revoked, or held since a restore."
        refusal = "This token is for a program, not for a person." if holder else unknown
        return Frame(request, site, None)("sign_in.html", 403, target=_own(target), refusal=refusal)
    with site.database.writing() as connection:
        end_session(connection, session or "")
        secret = start_session(connection, token, site.clock())
    response = RedirectResponse(_own(target), 303)
    # Behind a proxy, only the Origin tells of TLS. Lax lets a notification's link open its page.
    is_secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, secret, SESSION_SECONDS, secure=is_secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out", dependencies=_OWN_PAGE, status_code=303)
def sign_out(site: Here, session: Session) -> Response:
    if session and site.read(holder_of_session, session, site.clock()):
        with site.database.writing() as connection:
            end_session(connection, session)
    response = RedirectResponse("/sign-in" if site.needs_tokens else "/", 303)
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _own(target: str) -> str:
    return target if _PATH.fullmatch(target) else "/"
