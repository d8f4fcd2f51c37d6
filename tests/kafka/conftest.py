import secrets
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem

from fleetwhy.export import read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy.stack.kafka import Kafka
from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy.stack.processes import Missing, free_port
from tests.kafka import containers
from tests.kafka.support import Fleet
from tests.simulator import simulate


def secure_listener(authority):
    certificate = authority.issue_cert("127.0.0.1")
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    key = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": key.decode().replace("\n", " "),
        "ssl.keystore.certificate.chain": certificate.cert_chain_pems[0].bytes().decode().replace("\n", " "),
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
    }


@pytest.fixture(scope="package")
def servers():
    """One real broker and one real database for all tests. `secure` has the variables for the SASL_SSL listener."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder("fleetwhy-test-"))
        authority, password = trustme.CA(), secrets.token_hex(12)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        ports = {"PLAINTEXT": free_port(), "SASL_SSL": free_port()}
        options = ports, secure_listener(authority), {"plant": password}
        has_engine = containers.has_engine()
        try:
            postgres = containers.Postgres() if has_engine else Postgres(folder)
            kafka = containers.Kafka(*options) if has_engine else Kafka(folder, *options)
        except Missing as error:
            pytest.skip(f"{error}; or start a Docker engine")
        for server in (postgres, kafka):
            stack.callback(server.remove if has_engine else server.stop)
            server.start()
        secure = {
            "kafka_brokers": f"127.0.0.1:{ports['SASL_SSL']}",
            "kafka_ca_file": folder / "ca.pem",
            "kafka_username": "plant",
            "kafka_password": password,
        }
        yield SimpleNamespace(kafka=kafka, postgres=postgres, secure=secure)


@pytest.fixture
def new_fleet(servers, tmp_path):
    with ExitStack() as stack:

        def new_fleet(**variables):
            fleet = Fleet(servers, tmp_path, stack, **variables)
            stack.callback(fleet.show_logs)
            return fleet

        yield new_fleet


@pytest.fixture(scope="package")
def plant(tmp_path_factory):
    """A synthetic export, and the incidents that `analyze` finds in it."""
    folder = tmp_path_factory.mktemp("plant")
    simulate(folder, seed=7, devices=12, weeks=5, kind="rough", window_minutes=30)
    export = read_export(folder)
    incidents = explain(export).incidents
    assert len(incidents) > 10
    return SimpleNamespace(folder=folder, export=export, incidents=incidents)
