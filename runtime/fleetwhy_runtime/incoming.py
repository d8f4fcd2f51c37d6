"""Checking an event from outside, before anything rests on it."""

from functools import cache

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from fleetwhy_schemas import wire
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.typed_names import quote

YEARS = range(1970, 2200)
_SURELY_SMALL = wire.MAX_EVENT_BYTES // 4
"""The limit is on an event as fleetwhy would write it, and `1e15,` grows almost fourfold."""


def read(text: bytes) -> wire.AnyEvent:
    """The same as `check`, from the text of one event. A sound one is validated as it is parsed."""
    if len(text) <= _SURELY_SMALL:
        try:
            return _storable(wire.ANY_EVENT.validate_json(text))
        except (ValidationError, OverflowError):
            pass  # `check` words the reason, so that it is the same however the event came
    try:
        item = from_json(text)
    except ValueError as error:
        raise ValueError(f"not JSON: {error}") from None
    return check(item)


def check(item: object) -> wire.AnyEvent:
    """From parsed JSON. Raises a ValueError whose text is the reason for refusing it."""
    try:
        if (size := len(to_json(item))) > wire.MAX_EVENT_BYTES:
            raise ValueError(f"{size:,} bytes are beyond the limit of {wire.MAX_EVENT_BYTES:,} for an event")
        event = wire.ANY_EVENT.validate_python(item)
    except PydanticSerializationError:
        raise ValueError("holds text that is not Unicode, or is nested too deeply") from None
    except OverflowError:
        raise ValueError(f"a time must lie in the years {YEARS[0]} to {YEARS[-1]}") from None
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        raise ValueError(f"{quote('.'.join(map(str, first['loc'][1:])) or 'event')}: {first['msg'][:300]}") from None
    return _storable(event)


def _storable(event: wire.AnyEvent) -> wire.AnyEvent:
    data = event.data
    for name in _times_of(type(data)):
        if (time := getattr(data, name)) and time.year not in YEARS:
            raise ValueError(f"'data.{name}': a time must lie in the years {YEARS[0]} to {YEARS[-1]}")
    for name in (event.id, *_names(data)):
        if not 0 < len(name) <= wire.MAX_NAME_LENGTH or "\0" in name:
            raise ValueError(f"{quote(name)}: a name has 1 to {wire.MAX_NAME_LENGTH} characters, and no NUL")
    return event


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
