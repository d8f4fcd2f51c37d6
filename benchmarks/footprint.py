"""Bytes on the wire and on disk for each device and day, with a real agent's windows: python -m benchmarks.footprint

A window a minute, each sent by itself. The wire counts both ways, above TCP and without TLS.
"""

from benchmarks import agent_windows  # isort: skip (it turns onnxruntime's telemetry off)

import argparse
import selectors
import socket
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from sqlalchemy import delete, text

from fleetwhy.commands.on_kafka import connected
from fleetwhy.shells.embedded import Embedded
from fleetwhy.shells.server import Address, running
from fleetwhy.stack.kafka import Kafka
from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy.stack.processes import free_port
from fleetwhy_edge.delivery.transports import open_transport
from fleetwhy_edge.system import SystemMetrics
from fleetwhy_runtime.incoming import read
from fleetwhy_runtime.settings import DatabaseSettings
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.postgres import open_postgres, prepare
from fleetwhy_runtime.store.rollups import TILE
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from tests.kafka.support import PAST

A_DAY = 1440
PROJECT = Project(window="1m", metrics={"f1": {"better": "higher"}})


@contextmanager
def counting(port, target):
    """A proxy on loopback. Gives the count of the bytes that have passed it."""
    passed = Counter()

    class Pass(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", target)) as far, selectors.DefaultSelector() as ready:
                ready.register(self.request, selectors.EVENT_READ, far)
                ready.register(far, selectors.EVENT_READ, self.request)
                while data := (end := ready.select()[0][0]).fileobj.recv(1 << 16):
                    passed[self.client_address] += len(data)
                    end.data.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", port), Pass) as proxy:
        proxy.daemon_threads, proxy.handle_error = True, lambda *_: None  # a broker that starts or ends hangs up
        Thread(target=proxy.serve_forever, daemon=True).start()
        yield passed.total
        proxy.shutdown()


def on_the_wire(url, passed, events):
    with closing(open_transport(url, "d", token=None, ca_file=None, kafka=None)) as transport:
        transport.send(events[:1])
        before = passed()
        for event in events[1:]:
            assert not transport.send([event])
        return (passed() - before) / (len(events) - 1)


def through_http(folder, events):
    port, front = free_port(), free_port()
    with running(PROJECT, folder / "server", Address(port=port)), counting(front, port) as passed:
        return {"HTTP, on the wire": on_the_wire(f"http://127.0.0.1:{front}", passed, events)}


def through_kafka(folder, events):
    port, front = free_port(), free_port()
    kafka = Kafka(folder, {"PLAINTEXT": port}, {"advertised.listeners": f"PLAINTEXT://127.0.0.1:{front}"})
    with ExitStack() as stack:
        passed = stack.enter_context(counting(front, port))
        stack.callback(kafka.stop)
        kafka.start()
        with connected(url := f"kafka://127.0.0.1:{front}"):  # it makes the topics
            pass
        sent = on_the_wire(url, passed, events)
    stored = sum(path.stat().st_size for path in folder.glob(f"kafka/{wire.EVENTS_TOPIC}-*/*.log"))
    return {"Kafka, on the wire": sent, "Kafka, on disk for each copy": stored / len(events)}


def in_database(database, size, minutes):
    """After all is judged and rolled up. Checkpoints do not count, since they do not grow with the days."""
    clock, windows = [PAST + 60 * len(minutes)], sum(map(len, minutes))
    with database.reading() as connection:
        before = connection.scalar(text(size))
    services = Embedded(PROJECT, database, lambda: clock[0])
    for events in minutes:
        assert not services.accept(list(map(read, events)))
    for _ in range(3):  # a new server waits for further devices
        while services.work() or services.workers["rollups"]():
            pass
        clock[0] += 60
    with database.writing() as connection:
        assert connection.scalar(text("SELECT count(*) FROM measures")) == windows
        connection.execute(delete(tables.checkpoints))
        return (connection.scalar(text(size)) - before) / windows


def in_sqlite(folder, minutes):
    size = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    with open_folder(folder / "sqlite") as database:
        return {"SQLite": in_database(database, size, minutes)}


def in_postgres(folder, minutes):
    size = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE relname != 'checkpoints'"
    server = Postgres(folder)
    settings = DatabaseSettings.read({}, database_url=server.url, database_password=server.password)
    with ExitStack() as stack:
        stack.callback(server.stop)
        server.start()
        prepare(database := stack.enter_context(open_postgres(settings)), settings)
        return {"PostgreSQL, without its write-ahead log": in_database(database, size, minutes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=240, help=f"of {TILE} devices")
    count, recorded = parser.parse_args().minutes, agent_windows.record(100)
    with scratch_folder("fleetwhy-benchmark-") as folder:
        system = SystemMetrics(folder)
        time.sleep(0.5)
        metrics = system.read()

        def event(device, minute):
            fields = {"device": f"ipc-{device:03}", "start": utc(PAST + 60 * minute), "metrics": metrics}
            return wire.encode(agent_windows.resent(recorded[(7 * device + minute) % len(recorded)], **fields))

        minutes = [[event(device, minute) for device in range(TILE)] for minute in range(count)]
        own = [events[0] for events in minutes]
        sizes = {"The event": sum(map(len, own)) / count} | through_http(folder, own) | through_kafka(folder, own)
        sizes |= in_sqlite(folder, minutes) | in_postgres(folder, minutes)
    for name, size in sizes.items():
        print(f"{name}: {size:,.0f} bytes a window, {size * A_DAY / 1e6:.2f} MB a device-day")


if __name__ == "__main__":
    main()
