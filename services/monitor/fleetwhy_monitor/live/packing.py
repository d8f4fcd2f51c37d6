"""Events in the form in which they are stored. A parsed window takes five times the memory of its row."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from fleetwhy_monitor.live.summaries import as_text
from fleetwhy_schemas import wire


@dataclass(slots=True)
class PackedWindow:
    device: str
    is_recorded: bool
    metrics: dict[str, float]
    row: dict[str, Any]
    """Of `windows`, as if it were on time."""


Packed = PackedWindow | wire.AnyEvent
"""Events of other kinds stay as they are."""


def packed(event: wire.AnyEvent) -> Packed:
    if type(window := event.data) is not wire.Window:
        return event
    is_recorded = event.source == wire.RECORDED
    row = {
        "start": int(window.start.timestamp()),
        "device": window.device,
        "id": wire.RECORDED if is_recorded else event.id,  # a recording has one window for each device and start
        "seconds": window.seconds,
        "metrics": to_json(window.metrics).decode(),
        "heartbeat": window.heartbeat,
        "late": False,
        "label_delay": window.label_delay,
        "remarks": to_json(window.remarks).decode() if window.remarks else None,
        "summaries": as_text(window) if window.inference or window.labels else None,
    }
    return PackedWindow(window.device, is_recorded, window.metrics, row)
