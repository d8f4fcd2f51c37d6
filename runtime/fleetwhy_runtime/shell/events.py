"""Putting events on the events topic."""

from collections.abc import Iterable

from fleetwhy_runtime.shell.broker import EVENTS, Broker, Outgoing
from fleetwhy_schemas import wire


def send_events(broker: Broker, events: Iterable[tuple[wire.Data, bytes]]) -> dict[int, int]:
    """Each comes with its CloudEvent. Progress goes to every partition, since it speaks only for what it follows."""
    parts, messages = broker.partitions(EVENTS), []
    for data, encoded in events:
        if isinstance(data, wire.Progress):
            copies = [data.model_copy(update={"part": part, "parts": parts}) for part in range(parts)]
            messages += [Outgoing(wire.encode(each, wire.RECORDED), b"", partition=each.part) for each in copies]
        else:
            messages.append(Outgoing(encoded, wire.key(data).encode()))
    return broker.send(EVENTS, messages)
