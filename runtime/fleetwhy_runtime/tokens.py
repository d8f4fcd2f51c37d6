"""Who may do what. A token is long and random, so a plain hash of it is all that needs to be stored."""

import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from fleetwhy_runtime.store.sessions import sessions
from fleetwhy_runtime.store.tables import tokens
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quote, suggestion
from fleetwhy_schemas.wire import MAX_NAME_LENGTH

Role = Literal["agent", "writer", "viewer", "approver"]
SESSION_SECONDS = 14 * 86400
_HELD = -1.0
"""In place of the time of its revocation: since a restore, nobody knows whether there was one."""


@dataclass(frozen=True)
class Holder:
    name: str
    role: Role
    device: str | None = None
    """The only one that an agent speaks for."""


def create(connection: Connection, holder: Holder, now: float) -> str:
    """The new token, which cannot be shown again."""
    for text in filter(None, (holder.name, holder.device)):
        if not text.isprintable() or len(text) > MAX_NAME_LENGTH:
            raise InputError(f"{quote(text)}: a name has at most {MAX_NAME_LENGTH} characters, all printable")
    if not holder.name:
        raise InputError("a token needs a name")
    if (holder.role == "agent") != bool(holder.device):
        raise InputError("an agent's token needs a device, and no other takes one")
    if any(other.name == holder.name for other in holders(connection)):
        raise InputError(f"there is a token named {quote(holder.name)}; revoke it first, or choose another name")
    connection.execute(update(tokens).filter_by(name=holder.name, revoked_at=_HELD).values(revoked_at=now))
    token = "fwt_" + secrets.token_urlsafe(32)
    connection.execute(insert(tokens).values(**vars(holder), digest=_digest(token), created_at=now))
    return token


def revoke(connection: Connection, name: str, now: float) -> None:
    if not connection.execute(update(tokens).filter_by(name=name).where(_UNREVOKED).values(revoked_at=now)).rowcount:
        names = [holder.name for holder in (*holders(connection), *held(connection))]
        raise InputError(f"there is no token named {quote(name)}{suggestion(name, names)}")


def after_restore(connection: Connection, known: Mapping[str, float | None]) -> None:
    """`known` says by digest when each was revoked by now, or None for a valid one. All others are held."""
    digests = connection.scalars(select(tokens.c.digest).where(_UNREVOKED))
    if news := [{"own": digest, "revoked_at": known.get(digest, _HELD)} for digest in digests]:
        connection.execute(update(tokens).where(tokens.c.digest == bindparam("own")), news)
    connection.execute(delete(sessions))  # their people may have signed out


def held(connection: Connection) -> list[Holder]:
    return [Holder(*row) for row in connection.execute(_HOLDERS.filter_by(revoked_at=_HELD).order_by(tokens.c.name))]


def resume(connection: Connection) -> int:
    """Make the held ones valid again. Gives their number."""
    return connection.execute(update(tokens).filter_by(revoked_at=_HELD).values(revoked_at=None)).rowcount


def holders(connection: Connection) -> list[Holder]:
    return [Holder(*row) for row in connection.execute(_VALID.order_by(tokens.c.name))]


def holder_of(connection: Connection, token: str) -> Holder | None:
    row = connection.execute(_VALID.filter_by(digest=_digest(token))).first()
    return Holder(*row) if row else None


def start_session(connection: Connection, token: str, now: float) -> str:
    """A secret that stands for the token in a browser, so that signing out ends it and leaves the token."""
    connection.execute(delete(sessions).where(sessions.c.until <= now))
    secret = secrets.token_urlsafe(32)
    connection.execute(
        insert(sessions).values(digest=_digest(secret), token=_digest(token), until=now + SESSION_SECONDS)
    )
    return secret


def holder_of_session(connection: Connection, secret: str, now: float) -> Holder | None:
    """None once it has ended, or its token is revoked."""
    token = select(sessions.c.token).where(sessions.c.digest == _digest(secret), sessions.c.until > now)
    row = connection.execute(_VALID.where(tokens.c.digest.in_(token))).first()
    return Holder(*row) if row else None


def end_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).filter_by(digest=_digest(secret)))


_HOLDERS = select(tokens.c.name, tokens.c.role, tokens.c.device)
_VALID = _HOLDERS.filter_by(revoked_at=None)
_UNREVOKED = or_(tokens.c.revoked_at.is_(None), tokens.c.revoked_at == _HELD)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
