"""Checking an event from outside, before anything rests on it."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from fleetwhy_schemas import wire
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.typed_names import quote

YEARS = range(1970, 2200)
_TIMES = frozenset({"time", "start", "end", "until"})
_SURELY_SMALL = wire.MAX_EVENT_BYTES // 4
"""The limit is on an event as fleetwhy would write it, and `1e15,` grows almost fourfold."""


def read(text: bytes) -> wire.AnyEvent:
    """The same as `check`, from the text of one event. A sound one is validated as it is parsed."""
    if len(text) <= _SURELY_SMALL:
        with suppress(ValidationError, OverflowError):  # `check` words the reason, so that it is the same over HTTP
            return _storable(wire.ANY_EVENT.validate_json(text))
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
    fields = vars(event.data)
    for name in _TIMES.intersection(fields):
        if fields[name] and fields[name].year not in YEARS:
            raise ValueError(f"'data.{name}': a time must lie in the years {YEARS[0]} to {YEARS[-1]}")
    for name in _names(event):
        if not 0 < len(name) <= wire.MAX_NAME_LENGTH or "\0" in name:
            raise ValueError(f"{quote(name)}: a name has 1 to {wire.MAX_NAME_LENGTH} characters, and no NUL")
    return event


def _names(event: wire.AnyEvent) -> Iterator[str]:
    """Those that become keys in the database."""
    yield event.id
    match event.data:
        case wire.Window() as window:
            yield window.device
            if "\0" in "".join(window.metrics):
                yield from window.metrics
        case Case() as case:
            yield case.id
        case wire.Column() as column:
            yield column.name
        case wire.Progress():
            pass
        case other:
            yield other.device
