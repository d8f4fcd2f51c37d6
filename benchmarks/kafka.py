"""The monitor on a real broker and database, with a synthetic fleet: python -m benchmarks.kafka

The fleet's history is written straight into the database, and the monitor learns from all of it. The windows that are
timed go through Kafka, as agents send them.
"""

import argparse
import asyncio
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from sqlalchemy import text

from benchmarks import agent_windows
from fleetwhy.client import connect
from fleetwhy.commands.on_kafka import send
from fleetwhy.stack.postgres import scratch_folder
from fleetwhy.stack.processes import Process
from fleetwhy_runtime.settings import KafkaSettings
from fleetwhy_runtime.shell.broker import EVENTS, Outgoing
from fleetwhy_runtime.shell.consumer import faust_app, new_loop
from fleetwhy_runtime.store.positions import has_passed
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from tests.kafka.support import PAST, SERVICES, Fleet, start_servers
from tests.waiting import until

LEAST_SHARE, MOST_MEGABYTES, MOST_SECONDS = 1 / 3, 1000, 5
TIMED_WINDOWS = 5


def do_nothing(every: int) -> None:
    """A Faust agent with the monitor's settings. After `every` messages, it prints its CPU-seconds."""
    asyncio.set_event_loop(loop := new_loop())
    settings = KafkaSettings.read()
    app = faust_app(settings, "nothing", ".")

    async def count(stream):
        seen = 0
        async for _ in stream:
            if (seen := seen + 1) % every == 0:
                print("cpu", time.process_time(), flush=True)

    app.agent(app.topic(settings.named(EVENTS)), name="nothing")(count)
    app.finalize()
    loop.run_until_complete(app.start())
    loop.run_forever()


class Plant:
    def __init__(self, fleet, broker, options):
        self.fleet, self.broker, self.seconds = fleet, broker, options.minutes * 60
        self.devices = [f"d{number}" for number in range(options.devices)]
        self.metrics = [f"m{number}" for number in range(options.metrics)]
        self.now = PAST + int(options.days * 86400) // self.seconds * self.seconds
        self.random = np.random.default_rng(0)
        self.recorded = agent_windows.record(100) if options.agents else []

    def learn(self):
        noise = "round((97 + 2 * (random() + random() + random()))::numeric, 3)"
        metrics = ", ".join(f"'{name}', {noise}" for name in self.metrics)
        with self.fleet.database.writing() as connection:
            rows = f"""
                INSERT INTO windows (start, device, id, seconds, metrics, heartbeat, late)
                SELECT start, 'd' || number, '{wire.RECORDED}', {self.seconds},
                       json_build_object({metrics}), true, false
                FROM generate_series({PAST}, {self.now - 1}, {self.seconds}) start,
                     generate_series(0, {len(self.devices) - 1}) number"""
            connection.execute(text(rows))
            connection.execute(text("ANALYZE windows"))
        self.broker.send(EVENTS, self.window())
        send(self.broker, [wire.Progress(until=utc(self.now), devices=len(self.devices), done=True)])
        self.settle()
        if self.recorded:  # drift gets its first value in the second window, and a new metric makes the monitor rebuild
            self.broker.send(EVENTS, self.window())
            self.settle()

    def window(self, faulty=range(0)):
        values = 97 + 2 * self.random.random((len(self.devices), len(self.metrics), 3)).sum(axis=2)
        values[list(faulty), 0] -= 30
        start, self.now = utc(self.now), self.now + self.seconds
        windows = (
            wire.Window(
                device=name, start=start, seconds=self.seconds, metrics=dict(zip(self.metrics, row, strict=True))
            )
            for name, row in zip(self.devices, values.round(3).tolist(), strict=True)
        )
        if self.recorded:
            picks = self.random.integers(len(self.recorded), size=len(self.devices))
            windows = (
                agent_windows.resent(
                    self.recorded[pick], device=each.device, start=start, seconds=self.seconds, metrics=each.metrics
                )
                for pick, each in zip(picks, windows, strict=True)
            )
        return [Outgoing(wire.encode(each), each.device.encode()) for each in windows]

    def settle(self):
        until(lambda: (now := self.fleet.status).judged_until == utc(self.now) and not now.waiting_messages, 7200)

    def time_to_page(self, server, faulty, in_a_burst):
        """From the last message of the window that opens an incident."""
        for _ in range(30):
            *most, last = self.window(faulty)
            ends = self.broker.send(EVENTS, most)
            if not in_a_burst:
                until(lambda ends=ends: self.fleet.read(lambda connection: has_passed(connection, EVENTS, ends)))
            self.broker.send(EVENTS, [last])
            began = time.perf_counter()
            self.settle()
            if any(self.devices[faulty[-1]] in each.devices for each in server.report().incidents):
                return time.perf_counter() - began
        return float("inf")


def rates(plant, monitor, folder):
    """Messages a CPU-second, of the monitor and of the agent that does nothing, over the same messages."""
    size, process = len(plant.devices), psutil.Process(monitor.child.pid)
    messages = [each for _ in range(TIMED_WINDOWS) for each in plant.window()]
    before = sum(process.cpu_times()[:2])
    plant.broker.send(EVENTS, messages)
    plant.settle()
    used = sum(process.cpu_times()[:2]) - before
    variables = plant.fleet.variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", f"from benchmarks.kafka import do_nothing; do_nothing({size})"]
    nothing = Process("the idle agent", command, folder / "nothing.log", env=variables, cwd=folder)

    def marks():
        return [float(line[4:]) for line in nothing.log.read_text().splitlines() if line.startswith("cpu ")]

    nothing.start()
    try:
        nothing.wait_until(lambda: len(marks()) > TIMED_WINDOWS)
    finally:
        nothing.stop(9)
    return len(messages) / used, len(messages) / (marks()[TIMED_WINDOWS] - marks()[0])


def peak_megabytes(service):
    status = Path(f"/proc/{service.child.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=10_000)
    parser.add_argument("--metrics", type=int, default=4, help="the first is an objective")
    parser.add_argument("--minutes", type=int, default=1, help="of a window")
    parser.add_argument("--days", type=float, default=1.1, help="of history; memory is at its most after one")
    parser.add_argument("--agents", action="store_true", help="windows on Kafka also carry an agent's summaries")
    options = parser.parse_args()
    print(", ".join(f"{value:,} {name}" for name, value in vars(options).items()), flush=True)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder("fleetwhy-benchmark-"))
        servers = start_servers(folder, stack)
        project = folder / "project.yaml"
        project.write_text(f"window: {options.minutes}m\nmetrics: {{m0: {{better: higher, objective: 90}}}}")
        fleet = Fleet(servers, folder, stack, project=project, kafka_session_seconds=15)
        monitor, *_ = fleet.start(*SERVICES)
        plant, server = (
            Plant(fleet, stack.enter_context(fleet.connected()), options),
            stack.enter_context(connect(fleet.url)),
        )
        plant.learn()
        print(f"{peak_megabytes(monitor):.0f} MB at the peak while learning", flush=True)
        rate, idle = rates(plant, monitor, folder)
        print(
            f"{rate:,.0f} messages a CPU-second, and {idle:,.0f} doing nothing: {rate / idle:.2f} (at least 0.33)",
            flush=True,
        )
        spread = plant.time_to_page(server, range(5), in_a_burst=False)
        print(f"{spread:.1f} s from the last message to a readable incident (at most {MOST_SECONDS})", flush=True)
        burst = plant.time_to_page(server, range(5, 10), in_a_burst=True)
        print(f"{burst:.1f} s if the whole fleet sends at the same moment")
        megabytes = peak_megabytes(monitor)
        print(f"{megabytes:.0f} MB at the peak (at most {MOST_MEGABYTES}); {fleet.status.late_windows} late windows")
    raise SystemExit(rate / idle < LEAST_SHARE or megabytes > MOST_MEGABYTES or max(spread, burst) > MOST_SECONDS)


if __name__ == "__main__":
    main()
