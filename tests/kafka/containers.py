"""Kafka and PostgreSQL from testcontainers, with the interface of those in `fleetwhy.stack`."""

import re
import secrets
import shlex
import shutil
import subprocess

from fleetwhy.stack import kafka
from fleetwhy.stack.processes import free_port
from tests.waiting import until


def has_engine():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


class _Container:
    """Its ports are fixed, so that clients find it again after a restart."""

    def __init__(self, image, ports, ready, **options):
        from testcontainers.core.container import DockerContainer

        self._container, self._ready, self._starts = DockerContainer(image, **options), ready, 0
        self._container.ports = {inner: ("127.0.0.1", outer) for inner, outer in ports.items()}

    def start(self):
        (self._container.get_wrapped_container() if self._starts else self._container).start()
        self._starts += 1
        until(lambda: len(re.findall(self._ready, self._container.get_wrapped_container().logs())) >= self._starts)

    def stop(self):
        self._container.get_wrapped_container().stop(timeout=0)

    def remove(self):
        if self._starts:
            self._container.stop()


class Kafka(_Container):
    def __init__(self, ports, more, users):
        self.address, file = f"127.0.0.1:{ports['PLAINTEXT']}", "/tmp/server.properties"
        script = (
            f'printf %s "$PROPERTIES" > {file}'
            f" && /opt/kafka/bin/kafka-storage.sh {shlex.join(kafka.formatting(file, users))}"
            f" && exec /opt/kafka/bin/kafka-server-start.sh {file}"
        )
        super().__init__(
            f"apache/kafka:{kafka.VERSION}",
            {port: port for port in ports.values()},
            b"Kafka Server started",
            command=["sh", "-c", script],
            env={"PROPERTIES": kafka.properties(ports, "0.0.0.0", "/tmp/data", more)},
        )


class Postgres(_Container):
    def __init__(self):
        port, self.password = free_port(), secrets.token_hex(16)
        self.url = f"postgresql://fleetwhy@127.0.0.1:{port}/postgres"
        variables = {"POSTGRES_USER": "fleetwhy", "POSTGRES_PASSWORD": self.password}
        # The server that sets up the data is ready too, but not on TCP.
        ready = b"(?s)listening on IPv4 address.*?ready to accept connections"
        super().__init__("postgres:17", {5432: port}, ready, env=variables)
