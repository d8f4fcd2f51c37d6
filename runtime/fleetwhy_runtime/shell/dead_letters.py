"""Messages that a service could not take, kept as they came."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetwhy_runtime.shell.broker import DEAD_LETTERS, Broker, Outgoing, Record


class DeadLetter(NamedTuple):
    number: int
    topic: str
    place: str
    """Its partition and offset in that topic."""
    reason: str
    record: Record


def letter(topic: str, record: Record, reason: str) -> Outgoing:
    headers = {"reason": reason, "topic": topic, "partition": record.partition, "offset": record.offset}
    encoded = [(name, str(value).encode(errors="replace")) for name, value in headers.items()]
    # Kafka takes no message without a key or a value from this client.
    return Outgoing(record.value or b"", record.key, encoded, partition=0)


def waiting(broker: Broker) -> list[DeadLetter]:
    """Those that have not been sent again. A service that died at the wrong moment has written one twice."""
    found: dict[tuple[str, str], DeadLetter] = {}
    resent = set()
    for record in _records(broker):
        said = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        if "resent" in said:
            resent.add(said["resent"])
        elif {"reason", "topic", "partition", "offset"} <= said.keys():
            place = f"{said['partition']}:{said['offset']}"
            each = DeadLetter(record.offset, said["topic"], place, said["reason"], record)
            found.setdefault((each.topic, place), each)
    return [each for each in found.values() if str(each.number) not in resent]


def resend(broker: Broker, dead: DeadLetter) -> None:
    """If it fails again, it comes back under a new number."""
    broker.send(dead.topic, [Outgoing(dead.record.value, dead.record.key)])
    broker.send(DEAD_LETTERS, [Outgoing(b"", headers=[("resent", str(dead.number).encode())], partition=0)])


def _records(broker: Broker) -> Iterator[Record]:
    position, end = 0, broker.ends(DEAD_LETTERS)[0]
    while position < end:
        records, position = broker.read(DEAD_LETTERS, 0, position, end)
        yield from records
