"""How long a live window waits while the monitor learns again: python -m benchmarks.rebuild

Three days of a real agent's windows are in SQLite, and times are CPU-seconds of the step per fleet. Without a stand-in
the shell's clock stands still, so the monitor never loses patience. `--pages` scores the stand-in of an upgrade, and
monitors that have learnt from more or less history.
"""

from benchmarks import agent_windows  # isort: skip (it turns onnxruntime's telemetry off)

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path

from sqlalchemy import delete, func, select
from threadpoolctl import threadpool_limits

from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy_monitor.live.fleet_step import PATIENCE, FleetStep
from fleetwhy_monitor.live.intake import Intake
from fleetwhy_monitor.live.sketch import Sketch
from fleetwhy_monitor.live.watches import SHORTEST_REBUILD
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_runtime.incoming import read
from fleetwhy_runtime.store import rebuilds, tables
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.fleet import FleetTime, fleet_time, known_columns
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import Project
from tests.simulator import simulate

DAY, TUESDAY, WINDOW = 86_400, 1_800_316_800, 600
LARGE, LARGE_WINDOW = 100_000, 60
STORED = 3 * DAY


def project(objective):
    return Project(window=f"{WINDOW}s", metrics={"f1": {"better": "higher", "objective": objective}})


def store(database, project, events, now, source="benchmark"):
    with database.writing() as connection:
        assert not Intake(project).handle(connection, [read(wire.encode(each, source)) for each in events], now)


class Fleet:
    def __init__(self, database, devices):
        self.database, self.devices, self.recorded = database, devices, agent_windows.record(20)
        self.step, self.now, self.reported = FleetStep(project(0)), TUESDAY, TUESDAY

    def report(self):
        sent = (self.recorded[hash((at, self.reported)) % len(self.recorded)] for at in range(self.devices))
        fields = {"start": utc(self.reported), "seconds": WINDOW}
        windows = [agent_windows.resent(each, device=f"d{at}", **fields) for at, each in enumerate(sent)]
        self.now = self.reported = self.reported + WINDOW
        store(self.database, project(0), windows, self.now)

    def work(self):
        began = time.process_time()
        with self.database.writing() as connection:
            self.step.step(connection, self.now)
        return time.process_time() - began

    def judge(self):
        """The seconds until all that was reported is judged."""
        seconds = 0.0
        while (at := self.read(fleet_time)) is None or at.judged_until < self.reported:
            seconds += self.work()
            self.now += 60 * (at is None)  # a new server waits for further devices
        return seconds

    def read(self, what):
        with self.database.reading() as connection:
            return what(connection)

    def edit(self):
        self.step.follow(project(self.now % DAY / DAY / 100))

    def upgrade(self):
        with self.database.writing() as connection:
            connection.execute(delete(tables.checkpoints))
        self.step = FleetStep(project(0))

    def lose_patience(self):
        while not (rebuild := self.read(rebuilds.under_way)) or not rebuild.is_slow:
            self.work()
            self.now += PATIENCE * bool(rebuild)


def saved(connection):
    return connection.scalar(select(func.sum(func.length(tables.checkpoints.c.state))))


def waits(folder, devices):
    with open_folder(folder) as database:
        fleet = Fleet(database, devices)
        for _ in range(windows := STORED // WINDOW):
            fleet.report()
        fleet.judge()
        live = min(fleet.report() or fleet.judge() for _ in range(5))
        print(f"{devices} devices, {windows} windows each; judging one takes {live / devices * 1e6:.0f} µs a device")
        for cause in (fleet.edit, fleet.upgrade):
            cause()
            fleet.report()
            before = fleet.judge()
            cause()
            fleet.lose_patience()
            fleet.report()
            first, steps = fleet.judge(), []
            while fleet.read(rebuilds.under_way):
                steps += [fleet.work()]
                if len(steps) % 4 == 0:
                    fleet.report()
                    fleet.judge()
            print(
                f"{cause.__name__}: a window waits {before:.2f} s without a stand-in; with one {first:.2f} s after the "
                f"patience, and later for one step, the longest of which takes {max(steps):.2f} s and the hand-over "
                f"{steps[-1]:.2f} s, for a checkpoint of {fleet.read(saved) / 1e6:.0f} MB"
            )
            scale = LARGE / devices
            on_paper(live * scale, before / windows * scale, first * scale, steps[-1] * scale)


def on_paper(live, learn, first, hand_over):
    """`live` and `learn` are the seconds for one window of the fleet, which is a step at this size."""
    windows = SHORTEST_REBUILD / LARGE_WINDOW
    gain = (LARGE_WINDOW - live) / learn - 1
    lasts = f"{windows / gain * LARGE_WINDOW / 3600:.1f} h" if gain > 0 else "for ever"
    print(
        f"  {LARGE:,} devices with windows of {LARGE_WINDOW} s: {windows * learn / 3600:.1f} h without a stand-in; "
        f"with one {PATIENCE + learn + first:.0f} s at first, then {live:.0f} s to judge and up to {learn:.0f} s for a "
        f"step, {hand_over:.0f} s to hand over; it stands in {lasts}"
    )


def of_stand_in(connection, export, time, until):
    sketch = Sketch(export.project, time, known_columns(connection), [])
    while sketch.position < until:
        yield from sketch.feed(connection, sketch.read(connection, time, sketch.reach(connection, time, until)))


def of_monitor(export, start, until):
    monitor = Monitor(export.project, export.metrics, start)
    monitor.register(export.devices)
    return monitor.feed(export.windows.between(start, until), [c for c in export.changes if c.time < utc(until)])


def is_about(page, fault):
    start, end = (datetime.fromisoformat(fault[key] or "9999-01-01T00:00Z") for key in ("start", "end"))
    return start <= page.opened_at and page.started_at < end and not set(page.devices).isdisjoint(fault["devices"])


def score(folder, kind, seed):
    """Two days after an upgrade, for five upgrades of one plant."""
    truth = simulate(folder, seed, devices=32, weeks=7, kind=kind, window_minutes=10, tickets=False)
    export, faults, counts = read_export(folder), truth["history"] + truth["incidents"], Counter()
    origin = int(export.windows.times[0])
    sampled = replace(export, windows=export.windows.between(origin + 28 * DAY, origin + 47 * DAY))
    events = recording(sampled, has_inferences=False)
    with open_folder(folder / "data") as database:
        while batch := list(islice(events, 5000)):
            store(database, export.project, batch, 0, wire.RECORDED)
        for since in range(origin + 35 * DAY, origin + 45 * DAY, 55 * 3600):
            until = since + 2 * DAY
            new = [each for each in faults if since < datetime.fromisoformat(each["start"]).timestamp() < until]
            counts.update({"device-days": 2 * len(export.windows.devices), "faults": len(new)})
            with database.writing() as connection:
                grid = FleetTime(WINDOW, origin, origin, since)
                said = {"the stand-in": list(of_stand_in(connection, export, grid, until))}
            for days in (3, 14, SHORTEST_REBUILD // DAY):
                said[f"{days} days"] = of_monitor(export, since - days * DAY, until)
            said["all history"] = of_monitor(export, origin, until)
            for name, incidents in said.items():
                pages = {each.id: each for each in incidents if each.opened_at > utc(since)}.values()
                counts[f"found by {name}"] += sum(any(is_about(p, fault) for p in pages) for fault in new)
                counts[f"other pages by {name}"] += sum(not any(is_about(p, f) for f in faults) for p in pages)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=400)
    parser.add_argument("--pages", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        if not options.pages:
            waits(Path(name), options.devices)
        for kind in ("rough", "healthy") if options.pages else ():
            counts = Counter()
            for seed in range(21, 27):
                counts.update(score(Path(name, f"{kind}{seed}"), kind, seed))
            print(f"{kind}:", ", ".join(f"{count} {what}" for what, count in counts.items()), flush=True)


if __name__ == "__main__":
    main()
