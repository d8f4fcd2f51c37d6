"""Checking an event from outside, before anything rests on it."""

from datetime import timedelta
from functools import cache

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from fleetwhy_schemas import wire
from fleetwhy_schemas.fleet import Case, Change
from fleetwhy_schemas.typed_names import quote

YEARS = range(1970, 2200)
LONGEST_EVENT_STOP = timedelta(days=731)
"""A program may stop its device for a season, but not for good. An export's stops count as in `analyze`."""
_SURELY_SMALL = wire.MAX_EVENT_BYTES // 4
"""The limit is on an event as fleetwhy would write it, and `1e15,` grows almost fourfold."""


def read(text: bytes) -> wire.AnyEvent:
    """From the text of one event. Raises a ValueError whose text is the reason for refusing it."""
    if len(text) <= _SURELY_SMALL:
        return _validated(text)
    try:
        item = from_json(text)
    except ValueError as error:
        raise _not_json(str(error)) from None
    return check(item)


def check(item: object) -> wire.AnyEvent:
    """The same, from parsed JSON. It goes through the text, so that nothing is stored that cannot be parsed again."""
    try:
        text = to_json(item)
    except PydanticSerializationError:
        raise ValueError("holds text that is not Unicode, or is nested too deeply") from None
    if len(text) > wire.MAX_EVENT_BYTES:
        raise ValueError(f"{len(text):,} bytes are beyond the limit of {wire.MAX_EVENT_BYTES:,} for an event")
    return _validated(text)


def _validated(text: bytes) -> wire.AnyEvent:
    try:
        return _storable(wire.ANY_EVENT.validate_json(text))
    except OverflowError:
        raise ValueError(f"a time must lie in the years {YEARS[0]} to {YEARS[-1]}") from None
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
    if first["type"] == "json_invalid":
        raise _not_json(first["ctx"]["error"])
    raise ValueError(f"{quote('.'.join(map(str, first['loc'][1:])) or 'event')}: {first['msg'][:300]}")


def _not_json(reason: str) -> ValueError:
    return ValueError("is nested more than 200 levels deep" if "recursion limit" in reason else f"not JSON: {reason}")


def _storable(event: wire.AnyEvent) -> wire.AnyEvent:
    data = event.data
    for name in _times_of(type(data)):
        if (time := getattr(data, name)) and time.year not in YEARS:
            raise ValueError(f"'data.{name}': a time must lie in the years {YEARS[0]} to {YEARS[-1]}")
    for name in (event.id, *_names(data)):
        if not 0 < len(name) <= wire.MAX_NAME_LENGTH or "\0" in name:
            raise ValueError(f"{quote(name)}: a name has 1 to {wire.MAX_NAME_LENGTH} characters, and no NUL")
    if reason := _objection(event):
        raise ValueError(reason)
    return event


def _objection(event: wire.AnyEvent) -> str | None:
    if type(event.data) is wire.Window:  # nearly all are, and matching a model's class is slow
        return None
    match event.data:
        case Case(verdict=verdict) if verdict:
            return "'data.verdict': a verdict is no event; an approver gives it to /api/v1/incidents/ID/cause"
        case Case(start=start, end=end) | wire.Gap(start=start, end=end) if end and end < start:
            return "`end` cannot come before `start`"
        case Change(time=time, until=until) as change if until:
            if until < time:
                return "`until` cannot come before `time`"
            if change.is_planned_stop and until - time > LONGEST_EVENT_STOP and event.source != wire.RECORDED:
                return f"a planned stop lasts at most {LONGEST_EVENT_STOP.days} days"
    return None


@cache
def _times_of(kind: type[wire.Data]) -> list[str]:
    return [name for name in kind.model_fields if name in ("time", "start", "end", "until")]


def _names(data: wire.Data) -> tuple[str, ...]:
    """Those that become keys in the database."""
    match data:
        case wire.Window():
            return (data.device, *data.metrics) if "\0" in "".join(data.metrics) else (data.device,)
        case Case():
            return (data.id,)
        case wire.Column():
            return (data.name,)
        case wire.Progress():
            return ()
        case _:
            return (data.device,)
