"""Faust's side of a service."""

from contextlib import closing
from functools import partial

from kafka import KafkaConsumer, TopicPartition
from sqlalchemy import func, select

from fleetwhy_runtime.shell.broker import EVENTS, Outgoing
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from tests.kafka.support import PAST, metric
from tests.server.support import WINDOW, window


def test_the_offsets_on_kafka_follow_what_is_stored_to_its_end(new_fleet):
    fleet = new_fleet(kafka_partitions=2)
    [monitor] = fleet.start("monitor")
    settings, devices = fleet.settings, [f"d{number}" for number in range(500)]
    group = KafkaConsumer(
        bootstrap_servers=list(settings.kafka_brokers),
        group_id=settings.named("fleetwhy.monitor"),
        enable_auto_commit=False,
    )

    def has_reached(ends):
        offsets = {part: group.committed(TopicPartition(settings.named(EVENTS), part)) or 0 for part in ends}
        stored = fleet.read(lambda connection: connection.scalar(select(func.count()).select_from(tables.windows)))
        assert sum(offsets.values()) <= stored
        return offsets == ends

    with fleet.connected() as broker, closing(group):
        for starts in (range(1), range(1, 11)):  # the second takes several fetches
            windows = (window(device, PAST + at * WINDOW) for at in starts for device in devices)
            ends = broker.send(EVENTS, [Outgoing(wire.encode(each), each.device.encode()) for each in windows])
            fleet.until(partial(has_reached, ends))
    assert metric(monitor, "fleetwhy_messages_total", outcome="handled") == 11 * len(devices)
