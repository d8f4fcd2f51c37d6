"""From closed windows, changes and gaps to entries of the spool."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count, zip_longest
from typing import Any

from fleetwhy_edge.delivery.spool_file import Entry
from fleetwhy_edge.totals import Inferences
from fleetwhy_edge.windows import Open
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.summary import MOST_CLASSES, LabelSummary

_LABELS_AT_ONCE = 100


class Events:
    def __init__(self, device: str, seconds: int) -> None:
        self.device, self.seconds = device, seconds
        self._serial = count(secrets.randbits(48))

    def single(self, data: Device | Change | wire.Reply | wire.Sample, time: float) -> Entry:
        return Entry(time, time, 0, not isinstance(data, wire.Sample), wire.encode(data))

    def gap(self, start: float, end: float, events: int) -> Entry:
        gap = wire.Gap(device=self.device, start=utc(start), end=utc(end), events=events)
        return Entry(start, end, 0, True, wire.encode(gap))

    def window(self, start: int, held: Open, system: Mapping[str, float]) -> Iterator[Entry]:
        """One event, unless the model's inputs changed or many labels came. The server merges them."""
        metrics = dict(system) | {name: total / readings for name, (readings, total) in held.readings.items()}
        labels = [each.summary(of) for (of, _), each in sorted(held.labels.items())]
        chunks = [labels[at : at + _LABELS_AT_ONCE] for at in range(0, len(labels), _LABELS_AT_ONCE)] or [[]]
        covers = self.seconds
        for inferences, chunk in zip_longest(held.inferences.values(), chunks):
            for body in self._bodies(start, metrics, inferences, chunk or []):
                yield Entry(start, start + self.seconds, covers, False, body)
                covers = 0
            metrics = {}

    def _bodies(
        self, start: int, metrics: dict[str, float], inferences: Inferences | None, labels: list[LabelSummary]
    ) -> list[bytes]:
        """What is too large is split, or else loses its rarest classes and categories."""
        for most in (MOST_CLASSES, 32, 8, 2, 0):
            summary = inferences.summary(most) if inferences else None
            with suppress(ValueError):
                return [self._encode(start, metrics=metrics, inference=summary, labels=labels)]
            if len(labels) > 1 or (labels and (inferences or metrics)):
                half = len(labels) // 2
                return self._bodies(start, metrics, inferences, labels[:half]) + self._bodies(
                    start, {}, None, labels[half:]
                )
        raise ValueError(f"the names in it take more than {wire.MAX_EVENT_BYTES:,} bytes")

    def _encode(self, start: int, **fields: Any) -> bytes:
        window = wire.Window(
            device=self.device, start=utc(start), seconds=self.seconds, serial=next(self._serial), **fields
        )
        return wire.encode(window)
