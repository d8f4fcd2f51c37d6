"""TLS, SASL, and what wrong settings say."""

import subprocess
import sys
import time

import pytest

from fleetwhy.cli import main
from fleetwhy.client import connect
from fleetwhy.commands.on_kafka import send
from fleetwhy_runtime.settings import KafkaSettings, Settings
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.errors import InputError
from tests.kafka.support import PAST, SERVICES, log_of, metric
from tests.server.support import DAY, HOUR, WINDOW, window

GOOD = {"FLEETWHY_KAFKA_BROKERS": "127.0.0.1:9092", "FLEETWHY_DATABASE_URL": "postgresql://u@127.0.0.1/d"}
AGENT = """
import sys
from fleetwhy_edge import Agent

url, ca_file, name, password, now, attempts = sys.argv[1:]
sasl = {"sasl_mechanism": "SCRAM-SHA-512", "sasl_plain_username": name, "sasl_plain_password": password}
now = int(now)
with Agent("a", url, ca_file=ca_file, kafka=sasl, clock=lambda: now, background=False, system_metrics=False) as agent:
    for _ in range(180):
        agent.record("speed", 70)
        now += 60
    sys.exit(0 if any(agent.flush() for _ in range(int(attempts))) else 3)
"""


def run_agent(secure, prefix, folder, begin, attempts=1):
    """Three slow hours, on a simulated clock."""
    credentials = secure["kafka_ca_file"], secure["kafka_username"], secure["kafka_password"]
    arguments = f"kafka://{secure['kafka_brokers']}/{prefix}", *credentials, str(begin), str(attempts)
    return subprocess.run([sys.executable, "-c", AGENT, *arguments], cwd=folder, capture_output=True, text=True)


def test_a_real_agents_fault_reaches_the_explainer_over_sasl_ssl(new_fleet, servers, tmp_path):
    (tmp_path / "project.yaml").write_text("window: 30m\nmetrics: {speed: {better: higher, objective: 95}}")
    fleet, secure = new_fleet(project=tmp_path / "project.yaml", log_level="debug", **servers.secure), servers.secure
    *_, explainer = fleet.start(*SERVICES)
    begin = int(time.time()) // WINDOW * WINDOW - 4 * HOUR
    # The same values whatever the time of the test.
    history = [
        window("a", at).model_copy(update={"start": utc(begin - 8 * DAY + at)}) for at in range(0, 8 * DAY, WINDOW)
    ]
    with fleet.connected() as broker:
        send(broker, [*history, wire.Progress(until=utc(begin), devices=1, done=True)])
    fleet.until(lambda: fleet.status.judged_until == utc(begin))

    assert run_agent(secure, fleet.prefix, tmp_path, begin, attempts=5).returncode == 0
    with connect(fleet.url) as server:
        [incident] = fleet.until(lambda: [each for each in server.report().incidents if each.opened_at > utc(begin)])
    assert (incident.devices, incident.metrics[0]) == (("a",), "speed")
    assert metric(explainer, "fleetwhy_window_to_page_seconds_count") >= 1
    for service in fleet.services:
        service.signal(15)
    for service in fleet.services:
        assert service.child.wait(120) == 0
        assert {line["service"] for line in log_of(service)} == {service.name}
        assert secure["kafka_password"] not in service.log.read_text()


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"kafka_password": "not-the-secret"}, "refused the credentials"),
        ({"kafka_ca_file": ""}, "is not trusted"),
        ({"database_password": "not-the-secret"}, "password authentication failed"),
    ],
)
def test_wrong_credentials_end_a_service_with_a_clear_error(new_fleet, servers, wrong, says):
    service = new_fleet(**servers.secure | wrong).launch("actions")
    assert service.child.wait(300) == 2
    assert says in log_of(service)[-1]["message"]
    assert "not-the-secret" not in service.log.read_text()


def test_an_agent_with_a_wrong_password_says_so(servers, tmp_path):
    done = run_agent(servers.secure | {"kafka_password": "not-the-secret"}, "none", tmp_path, PAST)
    assert done.returncode == 3
    assert "authentication" in done.stderr.lower()
    assert "not-the-secret" not in done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLEETWHY_KAFKA_BROKERS", ""),
        ("FLEETWHY_KAFKA_BROKERS", "user:hunter2@host:9092"),
        ("FLEETWHY_DATABASE_URL", "mysql://user:hunter2@host/name"),
        ("FLEETWHY_DATABASE_URL", "postgresql://user:a@hunter2@host/name"),
        ("FLEETWHY_DATABASE_URL", "hunter2"),
        ("FLEETWHY_DATABASE_SCHEMA", 'a"; hunter2'),
        ("FLEETWHY_KAFKA_PASSWORD", "hunter2"),
        ("FLEETWHY_HEALTH_PORT", "hunter2"),
        ("FLEETWHY_PROJECT", "hunter2.yaml"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_repeated(name, value):
    with pytest.raises(InputError, match=name) as refusal:
        Settings.read(GOOD | {name: value})
    assert "hunter2" not in str(refusal.value)


def test_a_password_travels_encrypted_unless_the_user_says_otherwise():
    variables = GOOD | {"FLEETWHY_KAFKA_USERNAME": "u", "FLEETWHY_KAFKA_PASSWORD": "p"}
    assert KafkaSettings.read(GOOD).tls() is None
    assert KafkaSettings.read(variables).tls().check_hostname
    assert KafkaSettings.read(variables | {"FLEETWHY_KAFKA_TLS": "false"}).tls() is None


def test_a_password_in_a_brokers_url_is_refused_and_not_repeated(capsys):
    assert main(["dead-letters", "list", "--broker", "kafka://user:hunter2@127.0.0.1:9092"]) == 2
    assert "hunter2" not in capsys.readouterr().err
