import hashlib
import sqlite3
import threading
import time
from contextlib import closing
from itertools import count

import numpy as np
import pytest
from onnx import helper

from fleetwhy_actions.rollout.signing import Signer, make_key
from fleetwhy_edge.commands import fit
from fleetwhy_edge.runner import open_session
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import Command, SetThreshold, SwitchModel, Undo
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Change
from tests.actions.parts import endless
from tests.agent.models import FLOAT, build, classifier, echo
from tests.agent.support import output_of, spoil
from tests.waiting import until

OWN, OTHER, THIRD = (classifier(seed=seed) for seed in range(3))
FEED = {"x": np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)}


def digest(model):
    return hashlib.sha256(model).hexdigest()


def answers(model):
    return (open_session(model) if isinstance(model, bytes) else model).run(None, FEED)[0].tolist()


class Commander:
    def __init__(self, server, clock, path):
        make_key(path)
        self.signer, self._server, self._clock, self._serials = Signer(path), server, clock, count(1)

    def tell(self, order, rollout="a" * 12, **fields):
        if isinstance(order, bytes):
            self._server.models.setdefault(digest(order), order)
            order = SwitchModel(model=digest(order))
        usual = {"device": "ipc-1", "serial": next(self._serials), "expires": utc(self._clock() + 900)}
        command = Command(rollout=rollout, instruction=order, model_name="stored", **usual | fields)
        self._server.command = self.signer.sign(command).model_dump_json().encode()
        return self._server.command


@pytest.fixture
def commander(server, clock, tmp_path):
    return Commander(server, clock, tmp_path / "key.pem")


@pytest.fixture
def opted_in(start, commander):
    def opted_in(model=OWN, version=None, **settings):
        agent = start(command_key=commander.signer.public_key, **settings)
        return agent, agent.load(model, version=version)

    return opted_in


def outcomes(server):
    return [each.outcome for each in server.of(wire.Reply)]


def changes(server, component):
    return [(each.old, each.new) for each in server.of(Change) if each.component == component]


def test_a_switch_is_reported_outlasts_a_restart_and_is_undone_without_the_server(opted_in, commander, server, clock):
    assert len({tuple(answers(each)) for each in (OWN, OTHER, THIRD)}) == 3
    agent, model = opted_in(version="v1")
    commander.tell(OTHER)
    agent.flush()
    commander.tell(THIRD, "b" * 12)
    agent.flush()
    assert answers(model) == answers(THIRD)
    agent.close()
    clock.now += 60
    server.models.clear()
    agent, model = opted_in(version="v1")
    assert answers(model) == answers(THIRD)
    commander.tell(Undo(), "b" * 12)
    agent.flush()
    assert answers(model) == answers(OTHER)
    first, second, third = (digest(each)[:12] for each in (OWN, OTHER, THIRD))
    assert changes(server, "model_hash") == [(first, second), (second, third), (third, second)]
    assert (changes(server, "model"), outcomes(server), agent.problems) == ([("v1", "stored")], ["done"] * 3, {})


def test_a_program_that_brings_another_model_wins_and_the_command_cannot_be_played_again(opted_in, commander):
    agent, _ = opted_in()
    commander.tell(OTHER)
    agent.flush()
    agent.close()
    for own in (THIRD, OWN):
        agent, model = opted_in(own)
        agent.flush()
        assert answers(model) == answers(own)
        agent.close()


@pytest.mark.parametrize("switched_first", [True, False])
def test_with_two_models_a_switch_stays_with_its_own_over_a_restart(opted_in, commander, switched_first):
    agent, first = opted_in()
    second = None if switched_first else agent.load(THIRD)
    commander.tell(OTHER)
    agent.flush()
    second = second or agent.load(THIRD)
    agent.close()
    agent, first = opted_in()
    agent.flush()
    second = agent.load(THIRD)
    wanted = (OTHER, THIRD) if switched_first else (OWN, OTHER)
    assert [answers(first), answers(second)] == [answers(each) for each in wanted]
    commander.tell(Undo())
    agent.flush()
    assert [answers(first), answers(second), agent.problems] == [answers(OWN), answers(THIRD), {}]


def test_a_switch_reaches_each_copy_of_the_model_and_ends_when_the_program_lets_it_go(opted_in, commander):
    agent, model = opted_in()
    copy = agent.load(OWN)
    commander.tell(OTHER)
    agent.flush()
    assert answers(model) == answers(copy) == answers(OTHER)
    model = copy = agent.load(THIRD)
    assert answers(agent.load(OWN)) == answers(OWN)


def test_a_switch_does_not_come_back_with_a_file_that_the_running_program_had_replaced(opted_in, commander):
    agent, model = opted_in()
    commander.tell(OTHER)
    agent.flush()
    model = agent.load(THIRD)
    agent.flush()
    assert answers(model) == answers(THIRD)
    agent.close()
    assert answers(opted_in()[1]) == answers(OWN)


def test_a_model_that_never_answers_its_blank_row_is_given_up(monkeypatch):
    monkeypatch.setattr(fit, "_MOST_SECONDS", 0.05)
    with pytest.raises(ValueError, match=r"cannot answer in 0\.05 s"):
        fit.blank_answer(open_session(endless()))


def test_what_an_earlier_release_remembered_of_its_commands_still_holds(opted_in, commander, tmp_path):
    agent, _ = opted_in()
    commander.tell(OTHER)
    agent.flush()
    agent.close()
    with closing(sqlite3.connect(tmp_path / "ipc-1.db")) as spool, spool:
        spool.execute("UPDATE state SET value = json_remove(value, '$.others') WHERE name = 'commands'")
    assert answers(opted_in()[1]) == answers(OTHER)


def test_an_older_command_does_nothing_after_the_undoing(opted_in, commander, server):
    agent, model = opted_in()
    switch = commander.tell(OTHER)
    commander.tell(Undo())
    agent.flush()
    agent.close()
    server.command = switch
    agent, model = opted_in()
    agent.flush()
    assert (answers(model), outcomes(server)) == (answers(OWN), ["done"])


def test_a_switch_outlasts_damage_to_the_rest_of_the_spool(opted_in, commander, server, tmp_path):
    agent, _ = opted_in()
    commander.tell(OTHER)
    agent.flush()
    agent.close()
    spoil(tmp_path / "ipc-1.db", "events")
    agent, model = opted_in()
    agent.flush()
    assert (answers(model), outcomes(server), agent.problems) == (answers(OTHER), ["done"], {"damaged": 1})


def test_a_spool_that_has_lost_its_serial_takes_only_commands_from_after_that(
    opted_in, commander, server, clock, tmp_path
):
    agent, _ = opted_in()
    switch = commander.tell(OTHER)
    commander.tell(Undo())
    agent.flush()
    agent.close()
    spoil(tmp_path / "ipc-1.db", "state")
    server.command = None
    opted_in()[0].close()
    server.command, clock.now = switch, clock.now + 60
    agent, model = opted_in()
    agent.flush()
    assert (answers(model), outcomes(server)) == (answers(OWN), ["done", "refused"])
    commander.tell(THIRD, "b" * 12)
    agent.flush()
    assert answers(model) == answers(THIRD)


def test_an_undoing_that_comes_again_takes_no_later_change_back(opted_in, commander, server):
    agent, _ = opted_in()
    sent = []
    for order, rollout in ((OTHER, "a"), (Undo(), "a"), (OTHER, "b")):
        sent.append(commander.tell(order, rollout * 12))
        agent.flush()
    agent.close()
    agent, model = opted_in()
    for server.command in (sent[1], commander.tell(Undo(), "a" * 12)):  # as it was, and as a restored server signs it
        agent.flush()
        assert answers(model) == answers(OTHER)


@pytest.mark.parametrize(
    ("order", "seconds"),
    [(THIRD, 0), (THIRD, 900), (b"no model", 0), (SetThreshold(label="NOK", threshold=0.5), 0), (Undo(), 0)],
    ids=["switch", "expired", "refused", "threshold", "undo"],
)
def test_an_undoing_that_was_missed_comes_with_the_next_command(opted_in, commander, clock, order, seconds):
    agent, model = opted_in()
    commander.tell(OTHER)
    agent.flush()
    commander.tell(order, "b" * 12, undone=("a" * 12,))
    clock.now += seconds
    agent.flush()
    assert answers(model) == answers(THIRD if (order, seconds) == (THIRD, 0) else OWN)
    commander.tell(Undo(), "b" * 12)
    agent.flush()
    assert answers(model) == answers(OWN)


def test_a_model_that_was_undone_behind_a_later_one_is_no_way_back(opted_in, commander):
    agent, model = opted_in()
    for order, rollout, runs in ((OTHER, "a", OTHER), (THIRD, "b", THIRD), (Undo(), "a", THIRD), (Undo(), "b", OWN)):
        commander.tell(order, rollout * 12)
        agent.flush()
        assert answers(model) == answers(runs)


def test_the_serials_of_a_key_that_was_replaced_shut_no_command_out(opted_in, commander, server, clock, tmp_path):
    agent, _ = opted_in()
    commander.tell(OTHER, serial=2**61)
    agent.flush()
    agent.close()
    commander.signer = Commander(server, clock, tmp_path / "new.pem").signer
    commander.tell(Undo())
    agent, model = opted_in()
    assert answers(model) == answers(OTHER)
    agent.flush()
    assert answers(model) == answers(OWN)


def test_a_command_that_comes_again_for_a_lost_reply_leaves_the_way_back(opted_in, commander):
    agent, model = opted_in()
    for order in (OTHER, OTHER, Undo()):
        commander.tell(order)
        agent.flush()
    assert answers(model) == answers(OWN)


@pytest.mark.parametrize("flaw", ["altered", "other key", "other device", "unsigned", "nonsense"])
def test_what_the_server_did_not_sign_for_this_device_is_ignored(opted_in, commander, server, clock, tmp_path, flaw):
    agent, model = opted_in()
    genuine = commander.tell(THIRD)
    server.command = {
        "altered": commander.tell(OTHER).replace(digest(OTHER).encode(), digest(THIRD).encode()),
        "other key": Commander(server, clock, tmp_path / "other.pem").tell(OTHER, serial=99),
        "other device": commander.tell(OTHER, device="ipc-2"),
        "unsigned": genuine[: genuine.index(b',"signature"')] + b"}",
        "nonsense": b"\xff[",
    }[flaw]
    agent.flush()
    assert (answers(model), outcomes(server), agent.problems) == (answers(OWN), [], {"forged": 1})
    server.command = genuine
    agent.flush()
    assert answers(model) == answers(THIRD)


def test_an_expired_command_is_refused(opted_in, commander, server, clock):
    agent, model = opted_in()
    commander.tell(OTHER)
    clock.now += 900
    agent.flush()
    assert (answers(model), outcomes(server)) == (answers(OWN), ["expired"])


def test_an_agent_that_has_not_opted_in_takes_no_command_and_loads_no_cryptography(commander, server, tmp_path):
    commander.tell(OTHER)
    code = """
with Agent("ipc-1", url, spool, **simulated) as agent:
    model = agent.load(classifier())
    agent.flush()
    print(model.digits, any(name.startswith(("cryptography", "fleetwhy_edge.commands")) for name in sys.modules))
"""
    assert output_of(code, server.url, tmp_path / "spool.db")[0] == [digest(OWN)[:12], "False"]
    assert outcomes(server) == []


@pytest.mark.parametrize(
    ("order", "served", "reason"),
    [
        (OTHER, THIRD, "does not have the hash"),
        (OTHER, 404, "status 404"),
        (b"no model", None, "cannot open"),
        (classifier(width=4), None, "has the shape"),
        (classifier(classes=("BAD", "OK")), None, "other classes"),
        (classifier(zip_map=False), None, "its outputs are"),
        (SetThreshold(label="scratch", threshold=0.5), None, "no class 'scratch'"),
    ],
    ids=count(),
)
def test_what_does_not_fit_is_refused_with_the_reason(opted_in, commander, server, tmp_path, order, served, reason):
    agent, model = opted_in()
    if served:
        server.models[digest(order)] = served
    commander.tell(order)
    agent.flush()
    [reply] = server.of(wire.Reply)
    assert (reply.outcome, answers(model), changes(server, "model")) == ("refused", answers(OWN), [])
    assert reason in reply.reason
    assert not list(tmp_path.rglob("*.onnx"))


@pytest.mark.parametrize("status", [429, 503])
def test_a_model_that_cannot_be_fetched_just_now_is_tried_again(opted_in, commander, server, status):
    agent, model = opted_in()
    server.models[digest(OTHER)] = status
    commander.tell(OTHER)
    agent.flush()
    server.models[digest(OTHER)] = OTHER
    agent.flush()
    assert (answers(model), outcomes(server)) == (answers(OTHER), ["done"])


def test_a_damaged_file_sends_the_device_back_to_its_own_model_and_says_so(opted_in, commander, server, tmp_path):
    agent, _ = opted_in()
    commander.tell(OTHER)
    agent.flush()
    agent.close()
    next(tmp_path.rglob("*.onnx")).write_bytes(THIRD)
    agent, model = opted_in()
    agent.flush()
    assert (answers(model), outcomes(server)) == (answers(OWN), ["done", "refused"])


def test_a_model_that_fails_on_real_rows_drops_none_and_is_taken_back(opted_in, commander, server):
    nodes = [helper.make_node("Reshape", ["x", "one_row"], ["y"])]
    brittle = build(nodes, [("x", FLOAT, [None, 3])], ["y"], one_row=np.array([1, 3]))
    agent, model = opted_in(echo(None, 3))
    commander.tell(brittle)
    agent.flush()
    assert answers(model) == FEED["x"].tolist()
    agent.flush()
    assert (outcomes(server), model.digits) == (["done", "refused"], digest(echo(None, 3))[:12])


def test_a_threshold_moves_the_labels_that_the_program_and_the_monitor_see(opted_in, commander, server):
    agent, model = opted_in()
    commander.tell(SetThreshold(label="NOK", threshold=0.2))
    agent.flush()
    agent.close()
    agent, model = opted_in()
    wanted = ["NOK" if each["NOK"] >= 0.2 else "OK" for each in open_session(OWN).run(None, FEED)[1]]
    assert model.run(["label"], FEED)[0].tolist() == wanted != answers(OWN)
    commander.tell(Undo())
    agent.flush()
    assert model.session.run(None, FEED)[0].tolist() == answers(OWN)
    agent.close()
    assert server.metrics(positive_label="NOK")["positive_rate"] == pytest.approx([wanted.count("NOK") / 50])
    assert changes(server, "threshold") == [("", "NOK ≥ 0.2"), ("NOK ≥ 0.2", "default")]


def test_two_models_and_a_threshold_are_no_change_at_a_restart(opted_in, commander, server, clock):
    for order in (SetThreshold(label="NOK", threshold=0.2), None, None):
        agent, _first = opted_in()
        agent.change("recipe", "A7")
        _second = agent.load(OTHER)
        if order:
            commander.tell(order)
        agent.flush()
        agent.close()
        clock.now += 60
    assert (changes(server, "threshold"), changes(server, "model")) == ([("", "NOK ≥ 0.2")], [])


def test_a_threshold_that_ends_with_the_command_key_is_reported(opted_in, start, commander, server):
    agent, _model = opted_in()
    commander.tell(SetThreshold(label="NOK", threshold=0.2))
    agent.flush()
    agent.close()
    with start() as agent:
        agent.load(OWN)
    assert changes(server, "threshold") == [("", "NOK ≥ 0.2"), ("NOK ≥ 0.2", "default")]


def test_no_call_is_dropped_or_mixed_while_a_live_agent_switches(opted_in, commander, server):
    agent, model = opted_in(clock=time.time, background=True, window="1s")
    results, stop = [], threading.Event()

    def work():
        while not stop.wait(0.001):
            results.append(answers(model))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        until(lambda: results)
        commander.tell(OTHER, expires=utc(time.time() + 900))
        new = answers(OTHER)
        until(lambda: results[-1] == new)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    agent.close()
    assert set(map(tuple, results)) == {tuple(answers(OWN)), tuple(new)}
    assert (server.rows, agent.problems) == (50 * len(results), {})


@pytest.mark.parametrize("settings", [{"command_key": "abc"}, {"command_key": ""}, {"models_url": "http://127.0.0.1"}])
def test_a_wrong_setting_for_commands_fails_at_the_start(start, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        start(**settings)
