"""Events that a stage must keep for ever, in little memory."""

import zlib
from typing import Generic, TypeVar

from fleetwhy_schemas.base import Event

_Kind = TypeVar("_Kind", bound=Event)


class Shelf(Generic[_Kind]):
    """Events by id. A packed one takes a twentieth of the memory, and none of the garbage collector's time."""

    def __init__(self, kind: type[_Kind], packs: bool = True) -> None:
        """Without `packs` all stay as they are, for a caller that holds them anyway."""
        self._kind, self._packs = kind, packs
        self._events: dict[str, _Kind | bytes] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._events

    def __getitem__(self, key: str) -> _Kind:
        event = self._events[key]
        return self._kind.model_validate_json(zlib.decompress(event)) if isinstance(event, bytes) else event

    def get(self, key: str) -> _Kind | None:
        return self[key] if key in self._events else None

    def put(self, key: str, event: _Kind, *, is_done: bool = True) -> None:
        """What is done with is seldom read again, so it is packed."""
        self._events[key] = zlib.compress(event.model_dump_json().encode(), 1) if is_done and self._packs else event

    def unpacked(self) -> list[_Kind]:
        return [event for event in self._events.values() if not isinstance(event, bytes)]

    def discard(self, key: str) -> None:
        self._events.pop(key, None)
