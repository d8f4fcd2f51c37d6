"""The files for deployment, held against the code that they start."""

import re
from pathlib import Path

import pytest
import yaml

from fleetwhy_runtime.settings import HEALTH_PORTS, Settings, unknown_variables

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
VARIABLES = dict(re.findall(r"^(\w+)=(.*)$", (ROOT / "deploy/services.env").read_text(), re.MULTILINE))


def test_images_are_pinned():
    images = [each["image"] for each in SERVICES.values() if "build" not in each]
    for image in images + re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+", image), image


def test_ports_are_published_on_loopback_only():
    ports = [port for each in SERVICES.values() for port in each.get("ports", ())]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_password_is_built_in():
    variables = [*VARIABLES.items(), *(pair for s in SERVICES.values() for pair in s.get("environment", {}).items())]
    assert {value.split("?")[0] for name, value in variables if "PASSWORD" in name} == {"${POSTGRES_PASSWORD:"}
    assert ".env" in (ROOT / ".gitignore").read_text().split()


def test_the_image_does_not_run_as_root():
    assert int(re.findall(r"^USER (\d+)", DOCKERFILE.rpartition("FROM ")[2], re.MULTILINE)[-1]) > 0


def test_all_that_lasts_has_a_health_check_and_state_has_a_volume():
    assert {name for name, each in SERVICES.items() if "healthcheck" not in each} == {"demo"}
    for name in ("kafka", "postgres", "prometheus"):
        assert any(volume.split(":")[0] in COMPOSE["volumes"] for volume in SERVICES[name]["volumes"])


@pytest.mark.parametrize("name", HEALTH_PORTS)
def test_each_service_is_run_with_valid_settings_and_scraped(name):
    assert SERVICES[name]["command"] == ["fleetwhy", "run", name]
    variables = VARIABLES | SERVICES[name]["environment"]
    (mount,) = SERVICES[name]["volumes"]
    assert variables["FLEETWHY_PROJECT"] == mount["target"]
    assert not unknown_variables(variables)
    settings = Settings.read(variables, project=ROOT / mount["source"].removesuffix("}").partition(":-")[2])
    assert f"//{settings.kafka_brokers[0]}," in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    (found,) = yaml.safe_load((ROOT / "deploy/prometheus.yml").read_text())["scrape_configs"][0]["dns_sd_configs"]
    assert name in found["names"]
    assert found["port"] == settings.health_port
