"""The whole loop with real agents, for either shell. The agents' time is simulated, and the data synthetic."""

import hashlib
from contextlib import ExitStack, contextmanager

import numpy as np
from sqlalchemy import select

from fleetwhy.cli import main
from fleetwhy.client import connect
from fleetwhy.commands.approving import Desk, code
from fleetwhy_edge import Agent
from fleetwhy_edge.runner import open_session
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.decisions import decisions_of
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.command import SwitchModel
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.model import MODELS_PATH
from fleetwhy_schemas.wire import Progress
from tests.agent.models import classifier
from tests.agent.support import START, Clock
from tests.waiting import until

PROJECT = """
window: 1h
currency: EUR
metrics:
  accuracy: {domain: ai, better: higher, objective: 0.88, samples: labelled, cost_per_hour: 500}
"""
HOUR, ROWS = 3600, 200
DEVICES, HIT = ("a", "b", "c", "d", "e", "f"), ("a", "b", "c")
MODELS = {f"v{seed}": classifier(classes=("A", "B", "C"), seed=seed) for seed in (1, 2)}
HASHES = {name: hashlib.sha256(model).hexdigest() for name, model in MODELS.items()}


class Loop:
    def __init__(self, url, database, agents, clock, server, desk, wait):
        self.url, self.database, self.agents, self.clock, self.server = url, database, agents, clock, server
        self.desk, self.wait, self._rng = desk, wait, np.random.default_rng(0)
        self.models, self.truth = {}, dict.fromkeys(DEVICES, (open_session(MODELS["v1"]), 0.05))
        self.load("v1", DEVICES)

    def load(self, version, devices):
        self.models |= {each: self.agents[each].load(MODELS[version], version=version) for each in devices}

    def running(self):
        names = {value[:12]: name for name, value in HASHES.items()}
        return [names[self.models[each].digits] for each in HIT]

    def work(self, hours, sampled=False):
        for _ in range(hours):
            for device, agent in self.agents.items():
                agent.pause_samples(not sampled)
                feed, (oracle, noise) = {"x": self._rng.normal(size=(ROWS, 3)).astype("f")}, self.truth[device]
                ids = int(self.clock.now) + np.arange(ROWS) if sampled else None
                answers, _ = self.models[device].run(None, feed, ids=ids)
                labels = np.where(self._rng.random(ROWS) < noise, "D", oracle.run(None, feed)[0])
                agent.label(labels, ids, prediction=None if sampled else answers)
            self.clock.now += HOUR
        self.flush()
        self.server.send([Progress(until=utc(self.clock.now), devices=len(DEVICES))])
        self.wait(lambda: (at := self.server.status()).judged_until == utc(self.clock.now) and not at.waiting_messages)

    def flush(self):
        assert all(agent.flush() for agent in self.agents.values())

    def rollout_when(self, incident, condition):
        def look():
            self.flush()
            [rollout] = self.desk.rollouts(incident)
            return condition(rollout) and rollout

        return self.wait(look)

    def proposal(self, incident, condition):
        return self.wait(lambda: next(filter(condition, self.desk.incident(incident).actions), None))

    def approve(self, incident, action):
        assert main(["approve", incident, code(action), "--reason", "go", "--to", self.url]) == 0
        return self.rollout_when(incident, lambda rollout: rollout.having("changed"))

    def case(self, rollout):
        def stored():
            with self.database.reading() as connection:
                return connection.scalar(select(tables.cases.c.data).filter_by(case_id=rollout.case))

        return Case.model_validate_json(self.wait(stored))


@contextmanager
def looping(url, database, folder, monkeypatch, capsys, ways=({},), wait=until):
    """After four healthy days. The devices take turns at the `ways` of reaching the server."""
    assert main(["key"]) == 0
    key, clock = capsys.readouterr().out.strip(), Clock()
    with database.writing() as connection:
        token = tokens.create(connection, tokens.Holder("ada", "approver"), 0)
    monkeypatch.setenv("FLEETWHY_TOKEN", token)
    with ExitStack() as stack:
        server, approver = stack.enter_context(connect(url)), stack.enter_context(connect(url, token))
        for name, model in MODELS.items():
            approver.about("POST", MODELS_PATH, params={"name": name}, content=model)
        server.send([Progress(until=utc(START), devices=len(DEVICES))])
        usual = {
            "url": url,
            "window": "1h",
            "system_metrics": False,
            "latency": False,
            "clock": clock,
            "background": False,
        }
        agents = {}
        for at, device in enumerate(DEVICES):
            own = {"spool": folder / f"{device}.db", "samples_per_hour": 30, "command_key": key} | ways[at % len(ways)]
            agents[device] = stack.enter_context(Agent(device, **usual | own))
        loop = Loop(url, database, agents, clock, server, Desk(approver), wait)
        loop.work(96)
        yield loop


def roll_back_a_bad_model(loop):
    loop.load("v2", HIT)
    loop.work(4, sampled=True)
    [incident] = loop.desk.open_incidents()
    assert loop.desk.incident(incident).devices == HIT
    assert "model" in loop.desk.incident(incident).causal_factors[0].cause
    action = loop.proposal(incident, lambda action: action.simulation)
    assert action.instruction == SwitchModel(model=HASHES["v1"])
    loop.flush()
    assert loop.running() == ["v2", "v2", "v2"], "nothing changes without an approval"

    loop.approve(incident, action)
    assert loop.running() == ["v1", "v2", "v2"]
    loop.work(3)
    loop.rollout_when(incident, lambda rollout: rollout.state == "verifying")
    assert loop.running() == ["v1", "v1", "v1"]
    loop.work(8)
    rollout = loop.rollout_when(incident, lambda rollout: not rollout.is_open)
    assert (rollout.state, loop.desk.open_incidents()) == ("fixed", [])

    [accuracy] = [each for each in rollout.figures if each.name == "accuracy"]
    assert abs(accuracy.actual - accuracy.predicted) < 0.05
    [attempt] = (case := loop.case(rollout)).attempts
    assert (case.devices, attempt.action, attempt.outcome) == (HIT, action.action, "fixed")
    assert "accuracy: predicted" in attempt.note
    loop.wait(lambda: loop.desk.incident(incident).closed_as == case.cause)
    with loop.database.reading() as connection:
        decisions = decisions_of(connection, incident)
    assert [(each.kind, each.by) for each in (decisions[0], decisions[-1])] == [("approved", "ada"), ("closed", "")]
    assert [agent.problems for agent in loop.agents.values()] == [{}] * len(DEVICES)
    return action
