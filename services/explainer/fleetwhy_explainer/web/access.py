"""Who is asking, and what each role may do."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import APIKeyCookie, HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer

from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.tokens import Holder, holder_of, holder_of_session

COOKIE = "fleetwhy_session"
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Basic = Annotated[
    HTTPBasicCredentials | None,
    Depends(HTTPBasic(auto_error=False, realm="fleetwhy", description="The token is the password, with any user.")),
]
Session = Annotated[str | None, Depends(APIKeyCookie(name=COOKIE, auto_error=False, description="Set by /sign-in."))]


async def _holder(request: Request, site: Here, bearer: _Bearer, basic: _Basic, session: Session) -> Holder | None:
    """A token that is shown is always checked. A session that has ended is as good as none."""
    holder = None
    if (token := bearer.credentials if bearer else basic.password if basic else None) is not None:
        if (holder := await run_in_threadpool(site.read, holder_of, token)) is None:
            raise _unauthorised(request, "the token is unknown or revoked, or held since a restore")
    elif session:
        require_own_page(request)
        holder = await run_in_threadpool(site.read, holder_of_session, session, site.clock())
    if holder is None and site.needs_tokens:
        raise _unauthorised(request, "this server needs a token; see `fleetwhy token`")
    request.state.holder = holder  # for the page that tells of an error
    return holder


SignedIn = Annotated[Holder | None, Depends(_holder)]
"""Who is asking, by a browser's session or by a token. None for a visitor on loopback, who needs neither."""


async def anyone(holder: SignedIn) -> Holder | None:
    """Any role will do, also an agent's."""
    return holder


async def reader(holder: SignedIn) -> Holder | None:
    if holder and holder.role == "agent":
        raise HTTPException(403, "an agent's token can only send events")
    return holder


async def sender(holder: SignedIn) -> Holder | None:
    if holder and holder.role not in ("agent", "writer"):
        raise HTTPException(403, "sending events takes an agent's or a writer's token")
    return holder


def may_contribute(holder: Holder | None) -> bool:
    return holder is None or holder.role in ("writer", "approver")


async def contributor(holder: SignedIn) -> Holder | None:
    """What the plant adds, such as a planned stop or a model, comes from a program or from a person."""
    if not may_contribute(holder):
        raise HTTPException(403, "this takes a writer's or an approver's token")
    return holder


async def approver(request: Request, holder: SignedIn) -> Holder:
    if holder is None or holder.role != "approver":
        raise _unauthorised(request, "this takes an approver's token")
    return holder


Contributor = Annotated[Holder | None, Depends(contributor)]
Approver = Annotated[Holder, Depends(approver)]


def require_own_page(request: Request) -> None:
    """A browser adds the cookie to whatever it sends, but only a page of ours can make it say so.

    `Guard` has refused any foreign Origin, so one that is there is ours.
    """
    headers = request.headers
    is_own = "origin" in headers or headers.get("sec-fetch-site") == "same-origin"
    if request.method not in ("GET", "HEAD") and not is_own:
        raise HTTPException(403, "with a session, this is taken only from the server's own pages; or send a token")


def _unauthorised(request: Request, reason: str) -> HTTPException:
    """Offered Basic, a browser would put its own password box over our page, and keep what is typed there."""
    is_browser = any(name in request.headers for name in ("origin", "sec-fetch-site", "upgrade-insecure-requests"))
    challenge = "Bearer" if is_browser else 'Basic realm="fleetwhy", Bearer'
    return HTTPException(401, reason, {"WWW-Authenticate": challenge})
