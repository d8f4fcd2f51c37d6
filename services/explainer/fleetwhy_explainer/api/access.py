"""Which token each route takes."""

from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer

from fleetwhy_explainer.api.site import Here
from fleetwhy_runtime.tokens import Holder, holder_of

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Basic = Annotated[
    HTTPBasicCredentials | None,
    Depends(HTTPBasic(auto_error=False, realm="fleetwhy", description="For browsers: the token is the password.")),
]


def _holder(site: Here, bearer: _Bearer, basic: _Basic) -> Holder | None:
    """None where none is shown and none is needed. One that is shown is always checked."""
    token = bearer.credentials if bearer else basic.password if basic else None
    if token is None:
        if site.needs_tokens:
            raise _unauthorised("this server needs a token; see `fleetwhy token`")
        return None
    with site.database.reading() as connection:
        holder = holder_of(connection, token)
    if holder is None:
        raise _unauthorised("the token is unknown or revoked")
    return holder


_Anyone = Annotated[Holder | None, Depends(_holder)]


async def reader(holder: _Anyone) -> None:
    if holder and holder.role == "agent":
        raise HTTPException(403, "an agent's token can only send events")


async def sender(holder: _Anyone) -> Holder | None:
    if holder and holder.role not in ("agent", "writer"):
        raise HTTPException(403, "sending events takes an agent's or a writer's token")
    return holder


async def approver(holder: _Anyone) -> Holder:
    if holder is None or holder.role != "approver":
        raise _unauthorised("approving takes an approver's token")
    return holder


def _unauthorised(reason: str) -> HTTPException:
    return HTTPException(401, reason, {"WWW-Authenticate": 'Basic realm="fleetwhy", Bearer'})
