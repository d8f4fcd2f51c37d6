"""Behaviours that the embedded server and the services on Kafka share. Each test leaves the incidents as they were."""

import json
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import httpx
import pytest

from fleetwhy.cli import main
from fleetwhy.client import connect
from fleetwhy.shells.server import Address, running
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from tests.kafka.support import SERVICES, Fleet, metric
from tests.waiting import until


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def shell(request, plant, tmp_path_factory):
    """After a replay of the plant."""
    folder = tmp_path_factory.mktemp("shell")
    with ExitStack() as stack:
        if request.param == "embedded":
            url = to = stack.enter_context(running(plant.export.project, folder, Address()))
            data, variables, monitors, wait = ["--data", str(folder)], {}, [], until
        else:
            fleet = Fleet(request.getfixturevalue("servers"), folder, stack, project=plant.folder / "project.yaml")
            stack.callback(fleet.show_logs)
            monitors = fleet.start("monitor", *SERVICES)[:2]
            url, to, data, variables, wait = fleet.url, fleet.kafka_url, [], fleet.variables, fleet.until
        server = stack.enter_context(connect(url))
        assert main(["replay", str(plant.folder), "--to", to]) == 0
        end = utc(int(plant.export.windows.times[-1]) + plant.export.windows.seconds)
        wait(lambda: (now := server.status()).judged_until == end and not now.replaying and not now.waiting_messages)
        assert all(metric(each, "fleetwhy_messages_total", outcome="handled") for each in monitors)
        http = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120))
        yield SimpleNamespace(url=url, server=server, http=http, data=data, variables=variables)


def test_a_replay_gives_the_pages_of_analyze(shell, plant):
    assert shell.server.report().incidents == plant.incidents


def test_a_second_replay_over_http_changes_nothing(shell, plant):
    before = shell.server.status()
    assert main(["replay", str(plant.folder), "--to", shell.url]) == 0
    assert shell.server.status() == before
    assert shell.server.report().incidents == plant.incidents


def test_a_late_window_is_stored_once_beside_a_malformed_one_and_pages_nobody(shell, plant):
    windows, before = plant.export.windows, shell.server.status().late_windows
    start, device = utc(int(windows.times[500])), windows.devices[0]
    late = wire.Window(device=device, start=start, seconds=windows.seconds, metrics={windows.columns[0]: 1e9})
    gap = wire.Gap(device=device, start=start, end=start + timedelta(hours=1), events=7)
    events = [json.loads(wire.encode(each)) for each in (late, late, gap)]
    receipt = shell.http.post(wire.EVENTS_PATH, json=[{"type": "nonsense"}, *events]).json()
    assert (receipt["stored"], [each["index"] for each in receipt["refused"]]) == (3, [0])
    until(lambda: "had to drop 7 events" in " ".join(shell.server.report().notices))
    assert shell.server.status().late_windows == before + 1
    assert shell.server.report().incidents == plant.incidents


def test_the_pages_the_devices_and_the_metrics_show_the_fleet(shell, plant):
    incident = plant.incidents[0]
    assert incident.id in shell.http.get("/").text
    assert incident.devices[0] in shell.http.get(f"/incidents/{incident.id}").text
    assert shell.http.get("/incidents/none%00").status_code == 404
    assert sorted(shell.http.get("/api/v1/devices").json()) == sorted(plant.export.windows.devices)
    assert f"fleetwhy_incidents {len(plant.incidents)}.0" in shell.http.get("/metrics").text


def test_a_token_works_until_it_is_revoked(shell, monkeypatch, capsys):
    for name, value in shell.variables.items():
        monkeypatch.setenv(name, value)
    assert main(["token", "create", "kim", "--role", "viewer", *shell.data]) == 0
    headers = {"Authorization": f"Bearer {capsys.readouterr().out.strip()}"}
    assert shell.http.get("/api/v1/status", headers=headers).status_code == 200
    assert shell.http.post(wire.EVENTS_PATH, json=[], headers=headers).status_code == 403
    assert main(["token", "revoke", "kim", *shell.data]) == 0
    assert shell.http.get("/api/v1/status", headers=headers).status_code == 401
