"""The embedded server under a real Prometheus."""

import json
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from fleetwhy_explainer.web.health import MOST_CAUSES
from fleetwhy_schemas.fleet import Device
from tests.explainer.events import PATTERN, plan
from tests.notify.support import Server, ask


def test_prometheus_scrapes_the_fleet_with_a_viewers_token(guarded, tmp_path):
    guarded.store(Device(device='odd "name"\n\\'))
    guarded.tell(plan(cost=120), plan(id="b", cost=50, devices=("cam-3",), **PATTERN))
    token, target = guarded.token("viewer"), guarded.url.removeprefix("http://")
    job = {"job_name": "fleetwhy", "authorization": {"credentials": token}, "static_configs": [{"targets": [target]}]}
    (tmp_path / "config.yml").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    with Server("prometheus", tmp_path / "config.yml", tmp_path, f"--storage.tsdb.path={tmp_path}/series") as server:

        def query(expression, label="__name__"):
            series = ask(f"{server.url}/api/v1/query", query=expression).json()["data"]["result"]
            return {each["metric"][label]: float(each["value"][1]) for each in series}

        server.wait_until(lambda: query("up"))
        assert query("fleetwhy_devices_by_status > 0", "status") == {
            "normal": 2,
            "out of specification": 2,
            "maintenance required": 1,
        }
        assert query("fleetwhy_device_stale == 1", "device") == {'odd "name"\n\\': 1}
        assert query('{__name__=~"fleetwhy_(open_incidents|open_incidents_cost|unacknowledged_incidents)"}') == {
            "fleetwhy_open_incidents": 2,
            "fleetwhy_open_incidents_cost": 120,
            "fleetwhy_unacknowledged_incidents": 1,
        }


def causes(plant):
    families = text_string_to_metric_families(plant.http.get("/metrics").text)
    [samples] = [each.samples for each in families if each.name.endswith("by_cause")]
    return {each.labels["cause"]: each.value for each in samples}


def test_the_metrics_are_well_formed_and_their_causes_are_bounded(plant):
    plant.tell(*(plan(f"cause {number}", id=f"i{number}") for number in range(MOST_CAUSES + 5)))
    subprocess.run(["promtool", "check", "metrics"], input=plant.http.get("/metrics").content, check=True)
    assert (len(causes(plant)), sum(causes(plant).values())) == (MOST_CAUSES + 1, MOST_CAUSES + 5)


def test_the_spellings_of_one_cause_are_one_series(plant):
    plant.tell(*(plan(cause, id=f"i{n}") for n, cause in enumerate(["DIM  lamp", "Dim lamp", "Dim lamp", "dust"])))
    assert causes(plant) == {"Dim lamp": 3, "dust": 1}
