"""Taking in events."""

import json
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from fleetwhy_explainer.web.access import sender
from fleetwhy_explainer.web.site import Here, Site
from fleetwhy_runtime.incoming import check, read
from fleetwhy_runtime.tokens import Holder
from fleetwhy_schemas import wire
from fleetwhy_schemas.typed_names import quote

router = APIRouter(tags=["facts"])
_WINDOW = {"device": "ipc-004", "start": "2026-10-20T07:45:00Z", "seconds": 60, "metrics": {"underfill_rate": 0.02}}
_BATCH = {
    "schema": {"type": "array", "maxItems": wire.MAX_BATCH_EVENTS, "items": {"type": "object"}},
    "example": [{"specversion": "1.0", "id": "0745", "source": "mes", "type": "fleetwhy.window.v1", "data": _WINDOW}],
}


@router.post(
    wire.EVENTS_PATH, openapi_extra={"requestBody": {"required": True, "content": {wire.BATCH_CONTENT_TYPE: _BATCH}}}
)
async def send_events(request: Request, site: Here, holder: Annotated[Holder | None, Depends(sender)]) -> wire.Receipt:
    """Store a batch of CloudEvents. The answer comes once they are on disk, and names those that were refused."""
    if wait := site.allowances.wait(holder):
        site.allowances.refusals.inc()
        raise HTTPException(429, "this sender is beyond its rate; nothing was stored", {"Retry-After": str(wait)})
    try:
        body = await request.body()
        site.allowances.spend(holder, len(body))
        return await run_in_threadpool(_receive, body, site, holder)
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    except OperationalError as error:
        raise HTTPException(503, f"nothing was stored: {error.orig}", {"Retry-After": "10"}) from None


def _receive(body: bytes, site: Site, holder: Holder | None) -> wire.Receipt:
    events, refused = _read(body)
    count = len(events) + len(refused)
    if holder and holder.device:
        _check_device(list(events.values()), holder.device)
    places = list(events)
    refused |= {places[place]: reason for place, reason in site.accept(list(events.values())).items()}
    site.events.labels("stored").inc(count - len(refused))
    site.events.labels("refused").inc(len(refused))
    refusals = tuple(wire.Refusal(index=index, reason=reason) for index, reason in sorted(refused.items()))
    return wire.Receipt(stored=count - len(refused), refused=refusals)


def _read(body: bytes) -> tuple[dict[int, wire.AnyEvent], dict[int, str]]:
    """By their place: the sound events, and the reasons against the others."""
    with suppress(ValueError):  # as our own senders write a batch, and with nothing to refuse
        if len(texts := wire.unbatch(body)) <= wire.MAX_BATCH_EVENTS:
            return dict(enumerate(map(read, texts))), {}
    events, refused = {}, {}
    for index, item in enumerate(_items(body)):
        try:
            events[index] = check(item)
        except ValueError as error:
            refused[index] = str(error)
    return events, refused


def _items(body: bytes) -> list[object]:
    try:
        # It lets through a broken surrogate and deeper nesting than pydantic, which are the fault of one event.
        items = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if not isinstance(items, list):
        raise HTTPException(400, "the body must be a JSON array of events")
    if len(items) > wire.MAX_BATCH_EVENTS:
        raise HTTPException(413, f"a batch has at most {wire.MAX_BATCH_EVENTS:,} events")
    return items


def _check_device(events: list[wire.AnyEvent], device: str) -> None:
    """The whole batch fails, so that an agent that was given the wrong token keeps its events."""
    if any(wire.key(event.data) != device or event.source == wire.RECORDED for event in events):
        raise HTTPException(403, f"this token speaks only for {quote(device)}")
