"""The services under a real Prometheus and Alertmanager, with the files in deploy/."""

import json
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from fleetwhy.client import connect
from fleetwhy.stack.processes import free_port
from fleetwhy_runtime.settings import HEALTH_PORTS
from fleetwhy_runtime.shell.broker import Outgoing
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from tests.grafana.support import DASHBOARDS
from tests.kafka.support import Fleet, log_of
from tests.notify.support import DEPLOY, PUBLIC_URL, Alertmanager, Server, ask
from tests.server.support import DAY, DEVICES, WINDOW, window


def configure(folder, services, alertmanager):
    """Only the addresses and the pace differ from what is shipped."""
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager.address]}]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [
        {"targets": [services[name].url.removeprefix("http://")], "labels": {"__meta_dns_name": name}}
        for name in job.pop("dns_sd_configs")[0]["names"]
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    """Its device `a` has just slowed down. One of its two receivers is dead."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "project.yaml").write_text(json.dumps({"window": "30m", "metrics": {"speed": {"better": "higher"}}}))
    with ExitStack() as stack:
        alertmanager = stack.enter_context(Alertmanager(folder))
        receivers = {"alertmanager_urls": alertmanager.url, "notify_urls": f"json://127.0.0.1:{free_port()}/hushhush"}
        fleet = Fleet(servers, folder, stack, folder / "project.yaml", public_url=PUBLIC_URL, **receivers)
        stack.callback(fleet.show_logs)
        services = dict(zip(HEALTH_PORTS, fleet.start(*HEALTH_PORTS), strict=True))
        config, storage = configure(folder, services, alertmanager), f"--storage.tsdb.path={folder / 'series'}"
        prometheus = stack.enter_context(Server("prometheus", config, folder, storage))
        end = int(time.time()) // WINDOW * WINDOW
        starts = range(end - 5 * DAY, end, WINDOW)
        windows = [window(d, t, drop=30 * (d == "a" and t in starts[-3:])) for t in starts for d in DEVICES]
        first, last = (wire.Progress(until=utc(t), devices=len(DEVICES), done=t == end) for t in (starts[0], end))
        with connect(fleet.url) as server:
            server.send([first, *windows, last])
            (incident,) = fleet.until(lambda: server.report().incidents)

        def query(expression):
            return ask(f"{prometheus.url}/api/v1/query", query=expression).json()["data"]["result"]

        yield SimpleNamespace(**locals())


def test_prometheus_scrapes_every_service(site):
    healthy = "fleetwhy_service_healthy == 1"
    site.fleet.until(lambda: {each["metric"]["service"] for each in site.query(healthy)} == set(HEALTH_PORTS))


def test_the_incident_reaches_alertmanager_and_the_dead_receiver_shows_in_prometheus(site):
    (alert,) = site.fleet.until(lambda: [each for each in site.alertmanager.alerts if "incident" in each["labels"]])
    assert alert["generatorURL"] == f"{PUBLIC_URL}/incidents/{site.incident.id}"
    (stuck,) = site.fleet.until(lambda: site.query("fleetwhy_notification_delay_seconds > 5"))
    assert stuck["metric"]["receiver"] == "json"
    log = str(log_of(site.services["explainer"]))
    assert "Receiver json has not taken" in log
    assert "hushhush" not in log


def test_an_alert_about_fleetwhy_itself_reaches_alertmanager(site):
    site.fleet.until(lambda: site.query('fleetwhy_messages_total{service="monitor", outcome="dead"}'))
    with site.fleet.connected() as broker:
        broker.send("fleetwhy.events", [Outgoing(b"no JSON")])
    names = ("FleetwhyDeadLetters", "monitor")
    site.fleet.until(
        lambda: (
            names in [(each["labels"]["alertname"], each["labels"].get("service")) for each in site.alertmanager.alerts]
        )
    )


def test_each_panel_of_service_health_gets_series_with_the_labels_of_its_legend(site):
    site.services["generator"].stop(9)  # so that there is an alert
    for panel in DASHBOARDS["health"]["panels"]:
        (target,) = panel["targets"]
        series = site.fleet.until(lambda: site.query(target["expr"].replace("$__rate_interval", "1m")))  # noqa: B023
        legend = {part.partition("}}")[0] for part in target["legendFormat"].split("{{")[1:]}
        assert (panel["type"], target["range"]) == ("timeseries", True)
        assert all(set(each["metric"]) == legend for each in series), panel["title"]
