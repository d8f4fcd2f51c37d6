"""Which stored model each device runs."""

from collections.abc import Iterable
from functools import cache

from sqlalchemy import Connection

from fleetwhy_monitor.measures.validation import ReferenceOf
from fleetwhy_runtime.store import models
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.ranking import Reference

_COMPONENTS = ("model", "model_hash")
"""An agent reports the hash as the second if the model has a name, and otherwise as the first."""


class Running:
    def __init__(self) -> None:
        self._said: dict[tuple[str, str], list[tuple[float, str]]] = {}
        """By device and component: since when it has had which value, oldest first."""

    def note(self, devices: Iterable[Device], changes: Iterable[Change]) -> None:
        for device in devices:
            for component in device.attributes.keys() & _COMPONENTS:
                self._said.setdefault((device.device, component), [(0, device.attributes[component])])
        for change in sorted(changes, key=lambda each: each.time):
            if change.component in _COMPONENTS:
                said = self._said.setdefault((change.device, change.component), [])
                said.append((change.time.timestamp(), change.new))

    def references(self, connection: Connection, seconds: int) -> ReferenceOf:
        """A window in which the model changed has none."""

        @cache
        def stored(digits: str) -> Reference | None:
            model = models.find(connection, digits)
            return model.reference if model else None

        def reference_of(device: str, start: int) -> Reference | None:
            said = [
                next((each for each in reversed(self._said.get((device, name), ())) if each[0] < start + seconds), None)
                for name in _COMPONENTS
            ]
            # Of two that were set together the hash counts, and a later change of the name makes it out of date.
            since, digits = max(filter(None, reversed(said)), key=lambda each: each[0], default=(0, ""))
            return stored(digits) if since <= start else None

        return reference_of
