"""Who may ask what."""

import json
import shlex
import shutil
import ssl
import subprocess
import sys

import pytest

from fleetwhy.cli import main
from fleetwhy.shells.server import Address
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Attempt, Case
from tests.server.support import DAY, HOUR, START, send, window

BEHIND_A_PROXY = {"names": ("plant.example",)}


@pytest.mark.parametrize(
    ("host", "needed"),
    [("127.0.0.1", False), ("::1", False), ("localhost", False), ("0.0.0.0", True), ("", True), ("::", True)],
)
def test_any_address_but_loopback_needs_tokens(host, needed):
    assert Address(host).needs_tokens == needed


def test_an_agents_token_speaks_for_its_own_device_only(serve, token):
    http, agent = serve(), token("agent")
    case = Case(id="T", start=utc(START), devices=("a",), cause="x")
    for foreign in (window("b", START), case, wire.Progress(until=utc(START), devices=1)):
        assert send(http, agent, window("a", START), foreign).status_code == 403
    assert send(http, agent, window("a", START), source=wire.RECORDED).status_code == 403
    assert http.get("/api/v1/devices").json() == {}


def test_a_token_is_stored_hashed_and_can_be_revoked_while_the_server_runs(serve, token, tmp_path, capsys):
    http, viewer, data = serve(**BEHIND_A_PROXY), token("viewer"), str(tmp_path / "data")
    assert http.get("/", headers=viewer).status_code == 200
    assert main(["token", "create", "a", "--role", "writer", "--data", data]) == 2
    assert main(["token", "list", "--data", data]) == 0
    assert capsys.readouterr().out == "a\tviewer\n"
    assert main(["token", "revoke", "a", "--data", data]) == 0
    assert http.get("/", headers=viewer).status_code == 401
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("*.db*"))
    assert b"viewer" in stored
    assert viewer["Authorization"].split()[1].encode() not in stored


def test_the_command_that_the_server_offers_makes_a_token(tmp_path, capsys):
    command = ["fleetwhy", "serve", "--data", tmp_path / "my data", "--port", "0", "--allow-host", "plant.example"]
    with subprocess.Popen([sys.executable, "-m", *command], stdout=subprocess.PIPE, text=True) as process:
        try:
            offer = next(line for line in process.stdout if "token" in line)
        finally:
            process.terminate()
    assert main(shlex.split(offer.partition(": fleetwhy ")[2])) == 0
    assert capsys.readouterr().out.startswith("fwt_")


def test_a_foreign_host_or_origin_is_refused(serve):
    http = serve()
    assert http.get("/api/v1/report", headers={"Host": "other.example"}).status_code == 400
    assert http.get("/api/v1/report", headers={"Host": "localhost:8700"}).status_code == 200
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert send(http, {"Origin": origin}, window("a", START)).status_code == 403
    assert send(http, {"Origin": str(http.base_url)}, window("a", START)).status_code == 200


def test_an_approval_takes_an_approvers_token_on_loopback_too_and_is_recorded_once(shell, serve, token):
    attempts = (Attempt(action="tighten the belt", outcome="fixed"),)
    shell.send(Case(id="T", start=utc(START), end=utc(START + DAY), devices=("b",), cause="belt", attempts=attempts))
    shell.learn()
    shell.live(2 * HOUR, drops={"a": 20})
    [incident] = shell.incidents
    http, path, ada = (
        serve(clock=lambda: shell.now),
        f"/api/v1/incidents/{incident.id}/approve",
        token("approver", "ada"),
    )
    assert http.post(path, json={}).status_code == 401
    assert http.post(path, json={"action": "pray"}, headers=ada).status_code == 409
    approval = http.post(path, json={"reason": "it <i>slips"}, headers=ada).json()
    assert approval == {
        "incident": incident.id,
        "action": incident.actions[0].action,
        "approver": "ada",
        "time": json.loads(incident.model_dump_json())["as_of"],
        "reason": "it <i>slips",
    }
    assert http.post(path, headers=token("approver", "bob")).json() == approval
    assert "it &lt;i&gt;slips" in http.get(f"/incidents/{incident.id}").text


def test_a_replay_goes_over_tls_with_a_writers_token(serve, token, tmp_path, monkeypatch, capsys):
    assert shutil.which("openssl"), "This test needs openssl on PATH"
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    http = serve(certificate=cert, key=key, verify=ssl.create_default_context(cafile=cert), **BEHIND_A_PROXY)
    (tmp_path / "metrics.csv").write_text(f"time,device,speed\n{utc(START)},a,1\n")
    replay, writer = ["replay", str(tmp_path), "--to", str(http.base_url), "--ca", str(cert)], token("writer")
    assert http.base_url.scheme == "https"
    assert main(replay) == 2
    assert "FLEETWHY_TOKEN" in capsys.readouterr().err
    monkeypatch.setenv("FLEETWHY_TOKEN", writer["Authorization"].split()[1])
    assert main(replay) == 0
    assert list(http.get("/api/v1/devices", headers=writer).json()) == ["a"]
