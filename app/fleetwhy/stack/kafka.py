"""Apache Kafka from its Maven artifacts: one node that is broker and controller."""

import os
import shutil
import signal
import tempfile
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from fleetwhy.stack.processes import Missing, Process, free_port, run

VERSION = "4.1.0"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>fleetwhy</groupId><artifactId>broker</artifactId><version>1</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""
_INSTALL = "Kafka needs Java 17 and Maven: apt-get install default-jre-headless maven"
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "auto.create.topics.enable": "false",
    "log.cleaner.dedupe.buffer.size": "8388608",
}


def jars() -> Path:
    """Fetched once, into the user's cache."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetwhy" / f"kafka-{VERSION}"
    if not shutil.which("java") or not (folder.exists() or shutil.which("mvn")):
        raise Missing(_INSTALL)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "lock"), tempfile.TemporaryDirectory(dir=folder.parent) as work:
        if not folder.exists():
            Path(work, "pom.xml").write_text(_POM)
            run("Maven", ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"], cwd=work)
            Path(work, "jars").rename(folder)
    return folder


def properties(ports: Mapping[str, int], host: str, data: str, more: Mapping[str, str]) -> str:
    """`ports` are by protocol. Clients reach each on loopback, whichever `host` it listens on."""
    ports = {**ports, "CONTROLLER": free_port()}
    own = {
        "listeners": ",".join(f"{name}://{host}:{port}" for name, port in ports.items()),
        "advertised.listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "controller.quorum.bootstrap.servers": f"127.0.0.1:{ports['CONTROLLER']}",
        "log.dirs": data,
    }
    return "".join(f"{name}={value}\n" for name, value in {**_ONE_NODE, **own, **more}.items())


def formatting(file: str, users: Mapping[str, str]) -> list[str]:
    """The storage tool's arguments. `users` have passwords for SCRAM-SHA-512."""
    cluster = urlsafe_b64encode(b"\0" + os.urandom(15)).decode().rstrip("=")
    scram = [f"--add-scram=SCRAM-SHA-512=[name={name},password={password}]" for name, password in users.items()]
    return ["format", "--standalone", "--ignore-formatted", "-t", cluster, "-c", file, *scram]


class Kafka:
    def __init__(
        self, folder: Path, ports: Mapping[str, int], more: Mapping[str, str] = {}, users: Mapping[str, str] = {}
    ) -> None:
        self.address, file = f"127.0.0.1:{ports['PLAINTEXT']}", folder / "kafka.properties"
        file.write_text(properties(ports, "127.0.0.1", str(folder / "kafka"), more))
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
        run("Formatting Kafka's storage", [*java, "kafka.tools.StorageTool", *formatting(str(file), users)])
        self.process = Process("Kafka", [*java, "kafka.Kafka", file], folder / "kafka.log")

    def start(self) -> None:
        self.process.log.write_bytes(b"")
        self.process.start()
        self.process.wait_until(lambda: b"Kafka Server started" in self.process.log.read_bytes())

    def stop(self) -> None:
        """Without warning, which is quick. What it has acknowledged, the system still has."""
        self.process.stop(signal.SIGKILL)
