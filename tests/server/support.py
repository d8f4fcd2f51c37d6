"""The services without HTTP or threads, on a clock that the test moves."""

import json

import numpy as np

from fleetwhy.shells.embedded import Embedded
from fleetwhy_explainer.live.devices import statuses
from fleetwhy_explainer.live.reports import Reports
from fleetwhy_runtime.incoming import check
from fleetwhy_runtime.store.explained import explained_incidents, summaries
from fleetwhy_runtime.store.status import status
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project

START = 1_800_316_800  # a Tuesday's midnight
WINDOW, HOUR, DAY = 1800, 3600, 86400
PROJECT = Project(window="30m", metrics={"speed": {"better": "higher", "objective": 95, "cost_per_hour": 10}})
DEVICES = ("a", "b", "c", "d")


def window(device, start, seconds=WINDOW, drop=0, **more):
    noise = np.random.default_rng([start, *device.encode()]).normal(size=2)
    metrics = {"speed": 100 - drop + noise[0], "heat": 40 + noise[1], **more}
    return wire.Window(device=device, start=utc(start), seconds=seconds, metrics=metrics)


def send(http, headers, *events, source="test"):
    return http.post(wire.EVENTS_PATH, content=wire.batch(wire.encode(e, source) for e in events), headers=headers)


class Shell:
    def __init__(self, database, project=PROJECT):
        self.database, self.project, self.now = database, project, START
        self.restart()

    def restart(self, project=None):
        """As after a kill: only the database is left."""
        self.project = project or self.project
        self.services = Embedded(self.project, self.database, lambda: self.now)

    def store(self, *events, source="test"):
        return self.services.accept([check(json.loads(wire.encode(event, source))) for event in events])

    def send(self, *events, source="test"):
        assert self.store(*events, source=source) == {}
        self.work()

    def work(self):
        while self.services.work():
            pass

    def wait(self, seconds):
        """Awake all the time, unlike a jump of `now`."""
        for _ in range(seconds // 60):
            self.now += 60
            self.work()

    def live(self, seconds, devices=DEVICES, clocks=None, drops=None, **more):
        """Time passes, and the devices send each window as it ends. `clocks` are ahead by so many seconds."""
        for _ in range(seconds // WINDOW):
            start = self.now
            self.wait(WINDOW)
            for device in devices:
                self.send(
                    window(device, start + (clocks or {}).get(device, 0), drop=(drops or {}).get(device, 0), **more)
                )

    def learn(self, days=8, devices=DEVICES):
        """Spools that hold some healthy days drain into a new server."""
        self.work()
        self.now += days * DAY
        self.send(*(window(device, start) for start in range(START, self.now, WINDOW) for device in devices))
        self.live(WINDOW, devices)
        assert self.judged_until == self.now

    def read(self, what):
        with self.database.reading() as connection:
            return what(connection)

    @property
    def report(self):
        head = self.read(Reports(self.project).head)
        return head.model_copy(update={"incidents": tuple(self.read(explained_incidents))})

    @property
    def incidents(self):
        return self.report.incidents

    @property
    def status(self):
        return self.read(status)

    @property
    def judged_until(self):
        return self.status.judged_until.timestamp()

    @property
    def devices(self):
        return self.read(lambda connection: statuses(connection, summaries(connection), self.now))
