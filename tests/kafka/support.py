"""A fleet's services as processes, under a prefix and in a schema of their own."""

import json
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from fleetwhy.stack.kafka import Kafka
from fleetwhy.stack.postgres import Postgres
from fleetwhy.stack.processes import free_port
from fleetwhy.stack.services import Service
from fleetwhy_runtime.settings import Settings
from fleetwhy_runtime.shell.broker import open_broker
from fleetwhy_runtime.store.explained import explained_incidents
from fleetwhy_runtime.store.postgres import open_postgres
from fleetwhy_runtime.store.status import status
from tests.waiting import until

SERVICES = ("monitor", "rootcause", "actions", "explainer")
PAST = 1_700_006_400  # a midnight


def start_servers(folder, stack):
    servers = SimpleNamespace(postgres=Postgres(folder), kafka=Kafka(folder, {"PLAINTEXT": free_port()}))
    for server in vars(servers).values():
        stack.callback(server.stop)
        server.start()
    return servers


class Fleet:
    def __init__(self, servers, folder, stack, project="", **variables):
        self._folder, self._stack, self.services = folder, stack, []
        self.prefix, port = f"t{uuid.uuid4().hex[:12]}", free_port()
        self.url, self.kafka_url = f"http://127.0.0.1:{port}", f"kafka://{servers.kafka.address}/{self.prefix}"
        own = {
            "kafka_brokers": servers.kafka.address,
            "kafka_prefix": self.prefix,
            "kafka_partitions": 4,
            "kafka_session_seconds": 8,
            "database_url": servers.postgres.url,
            "database_password": servers.postgres.password,
            "database_schema": self.prefix,
            "project": project,
            "port": port,
        }
        self.variables = {f"FLEETWHY_{name.upper()}": str(value) for name, value in (own | variables).items()}
        self.settings = Settings.read(self.variables)
        self.database = stack.enter_context(open_postgres(self.settings))

    @contextmanager
    def connected(self):
        with open_broker(self.settings) as broker:
            broker.start()
            yield broker

    def launch(self, name):
        service = Service(name, self.variables, free_port(), self._folder)
        self._stack.callback(service.stop, 9)
        service.start()
        self.services.append(service)
        return service

    def start(self, *names):
        """All at once, so that they race to make the topics and tables."""
        started = [self.launch(name) for name in names]
        for each in started:
            each.wait_until(each.is_healthy)
        return started

    def until(self, condition, seconds=400):
        """As a supervisor would, this starts a service again that has given up."""

        def supervised():
            for each in self.services:
                if each.child.poll() == 1:
                    each.start()
            return condition()

        return until(supervised, seconds)

    def read(self, what):
        with self.database.reading() as connection:
            return what(connection)

    @property
    def status(self):
        return self.read(status)

    def incidents(self):
        return tuple(self.read(explained_incidents))

    def show_logs(self):
        for each in self.services:
            print(each.log.read_text()[-6000:])


def metric(service, name, **labels):
    samples = (
        each for family in text_string_to_metric_families(service.get("/metrics").text) for each in family.samples
    )
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def log_of(service):
    """Fails on a line that is no JSON."""
    return [json.loads(line) for line in service.log.read_text().splitlines()]
