"""From closed windows, changes and gaps to entries of the spool."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import zip_longest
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

    def single(self, data: Device | Change | wire.Reply | wire.Sample, time: float) -> Entry:
        return Entry(time, time, 0, not isinstance(data, wire.Sample), wire.encode(data))

    def gap(self, start: float, end: float, events: int) -> Entry:
        gap = wire.Gap(device=self.device, start=utc(start), end=utc(end), events=events)
        return Entry(start, end, 0, True, wire.encode(gap))

    def window(
        self, start: int, held: Open, inferences: Iterable[Inferences], system: Mapping[str, float]
    ) -> list[Entry]:
        """One event, unless the model's inputs changed or many labels came. The server merges them."""
        metrics, bodies = dict(system) | held.metrics, list[bytes]()

        def add(**fields: Any) -> None:
            window = wire.Window(device=self.device, start=utc(start), seconds=self.seconds, **fields)
            bodies.append(wire.encode(window, id=f"{held.token}{len(bodies):04x}"))

        labels = [each.summary(of) for (of, _), each in sorted(held.labels.items())]
        chunks = [labels[at : at + _LABELS_AT_ONCE] for at in range(0, len(labels), _LABELS_AT_ONCE)] or [[]]
        for totals, chunk in zip_longest(inferences, chunks):
            _fit(add, {} if bodies else metrics, totals, chunk or [])
        end = start + self.seconds
        return [Entry(start, end, 0 if place else self.seconds, False, body) for place, body in enumerate(bodies)]


def _fit(
    add: Callable[..., None], metrics: dict[str, float], inferences: Inferences | None, labels: list[LabelSummary]
) -> None:
    """What is too large is split, or else loses its rarest classes and categories."""
    for most in (MOST_CLASSES, 32, 8, 2, 0):
        summary = inferences.summary(most) if inferences else None
        with suppress(ValueError):
            return add(metrics=metrics, inference=summary, labels=labels)
        if len(labels) > 1 or (labels and (inferences or metrics)):
            half = len(labels) // 2
            _fit(add, metrics, inferences, labels[:half])
            return _fit(add, {}, None, labels[half:])
    raise ValueError(f"the names in it take more than {wire.MAX_EVENT_BYTES:,} bytes")
