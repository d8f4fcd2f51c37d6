import os
import subprocess
import sys

import httpx
import numpy as np
import pytest

from fleetwhy.demo import PROJECT_FILE, scenario
from fleetwhy.demo.approver import NAME
from fleetwhy.demo.camera import capture, describe
from fleetwhy.demo.models import split_digits
from fleetwhy.demo.tickets import tickets
from fleetwhy_rootcause import Rootcause
from fleetwhy_runtime.outbox import Journal
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.samples import samples_between
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.rollout import Rollout

UNTICKETED = [fault for fault in scenario.FAULTS if not fault.tries]
REPAIRS = {"dim lighting": scenario.LAMP, "dirty lens": scenario.LENS, "bad model rollout": scenario.ROLL_BACK}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The command itself, kept up until the tests are over. Gives its folder and its URL."""
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-m", "fleetwhy", "demo", "--serve", "--out", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield folder, next(line for line in process.stdout if line.startswith("Serving on")).split()[2]
        finally:
            process.terminate()
        assert process.wait() == 0


@pytest.fixture(scope="module")
def report(demo):
    return Report.model_validate_json((demo[0] / "report.json").read_bytes())


def pages_for(fault, report):
    during = [i for i in report.incidents if fault.start < i.opened_at <= (fault.end or scenario.END)]
    return [incident for incident in during if set(incident.devices) & set(fault.devices)]


@pytest.mark.parametrize("fault", UNTICKETED, ids=lambda fault: fault.cause)
def test_a_fault_without_a_ticket_is_found_and_explained(fault, report):
    [incident] = pages_for(fault, report)
    assert incident.devices == fault.devices
    assert incident.closed_as == (fault.cause if fault.model else None)  # by the case of its rollout
    assert (incident.ended_at is None) == (fault.end is None and not fault.model)
    for diagnosis in (incident.first_diagnosis, incident):
        assert diagnosis.causal_factors[0].cause == fault.cause
        assert diagnosis.actions[0].action == REPAIRS[fault.cause]


def test_the_last_bad_model_is_rolled_back_on_an_approval_and_does_as_simulated(demo, report):
    [incident] = pages_for(UNTICKETED[1], report)
    with httpx.Client(base_url=demo[1], trust_env=False) as http:
        [rollout] = [Rollout(**each) for each in http.get(f"/api/v1/incidents/{incident.id}/rollouts").json()]
    assert list(dict.fromkeys(step.state for step in rollout.steps)) == [
        "approved", "canary", "spreading", "verifying", "fixed"
    ]  # fmt: skip
    assert (rollout.steps[0].by, rollout.having("changed")) == (NAME, list(UNTICKETED[1].devices))
    [accuracy] = [each for each in rollout.figures if each.name == "accuracy"]
    assert rollout.action.projection.kind == "simulation"
    assert accuracy.actual == pytest.approx(accuracy.predicted, abs=0.05)


def test_without_tickets_each_faults_kind_is_among_the_first_two(demo, report):
    project = load_project(PROJECT_FILE).project
    with open_folder(demo[0] / "data") as database, database.reading() as connection:
        events = [each for each in Journal("fleetwhy.incidents", 0).missed(connection) if isinstance(each, Incident)]
    early = [each for each in events if each.as_of <= each.opened_at + SETTLE_WINDOWS * project.window]
    first = {each.incident.id: each.causal_factors for each in Rootcause(project).feed(early)}
    for fault in scenario.FAULTS:
        assert fault.cause in [factor.kind for factor in first[pages_for(fault, report)[0].id][:2]]


def test_each_fault_pages_once_and_nothing_else_does(report):
    assert [len(pages_for(fault, report)) for fault in scenario.FAULTS] == [1] * len(report.incidents)


def test_no_result_rests_on_the_speed_of_the_machine(report):
    metrics = {metric for incident in report.incidents for metric in incident.signature}
    assert "accuracy" in metrics
    assert not {"latency_p50_ms", "latency_p95_ms", "cpu_percent"} & metrics


def test_no_ticket_gives_the_later_faults_away():
    assert {fault.cause for fault in UNTICKETED} == set(REPAIRS)
    assert max(case.end for case in tickets(np.random.default_rng(0))) < min(fault.start for fault in UNTICKETED)


def test_the_report_says_that_the_fleet_is_simulated(report):
    assert "simulated" in report.project


def test_the_agents_report_the_rollout_and_read_the_images(report):
    rollout, dim = (pages_for(fault, report)[0] for fault in UNTICKETED[1:])
    assert ("model", "v4", "v6") in [(change.component, change.old, change.new) for change in rollout.changes]
    assert any("image.brightness" in remark for symptom in dim.symptoms for remark in symptom.remarks)


def test_serve_keeps_the_pages_up(demo, report):
    with httpx.Client(base_url=demo[1], trust_env=False) as http:
        assert report.incidents[0].title in http.get(f"/incidents/{report.incidents[0].id}").text
        assert len(http.get("/api/v1/devices").json()) == len(scenario.DEVICES)
    assert report.incidents[0].id in (demo[0] / "report.html").read_text()


def test_the_open_incident_has_samples_from_before_it_and_from_during_it(demo, report):
    [incident] = pages_for(UNTICKETED[2], report)
    spans = (scenario.START, incident.started_at), (incident.started_at, scenario.END)
    with open_folder(demo[0] / "data") as database, database.reading() as connection:
        before, during = (samples_between(connection, incident.devices, *span, 100) for span in spans)
    light = [np.mean([each.inputs["image.brightness"] for each in part if each.image]) for part in (before, during)]
    assert light[1] < 0.6 * light[0]


def test_light_and_blur_show_in_the_images():
    rng = np.random.default_rng(0)
    _, parts = split_digits(rng)
    healthy, dim, blurred = (describe(capture(parts.images, rng, *how)) for how in [(1, 0), (0.4, 0), (1, 1)])
    assert dim["brightness"].mean() < 0.6 * healthy["brightness"].mean()
    assert blurred["sharpness"].mean() < 0.9 * healthy["sharpness"].mean()


def test_telemetry_is_off_before_onnxruntime_loads():
    watch = """
import os, sys
class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watcher())
import fleetwhy.demo
"""
    fresh = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", watch], env=fresh, text=True).strip() == "1"
