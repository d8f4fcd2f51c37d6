"""Changes and replies, from when they are noted until they are events."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from fleetwhy_edge.intake import Intake
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.wire import Reply

NO_THRESHOLD = "default"
_MOST_WAITING = 2000
_MOST_REMEMBERED = 100
_TOGETHER = timedelta(seconds=15)
_DOMAINS: dict[str, Domain] = {"model": "ai", "model_hash": "ai", "os": "system", "runtime": "system"}
_THRESHOLD = "threshold of commands"
"""Among what is known. The program may report a `threshold` of its own."""


@dataclass(frozen=True)
class _Found:
    time: datetime
    attributes: Mapping[str, str]
    threshold: str | None
    """That of the model which they describe. None if they describe none."""


class Notes:
    """Adding one does not touch the disk."""

    def __init__(self, device: str, intake: Intake) -> None:
        self._device, self._intake = device, intake
        self._waiting: deque[_Found | Change | Reply] = deque()
        self._loaded: deque[_Found] = deque(maxlen=1)

    def attributes(self, attributes: Mapping[str, str], threshold: str | None = None) -> None:
        """As they are now. Those that differ from the last time are changes."""
        self.settle(at_once=True)
        self._add(_Found(self._now(), attributes, threshold))

    def loaded(self, attributes: Mapping[str, str], threshold: str = NO_THRESHOLD) -> None:
        """Those of a model. Of several that are loaded together the last counts, or each start would be two changes."""
        self.settle(at_once=False)
        self._loaded.append(_Found(self._now(), attributes, threshold))

    def settle(self, *, at_once: bool) -> None:
        """Wait for no further model, if none has followed the last for a while."""
        if at_once or any(abs(self._now() - each.time) > _TOGETHER for each in tuple(self._loaded)):
            with suppress(IndexError):
                self._waiting.append(self._loaded.pop())

    def change(self, **fields: object) -> None:
        self._add(Change.model_validate({"time": self._now(), "device": self._device} | fields))

    def reply(self, **fields: object) -> None:
        self._add(Reply.model_validate({"time": self._now(), "device": self._device} | fields))

    def take(self, known: dict[str, str]) -> list[tuple[Device | Change | Reply, datetime]]:
        """Each event with its time. `known` has each component's last value, and is brought up to date."""
        notes = [self._waiting.popleft() for _ in range(len(self._waiting))]
        return [(event, note.time) for note in notes for event in self._events(note, known)]

    def _now(self) -> datetime:
        return utc(self._intake.clock())

    def _add(self, note: _Found | Change | Reply) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._intake.problems.note("changes", "changes come faster than the spool takes them")
        else:
            self._waiting.append(note)
            self._intake.wake.set()

    def _events(self, note: _Found | Change | Reply, known: dict[str, str]) -> list[Device | Change | Reply]:
        if not isinstance(note, _Found):
            return [_completed(note, known) if isinstance(note, Change) else note]
        before = {name: known.get(name, new) for name, new in note.attributes.items()}
        known |= note.attributes
        changes = [
            Change(time=note.time, device=self._device, domain=_DOMAINS.get(name), component=name, old=old, new=new)
            for name, new in note.attributes.items()
            if (old := before[name]) != new
        ]
        if (now := note.threshold) is not None:
            if known.get(_THRESHOLD, now) != now:
                moved = Change(time=note.time, device=self._device, domain="ai", component="threshold", new=now)
                changes.append(_completed(moved, known))
            known[_THRESHOLD] = now
        # Sent at each start, for a server that has never heard of the device. The first that it hears counts.
        return [Device(device=self._device, attributes=before), *changes]


def _completed(change: Change, known: dict[str, str]) -> Change:
    old = change.old or known.get(change.component, "")
    is_state = change.component not in ("restart", "maintenance")
    if is_state and (change.component in known or len(known) < _MOST_REMEMBERED):
        known[change.component] = change.new
    return change.model_copy(update={"old": old})
