"""A small synthetic fleet that a test can damage by hand."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from fleetwhy_monitor.monitor import Monitor
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.project import Project

MONDAY = datetime(2027, 3, 1, tzinfo=UTC)
WINDOW = timedelta(minutes=30)
METRICS = (
    Metric("quality", "ai", "lower", objective=80.0, cost_per_hour=10.0),
    Metric("delay", "system", "higher"),
    Metric("heat", "system"),
)


def at(day, hour=0.0):
    return MONDAY + timedelta(days=day, hours=hour)


class Plant:
    """Twelve devices on three lines. Every series is 100 with noise of spread 1, so a size is also a shift."""

    def __init__(self, days=14, seed=0, timezone="UTC", devices=12, window=WINDOW):
        self.rng = np.random.default_rng(seed)
        self.times = [MONDAY + i * window for i in range(timedelta(days=days) // window)]
        self.local = [time.astimezone(ZoneInfo(timezone)) for time in self.times]
        self.names = tuple(f"d{i:02}" for i in range(devices))
        self.values = 100 + self.rng.standard_normal((len(self.times), devices, len(METRICS)))
        self.present = np.ones(self.values.shape[:2], bool)
        self.changes = []
        self.project = Project(timezone=timezone, window=window)
        self.devices = [
            Device(device=name, attributes={"line": f"L{i // 4}", "board": "ab"[i % 2], "os": "1"})
            for i, name in enumerate(self.names)
        ]

    def during(self, start, end=None):
        return np.array([start <= time and (end is None or time < end) for time in self.times])

    def when(self, rule):
        return np.array([rule(time) for time in self.local])

    def move(self, devices, rows, **sizes):
        for name, size in sizes.items():
            column = [metric.name for metric in METRICS].index(name)
            self.values[np.ix_(rows, list(devices), [column])] += np.reshape(size, (-1, 1, 1))

    def silence(self, devices, rows):
        self.present[np.ix_(rows, list(devices))] = False

    def change(self, devices, time, component, old, new, **more):
        self.changes += [
            Change(time=time, device=self.names[i], component=component, old=old, new=new, **more) for i in devices
        ]

    def stop(self, devices, start, end):
        self.silence(devices, self.during(start, end))
        self.change(devices, start, "maintenance", "", "", until=end)

    def events(self, origin=None, batch=10**6):
        times = np.array([int(time.timestamp()) for time in self.times])
        values = np.where(self.present[..., None], self.values, np.nan).astype(np.float32)
        kept = self.present.any(1)
        columns, seconds = tuple(metric.name for metric in METRICS), self.project.window.seconds
        windows = Windows(seconds, times[kept], self.names, columns, values[kept], self.present[kept])
        self.monitor = monitor = Monitor(self.project, METRICS, int(origin.timestamp() if origin else windows.times[0]))
        monitor.register(self.devices)
        events, changes = [], sorted(self.changes, key=lambda change: change.time)
        for start in range(times[0], times[-1] + 1, batch * seconds):
            events += monitor.feed(windows.between(start, start + batch * seconds), changes)
            changes = []
        return events + monitor.snapshot()

    def incidents(self, origin=None):
        return list({event.id: event for event in self.events(origin)}.values())
