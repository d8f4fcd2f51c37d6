"""The files for deployment, held against the code that they start."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from fleetwhy_explainer.notify.receivers import receivers
from fleetwhy_runtime.settings import HEALTH_PORTS, Settings, ViewSettings, unknown_variables

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
VARIABLES = dict(re.findall(r"^(\w+)=(.*)$", (ROOT / "deploy/services.env").read_text(), re.MULTILINE))


def read(name):
    return yaml.safe_load((ROOT / "deploy" / name).read_text())


def variables_of(service):
    """As Compose fills them in for a user who has set only the passwords."""

    def filled(value):
        return re.sub(r"\$\{\w+:?-(.*)\}", r"\1", re.sub(r"\$\{(\w+):\?.*\}", r"\1", value))

    return VARIABLES | {name: filled(value) for name, value in SERVICES[service]["environment"].items()}


def test_images_are_pinned():
    images = [each["image"] for each in SERVICES.values() if "build" not in each]
    for image in images + re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+", image), image


def test_ports_are_published_on_loopback_only():
    ports = [port for each in SERVICES.values() for port in each.get("ports", ())]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_password_is_built_in():
    variables = [*VARIABLES.items(), *(pair for s in SERVICES.values() for pair in s.get("environment", {}).items())]
    asked = {re.fullmatch(r"\$\{(\w+):\?.+\}", value)[1] for name, value in variables if "PASSWORD" in name}
    assert asked == {"POSTGRES_PASSWORD", "VIEWS_PASSWORD", "GRAFANA_PASSWORD"}
    assert all(name in (ROOT / "docs/operation.md").read_text() for name in asked)
    assert ".env" in (ROOT / ".gitignore").read_text().split()


def test_the_image_does_not_run_as_root():
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE.rpartition("FROM ")[2], re.MULTILINE)[-1]) > 0


def test_all_that_lasts_has_a_health_check_and_state_has_a_volume():
    assert {name for name, each in SERVICES.items() if "healthcheck" not in each} == {"demo", "views"}
    for name in ("kafka", "postgres", "prometheus", "alertmanager", "grafana"):
        assert any(volume.split(":")[0] in COMPOSE["volumes"] for volume in SERVICES[name]["volumes"])


@pytest.mark.parametrize("name", HEALTH_PORTS)
def test_each_service_is_run_with_valid_settings_and_scraped(name):
    assert SERVICES[name]["command"] == ["fleetwhy", "run", name]
    variables = variables_of(name)
    mount = SERVICES[name]["volumes"][0]
    assert variables["FLEETWHY_PROJECT"] == mount["target"]
    assert not unknown_variables(variables)
    settings = Settings.read(variables, project=ROOT / mount["source"].removesuffix("}").partition(":-")[2])
    assert f"//{settings.kafka_brokers[0]}," in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    (found,) = read("prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert name in found["names"]
    assert found["port"] == settings.health_port
    assert f'"service", "{name}"' in read("alerts.yml")["groups"][0]["rules"][0]["expr"]
    assert list(receivers(settings)) == ["alertmanager"] * (name == "explainer")


def test_the_signing_key_lasts_in_a_volume_that_only_actions_has_and_can_write():
    folder = Path(variables_of("actions")["FLEETWHY_SIGNING_KEY_FILE"]).parent
    assert [name for name, each in SERVICES.items() if f"key:{folder}" in each.get("volumes", ())] == ["actions"]
    user = re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE)[-1]
    assert f"install -d -o {user} -m 700 {folder}\n" in DOCKERFILE


def test_each_file_that_is_mounted_is_there():
    mounts = [each for service in SERVICES.values() for each in service.get("volumes", ()) if isinstance(each, str)]
    paths = [path for each in mounts for path in re.findall(r"\./([\w./]+)", each)]
    assert len(paths) > 4
    assert all((ROOT / path).exists() for path in paths)


def test_grafana_logs_in_as_the_role_that_is_made_for_it_and_knows_no_other_secret():
    made, grafana = ViewSettings.read(variables_of("views")), variables_of("grafana")
    source, url = read("grafana/provisioning/datasources/fleetwhy.yml")["datasources"][0], made.url()
    assert (source["url"], source["jsonData"]["database"]) == (f"{url.host}:{url.port}", url.database)
    assert source["user"] == f"{url.database}_{made.database_schema}_reader"
    assert grafana[source["secureJsonData"]["password"].removeprefix("$")] == made.views_password.get_secret_value()
    assert url.password not in grafana.values()
    (provider,) = read("grafana/provisioning/dashboards/fleetwhy.yml")["providers"]
    assert f"./deploy/grafana/dashboards:{provider['options']['path']}:ro" in SERVICES["grafana"]["volumes"]


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config deploy/prometheus.yml",
        "promtool test rules tests/deploy/alerts_test.yml",
        "amtool check-config deploy/alertmanager.yml",
    ],
)
def test_prometheus_and_alertmanager_accept_their_files(command):
    subprocess.run(command.split(), cwd=ROOT, check=True)


def test_each_alert_rule_is_seen_to_fire():
    cases = [case for test in read("../tests/deploy/alerts_test.yml")["tests"] for case in test["alert_rule_test"]]
    rules = {rule["alert"] for group in read("alerts.yml")["groups"] for rule in group["rules"]}
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == rules
