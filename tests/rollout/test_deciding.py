"""Through the real routes and workers, on a clock that the test moves."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from fleetwhy.cli import main
from fleetwhy.commands.approving import code
from fleetwhy.shells.embedded import Embedded
from fleetwhy.shells.server import Address, answering, listen
from fleetwhy_actions.rollout.signing import make_key
from fleetwhy_explainer.live import approvals
from fleetwhy_explainer.notify.setbacks import setbacks
from fleetwhy_explainer.web import Site
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store import rollouts as store
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_runtime.store.explained import explained_incident, put_explained
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import Command, SetThreshold
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.rollout import Onward
from tests.server.support import HOUR, PROJECT, WINDOW
from tests.storage.support import every_row
from tests.storage.test_retention import tidy

BELT = Action(action="tighten the belt", confidence=0.7)
SHIFT = Action(action="move the threshold", confidence=0.9, instruction=SetThreshold(label="NOK", threshold=0.3))


class Plant:
    def __init__(self, shell, http):
        self.shell, self.http, [incident] = shell, http, shell.incidents
        self.id, self.url = incident.id, str(http.base_url)

    def propose(self, *actions, **more):
        with self.shell.database.writing() as connection:
            news = {"actions": actions, "immediate_actions": ()} | more
            put_explained(connection, explained_incident(connection, self.id).model_copy(update=news))

    def post(self, verb, **body):
        on = f"incidents/{self.id}" if verb in ("approve", "reject") else f"rollouts/{self.rollouts[-1].id}"
        return self.http.post(f"/api/v1/{on}/{verb}", json=body or None)

    def turn(self):
        for name in ("rollouts", "rollouts", "work_orders"):
            self.shell.services.workers[name]()
        return self.rollouts[-1] if self.rollouts else None

    @property
    def rollouts(self):
        return self.shell.read(lambda connection: store.rollouts_of(connection, self.id))

    def command(self, device, **headers):
        return self.http.get("/api/v1/commands", params={"device": device}, headers={"Authorization": ""} | headers)


@pytest.fixture
def plant(shell, key_file, monkeypatch):
    """With an incident on `a` and `b`. The server only answers: the services take their turns when the test says."""
    make_key(key_file)
    shell.learn(4)
    shell.live(2 * HOUR, drops={"a": 20, "b": 20})
    with shell.database.writing() as connection:
        token = tokens.create(connection, tokens.Holder("ada", "approver"), 0)
    monkeypatch.setenv("FLEETWHY_TOKEN", token)
    site = Site(PROJECT, shell.database, lambda: shell.now, shell.services.accept, lambda: None, False, None)
    with (
        listen(Address()) as listener,
        answering(site, Address(), listener) as url,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
    ):
        yield Plant(shell, http)


def test_nothing_is_commanded_without_an_approvers_word_on_just_that_instruction(plant):
    plant.propose(SHIFT, BELT)
    seen = {"action": SHIFT.action, "instruction": SHIFT.instruction.model_dump() | {"threshold": 0.4}}
    assert plant.http.post(f"/api/v1/incidents/{plant.id}/approve", headers={"Authorization": ""}).status_code == 401
    assert plant.post("approve", **seen).status_code == 409
    assert plant.post("approve", action=SHIFT.action, instruction=None).status_code == 409
    assert plant.post("approve", acton=BELT.action).status_code == 422
    assert (plant.turn(), plant.command("a").status_code) == (None, 204)

    first = plant.post("approve").json()
    plant.propose(BELT, SHIFT)
    assert plant.post("approve").json() == plant.post("approve", action=SHIFT.action).json() == first
    assert plant.post("approve", action=BELT.action).status_code == 409, "one repair at a time"
    assert (plant.turn().state, len(plant.rollouts)) == ("canary", 1)
    assert [plant.command(device).status_code for device in "ab"] == [200, 204]
    plant.shell.now += 900
    assert plant.command("a").status_code == 204


def test_a_rejection_or_an_outcome_stands_until_someone_who_has_seen_it_decides_again(plant):
    plant.propose(BELT)
    rejected = plant.post("reject", reason="not now").json()
    assert (plant.post("approve").status_code, plant.post("reject").json()) == (409, rejected)
    for _ in range(2):
        assert plant.post("approve", again=rejected["id"]).status_code == 200
        plant.post("cancel")
        assert [each.state for each in (plant.turn(), *plant.rollouts)] == ["cancelled", "rejected", "cancelled"]
    for over in ({"false_alarm": True}, {"false_alarm": False, "ended_at": utc(plant.shell.now)}):
        plant.propose(BELT, **over)
        assert plant.post("approve", again=plant.rollouts[-1].id).status_code == 409


def test_a_rollout_resumes_after_a_crash_and_only_a_reply_to_a_real_command_counts(plant):
    shell = plant.shell
    plant.propose(SHIFT)
    plant.post("approve")
    before, serial = plant.turn(), json.loads(plant.command("a").json()["command"])["serial"]
    shell.restart()
    done = {"time": utc(shell.now), "outcome": "done"}
    shell.store(wire.Reply(device="a", serial=serial + 1, **done), wire.Reply(device="b", serial=serial, **done))
    assert plant.turn() == before
    shell.store(wire.Reply(device="a", serial=serial, **done))
    assert plant.turn().having("changed") == ["a"]
    assert plant.command("a").status_code == 200, "a reply does not withdraw a command"
    with shell.database.writing() as connection:
        other = tokens.create(connection, tokens.Holder("b", "agent", "b"), 0)
    assert plant.command("a", Authorization=f"Bearer {other}").status_code == 403


def test_a_forged_reply_keeps_no_undoing_from_a_device_that_is_away(plant):
    plant.propose(SHIFT)
    plant.post("approve"), plant.turn(), plant.post("cancel"), plant.turn()
    undoing = plant.command("a").json()
    serial = json.loads(undoing["command"])["serial"]
    plant.shell.store(wire.Reply(device="a", serial=serial, time=utc(plant.shell.now), outcome="done"))
    assert plant.turn().state == "cancelled"
    plant.shell.now += 29 * 86400
    assert plant.command("a").json() == undoing


def test_a_later_command_keeps_no_undoing_from_a_device_that_is_away(plant):
    def fetched():
        command = Command.model_validate_json(plant.command("a").json()["command"])
        return command.rollout, command.instruction.kind, command.undone

    plant.propose(SHIFT)
    plant.post("approve", devices=["a"]), plant.turn(), plant.post("cancel"), plant.turn()
    plant.shell.now += 86400
    first = plant.turn()
    assert (first.state, first.having("unreachable")) == ("cancelled", ["a"])
    plant.post("approve", again=first.id, devices=["a"])
    second = plant.turn()
    assert fetched() == (second.id, "set_threshold", (first.id,))
    plant.shell.now += 900
    assert fetched() == (first.id, "undo", ())
    plant.post("cancel"), plant.turn()
    assert fetched() == (second.id, "undo", (first.id,))


def test_a_device_that_the_approver_has_not_seen_is_named_and_waits_for_an_approval_of_its_own(plant, capsys):
    plant.propose(SHIFT)
    assert plant.post("approve", devices=["z"]).status_code == 409
    plant.post("approve", devices=["a"])
    rollout = plant.turn()
    assert (list(rollout.devices), rollout.joined, plant.turn()) == (["a"], ("b",), rollout)
    assert "Approve for b too" in plant.http.get(f"/incidents/{plant.id}").text
    assert any("does not cover b" in step.text for step in rollout.steps)
    with plant.shell.database.writing() as connection:
        tried = rollout.with_targets("a", state="changed").stepped("verifying", "In place.", rollout.steps[0].time)
        store.save(connection, tried, rollout)
    assert plant.post("approve", add_to=rollout.id).status_code == 409
    assert plant.post("approve", add_to=rollout.id, devices=["a"]).status_code == 200
    assert (plant.turn().state, plant.command("b").status_code) == ("verifying", 204)

    plant.propose(BELT)
    assert main(["proposals", "--to", plant.url]) == 0
    offered = capsys.readouterr().out.partition("To cover b too: fleetwhy ")[2].splitlines()[0]
    assert main([*offered.split(), "--to", plant.url]) == 0
    assert (plant.turn().state, plant.rollouts[0].joined, plant.command("b").status_code) == ("spreading", (), 200)


def test_an_approval_for_more_devices_that_comes_after_the_rollout_has_closed_starts_nothing(plant):
    plant.propose(BELT)
    plant.post("approve", devices=["a"])
    plant.post("cancel")
    closed = plant.turn()
    assert plant.post("approve", add_to=closed.id, devices=["a", "b"]).status_code == 409
    assert plant.rollouts == [closed]


@pytest.mark.parametrize(("verb", "state"), [("proceed", "canary"), ("cancel", "undoing")])
def test_a_restored_rollout_commands_nothing_until_a_person_says_so(plant, tmp_path, capsys, verb, state):
    plant.propose(SHIFT)
    plant.post("approve")
    rollout = plant.turn()
    assert main(["backup", str(tmp_path / "copy.db"), "--data", str(tmp_path / "data")]) == 0
    plant.post("cancel")
    assert main(["restore", str(tmp_path / "copy.db"), "--data", str(tmp_path / "new")]) == 0
    assert f"Rollout {rollout.id} of incident {plant.id} waits" in capsys.readouterr().out
    with open_folder(tmp_path / "new") as database:
        now = plant.shell.now
        worker = Embedded(PROJECT, database, lambda: now).workers["rollouts"]

        def look():
            worker()
            with database.reading() as connection:
                commanded = [name for name in "ab" if store.command_for(connection, name, now)]
                return store.find_rollout(connection, rollout.id), commanded

        assert look()[1] == []
        now += 1000
        held, commanded = look()
        assert (held.state, commanded, list(setbacks([held]))) == ("held", [], [f"{held.id} held"])
        with database.writing() as connection:
            body = Onward() if verb == "proceed" else ""
            store.save(connection, getattr(approvals, verb)(held, body, "ada", utc(now)), held)
        after, commanded = look()
        assert (after.state, len(commanded)) == (state, 1)


def test_the_request_that_resumed_an_unclear_trial_cannot_release_it(plant):
    plant.propose(SHIFT)
    plant.post("approve")
    rollout, now = plant.turn(), utc(plant.shell.now)
    with plant.shell.database.writing() as connection:
        store.save(connection, rollout.stepped("unclear", "Chance could explain it.", now), rollout)
        store.hold_for_a_person(connection, now)
    assert 'name="state" value="held"' in plant.http.get(f"/incidents/{plant.id}").text
    bodies = ({"state": "unclear"}, {}, {}, {"state": "held"})
    assert [plant.post("proceed", **body).status_code for body in bodies] == [409, 200, 409, 409]
    assert plant.rollouts[0].state == "unclear"
    assert main(["proceed", rollout.id, "--state", "unclear", "--to", plant.url]) == 0
    assert plant.rollouts[0].state == "spreading"


def test_a_rollout_whose_turn_fails_holds_up_no_other(plant, monkeypatch, caplog):
    def measure(*arguments):
        if arguments[-1].action == BELT:
            raise ZeroDivisionError
        return ()

    monkeypatch.setattr("fleetwhy_actions.rollout.worker.measure", measure)
    plant.propose(SHIFT, immediate_actions=(BELT,))
    for action in (BELT, SHIFT):
        plant.post("approve", action=action.action)
    plant.turn()
    assert ([each.state for each in plant.rollouts], plant.command("a").status_code) == (["approved", "canary"], 200)
    assert f"rollout {plant.rollouts[0].id} could not take its turn" in caplog.text


@pytest.mark.parametrize(("drops", "state"), [({}, "fixed"), ({"a": 20, "b": 20}, "done")])
def test_work_that_is_marked_done_after_the_end_is_judged_by_the_windows_since_that(plant, drops, state):
    plant.propose(BELT)
    plant.post("approve")
    plant.turn()
    ended = utc(plant.shell.now)
    plant.shell.live(5 * HOUR, drops=drops)
    plant.propose(BELT, ended_at=ended)  # with the drops, as a rebuilt monitor would end it
    plant.post("done")
    assert plant.turn().state == state


def test_a_devices_token_can_neither_reply_nor_report_for_another(plant):
    with plant.shell.database.writing() as connection:
        token = tokens.create(connection, tokens.Holder("b", "agent", "b"), 0)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": wire.BATCH_CONTENT_TYPE}
    now = utc(plant.shell.now)
    reply = {"time": now, "serial": 1, "outcome": "done"}
    events = (
        wire.Reply(device="b", **reply),
        wire.Reply(device="a", **reply),
        wire.Window(device="a", start=now, seconds=60),
    )
    answers = [
        plant.http.post(wire.EVENTS_PATH, content=wire.batch([wire.encode(each)]), headers=headers) for each in events
    ]
    assert [each.status_code for each in answers] == [200, 403, 403]


def test_retention_takes_the_commands_and_replies_of_old_rollouts_but_never_the_last_serial(plant, monkeypatch):
    def left(days):
        plant.shell.now += days * 86400
        tidy(plant.shell)
        rows = every_row(plant.shell.database)
        return len(rows["commands"]), len(rows["replies"])

    def reply():
        serial = json.loads(plant.command("a").json()["command"])["serial"]
        plant.shell.store(wire.Reply(device="a", serial=serial, time=utc(plant.shell.now), outcome="expired"))

    monkeypatch.setenv("FLEETWHY_KEEP_DAYS", "7")
    plant.propose(SHIFT)
    plant.post("approve")
    plant.turn(), reply(), plant.post("cancel"), plant.turn(), reply()
    assert left(8) == (2, 2), "it is still open"
    assert (plant.turn().state, left(0)) == ("cancelled", (1, 1))


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.orders.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(503 if len(self.server.orders) < 3 else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def webhook(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.orders = []
        monkeypatch.setenv("FLEETWHY_WORK_ORDER_URL", f"http://127.0.0.1:{server.server_port}/s3cret")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.orders
        server.shutdown()


def test_manual_work_goes_out_by_webhook_until_it_is_taken_and_is_verified_once_marked_done(webhook, plant, capsys):
    shell, to = plant.shell, ["--to", plant.url]
    plant.propose(BELT)
    assert main(["proposals", *to]) == 0
    assert f"{code(BELT)}  tighten the belt (manual work; 70%" in capsys.readouterr().out
    assert main(["approve", plant.id, code(SHIFT), *to]) == 2
    assert main(["approve", plant.id, code(BELT), "--reason", "it \x1b[2Jslips", *to]) == 0
    assert "\x1b" not in capsys.readouterr().out
    sent = []
    for seconds in (0, 1, 5, 10, 1000):
        shell.now += seconds
        rollout = plant.turn()
        sent.append(len(webhook))
    assert sent == [1, 1, 2, 3, 3]
    assert (webhook[0], webhook[0]["devices"], webhook[0]["id"]) == (webhook[2], ["a", "b"], rollout.id)
    assert "s3cret" not in rollout.model_dump_json()

    shell.now -= 1016
    assert main(["done", rollout.id, "--cost", "-1", *to]) == 2
    assert main(["done", rollout.id, "--cost", "40", "--downtime-minutes", "12", *to]) == 0
    assert plant.turn().state == "verifying"
    shell.live(8 * WINDOW)
    assert plant.turn().state == "fixed"
    assert main(["follow", plant.id, "--wait", *to]) == 0
    assert "predicted 70% likely, and it came" in capsys.readouterr().out
    assert {each.name: each.actual for each in plant.rollouts[0].figures}["cost"] == 80
    kinds = [each.kind for each in shell.read(lambda connection: decisions_of(connection, plant.id))]
    assert kinds == ["approved", "rollout", "rollout", "rollout", "done", "closed"]


def test_manual_work_on_a_device_that_joined_later_is_another_order(webhook, plant):
    webhook += [None, None]  # past the webhook's outage
    plant.propose(BELT)
    plant.post("approve", devices=["a"])
    rollout = plant.turn()
    plant.post("done")
    plant.post("approve", add_to=rollout.id, devices=["a", "b"])
    assert plant.turn().state == "work_order"
    assert [order["devices"] for order in webhook[2:]] == [["a"], ["b"]]
    assert (plant.post("done").json()["state"], plant.turn().having("changed")) == ("verifying", ["a", "b"])


@pytest.mark.parametrize("is_repeated", [True, False], ids=["repeated", "late"])
def test_the_answer_to_a_work_order_marks_no_device_that_was_added_after_it(webhook, plant, is_repeated):
    def answer(order):
        plant.http.post(httpx.URL(order["done"]).raw_path.decode()).raise_for_status()
        return (rollout := plant.turn()).state, rollout.having("changed")

    webhook += [None, None]
    plant.propose(BELT)
    plant.post("approve", devices=["a"])
    rollout = plant.turn()
    if is_repeated:
        assert answer(webhook[2]) == ("verifying", ["a"])
    plant.post("approve", add_to=rollout.id, devices=["a", "b"])
    plant.turn()
    assert answer(webhook[2]) == answer(webhook[2]) == ("work_order", ["a"])
    assert sum(step.text.startswith("Marked done") for step in plant.rollouts[0].steps) == 1
    assert answer(webhook[3]) == answer(webhook[2]) == ("verifying", ["a", "b"])


def test_the_command_marks_no_device_that_was_added_after_the_person_looked(plant, capsys):
    def run(*arguments):
        return main([*arguments, "--to", plant.url]), plant.turn().having("changed")

    def offered():
        capsys.readouterr()
        run("follow", plant.id)
        return capsys.readouterr().out.rpartition(": fleetwhy ")[2].split()

    plant.propose(BELT)
    plant.post("approve", devices=["a"])
    rollout = plant.turn()
    plant.post("approve", add_to=rollout.id, devices=["a", "b"])
    assert run("done", rollout.id) == (2, [])
    assert "--covers 1" in capsys.readouterr().err
    assert run("done", rollout.id, "--covers", "0") == (2, [])
    assert run("done", rollout.id, "--covers", "1", "--cost", "40") == (0, ["a"])
    assert run(*offered(), "--repair-minutes", "5") == run("done", rollout.id) == (0, ["a", "b"])
    assert (plant.rollouts[0].work.cost, plant.rollouts[0].work.repair_minutes) == (40, 5)


def test_an_approval_from_before_rollouts_survives_and_starts_nothing(tmp_path):
    engine, config = create_engine(f"sqlite:///{tmp_path}/fleetwhy.db"), Config()
    config.set_main_option("script_location", "fleetwhy_runtime.store:migrations")
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0002")
    engine.dispose()
    with closing(sqlite3.connect(tmp_path / "fleetwhy.db")) as old, old:
        old.execute("INSERT INTO approvals VALUES ('i', 'roll back the model', 'ada', 1800000000, 'why not')")
    with open_folder(tmp_path) as database:
        Embedded(PROJECT, database, lambda: 1_800_000_001).workers["rollouts"]()
        with database.reading() as connection:
            [decision] = decisions_of(connection, "i")
            assert store.rollouts_of(connection, "i") == []
    assert (decision.kind, decision.by, decision.time) == ("approved", "ada", utc(1_800_000_000))
    assert decision.text == "Approved “roll back the model”: why not"


def test_the_key_is_made_once_for_its_owner_alone_and_a_wrong_file_is_left_as_it_is(key_file, capsys):
    assert main(["key"]) == main(["key"]) == 0
    first, second = capsys.readouterr().out.split()
    assert (first, len(first), key_file.stat().st_mode & 0o777) == (second, 64, 0o600)
    key_file.write_text("mine")
    assert (main(["key"]), key_file.read_text()) == (2, "mine")
