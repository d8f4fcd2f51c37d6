"""Real agents that run a real model and report to the services, on a clock that the caller moves."""

from contextlib import ExitStack, contextmanager

import numpy as np

from fleetwhy_edge import Agent
from fleetwhy_runtime.model_file import describe
from fleetwhy_runtime.store import models
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from tests.agent.support import Receiver
from tests.server.support import HOUR, Shell
from tests.waiting import until

PROJECT = Project(
    window="1h",
    downtime_cost_per_hour=100,
    metrics={"accuracy": {"domain": "ai", "better": "higher", "samples": "labelled", "cost_per_hour": 500}},
)
ROWS_AN_HOUR = 60


class Line:
    def __init__(self, shell, receiver, agents):
        self.shell, self._receiver, self._agents = shell, receiver, agents
        self._ids, self._models = 0, []

    def store(self, content, name):
        with self.shell.database.writing() as connection:
            return models.add(connection, describe(content, name, "added", "ada", utc(self.shell.now)), content)

    def content(self, digits):
        return self.shell.read(lambda connection: models.content(connection, models.find(connection, digits)))

    def load(self, content, name):
        self._models = [agent.load(content, version=name) for agent in self._agents]

    def learn(self, draw, hours=96, sampled=4):
        """Healthy days, of which only the last hours are sampled."""
        self.work(draw, hours - sampled, samples=False)
        self.work(draw, sampled)

    def work(self, draw, hours, samples=True):
        self.produce(draw, hours, samples)
        self.deliver()

    def produce(self, draw, hours, samples):
        """`draw` gives so many rows and their labels."""
        for _ in range(hours):
            self.shell.now += HOUR // 2
            for agent, model in zip(self._agents, self._models, strict=True):
                (rows, labels), ids = draw(ROWS_AN_HOUR), self._ids + np.arange(ROWS_AN_HOUR)
                self._ids += ROWS_AN_HOUR
                agent.pause_samples(not samples)
                model.run(None, {model.get_inputs()[0].name: rows}, ids=ids)
                agent.label(labels, ids)
            self.shell.now += HOUR // 2
        until(lambda: all(agent.flush() for agent in self._agents))

    def deliver(self):
        events, self._receiver.events = self._receiver.events.values(), {}
        self.shell.send(*events, wire.Progress(until=utc(self.shell.now), devices=len(self._agents)))

    def settle(self, *workers):
        """Until the simulations, and these workers, have nothing more to do."""
        while any([self.shell.services.workers[name]() for name in ("simulations", *workers)]):  # noqa: C419
            self.shell.work()

    @property
    def incident(self):
        (only,) = [each for each in self.shell.incidents if not each.ended_at]
        return only


@contextmanager
def production(folder, devices=2, project=PROJECT):
    with open_folder(folder / "data") as database, Receiver() as receiver, ExitStack() as stack:
        stack.callback(receiver.shutdown)
        shell = Shell(database, project)
        shell.send(wire.Progress(until=utc(shell.now), devices=devices))
        settings = {
            "window": "1h",
            "system_metrics": False,
            "latency": False,
            "background": False,
            "samples_per_hour": ROWS_AN_HOUR,
        }
        agents = [
            stack.enter_context(Agent(f"d{n}", receiver.url, folder / f"d{n}.db", clock=lambda: shell.now, **settings))
            for n in range(devices)
        ]
        yield Line(shell, receiver, agents)
