"""Whatever fails in mid-stream, the pages are those of `analyze`."""

import signal
from contextlib import contextmanager

from sqlalchemy import func, select

from fleetwhy.cli import main
from fleetwhy.commands.on_kafka import send
from fleetwhy.export.recording import recording
from fleetwhy_runtime.shell import dead_letters
from fleetwhy_runtime.shell.broker import EVENTS, Outgoing
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from tests.kafka.support import SERVICES, log_of, metric


@contextmanager
def outage(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def test_nothing_is_lost_or_paged_twice_through_kills_rebalances_restarts_and_bad_messages(
    new_fleet, servers, plant, capsys
):
    fleet = new_fleet(project=plant.folder / "project.yaml")
    first, *others = fleet.start(*SERVICES)
    events = list(recording(plant.export, has_inferences=False))
    # The faults begin once the monitor has learnt what is normal.
    edges = [0, *range(len(events) // 2, len(events), len(events) // 18), len(events)]
    parts = map(slice, edges, edges[1:])

    def send_more():
        with fleet.connected() as broker:
            send(broker, events[next(parts)])

    def in_mid_stream(service):
        """More is on its way, and the service has begun on it or on what came before."""
        send_more()
        fleet.until(lambda: service.is_healthy() and metric(service, "fleetwhy_messages_total", outcome="handled"))

    send_more()
    for service in (first, *others):
        in_mid_stream(service)
        assert service.stop(signal.SIGKILL) == -signal.SIGKILL
        service.start()

    [second] = fleet.start("monitor")
    in_mid_stream(second)
    fleet.until(first.is_healthy)
    assert first.stop() == 0
    assert log_of(first)[-1]["message"] == "Stopped"

    for server in (servers.kafka, servers.postgres):
        in_mid_stream(second)
        with outage(server):
            fleet.until(lambda: not any(each.is_healthy() for each in (second, *others)))
        fleet.until(lambda: all(each.is_healthy() for each in (second, *others)))

    with fleet.connected() as broker:
        broker.send(EVENTS, [Outgoing(b"\xff{", b"ipc-1")])
        broker.send("fleetwhy.incidents", [Outgoing(b'{"type": "fleetwhy.incident.v1", "data": {}}')])
        for part in parts:
            send(broker, events[part])
        fleet.until(lambda: len(dead_letters.waiting(broker)) == 2)
    fleet.until(lambda: not (now := fleet.status).replaying and not now.waiting_messages)

    assert fleet.incidents() == plant.incidents
    assert (fleet.status.incidents, fleet.status.late_windows) == (len(plant.incidents), 0)
    stored = fleet.read(lambda connection: connection.scalar(select(func.count()).select_from(tables.windows)))
    assert stored == sum(isinstance(each, wire.Window) for each in events)
    assert main(["dead-letters", "list", "--broker", fleet.kafka_url]) == 0
    listed = sorted(line.split("\t")[1::2] for line in capsys.readouterr().out.splitlines())
    assert [topic for topic, _ in listed] == [EVENTS, "fleetwhy.incidents"]
    assert "not JSON" in listed[0][1]
    assert "Field required" in listed[1][1]
    assert all(servers.postgres.password not in each.log.read_text() for each in fleet.services)
