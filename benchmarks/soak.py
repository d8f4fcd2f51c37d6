"""A synthetic fleet streams through Kafka while its parts are killed at random: python -m benchmarks.soak

At the end, all that was sent is looked up by its key, and the pages are held against `analyze`. Each service is spared
for one stretch of the run, so that a leak has time to show, and is killed after it, so that a young process with the
same history can be held against the old one.
"""

import argparse
import json
import logging
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from threading import Event, Thread

import httpx
import psutil
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from benchmarks.soak_memory import Sample, growth
from fleetwhy.commands.on_kafka import send
from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy.shells.pipeline import explain
from fleetwhy.stack.postgres import scratch_folder
from fleetwhy_runtime.shell import dead_letters
from fleetwhy_runtime.shell.broker import BrokerError
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from fleetwhy_schemas.fleet import Case, Change
from tests.kafka.support import SERVICES, Fleet, start_servers
from tests.simulator import simulate
from tests.waiting import until

SPARED = 0.4
"""Of the run."""
LOOK_EVERY, PATIENCE = 5, 1800


class Chaos(Thread):
    """Kills one part at a time, leaves it down for a while, and notes the services' memory."""

    def __init__(self, fleet, servers, options):
        super().__init__(daemon=True)
        self.fleet, self.servers, self.every = fleet, vars(servers), options.kill_every
        self.random, self.ended, self.done = random.Random(options.seed), Event(), 0.0
        self.spared_from = {each.name: self.random.uniform(0.1, 0.9 - SPARED) for each in fleet.services}
        self.kills, self.samples, self.file, self.incidents = Counter(), defaultdict(list), options.samples, 0

    def run(self):
        while self.watch(self.random.uniform(0.5, 1.5) * self.every):
            name, part = self.victim()
            part.stop() if name in self.servers else part.stop(signal.SIGKILL)
            self.kills[name] += 1
            print(f"{self.done:.0%} sent, {self.incidents} incidents: killed {name}", flush=True)
            if self.file:
                self.file.write_text(json.dumps(self.samples))
            self.ended.wait(self.random.uniform(0, 15))
            part.start()

    def victim(self):
        services = {each.name: each for each in self.fleet.services}
        for name, begin in self.spared_from.items():
            if self.done >= begin + SPARED:
                del self.spared_from[name]
                return name, services[name]
            if self.done > begin:
                del services[name]
        return self.random.choice([*self.servers.items(), *services.items()])

    def watch(self, seconds):
        """As a supervisor would, this starts a service again that has given up."""
        for _ in range(round(seconds / LOOK_EVERY)):
            with suppress(DBAPIError):
                self.incidents = self.fleet.status.incidents
            for each in self.fleet.services:
                if not each.is_running:
                    self.kills[f"{each.name} gave up"] += 1
                    each.start()
                with suppress(psutil.Error):
                    process = psutil.Process(each.child.pid)
                    age, size = time.time() - process.create_time(), process.memory_info()
                    self.samples[each.name].append(Sample(age, self.incidents, size.rss / 1e6, size.shared / 1e6))
            with suppress(httpx.TransportError):  # so that the explainer keeps what it keeps for its readers
                httpx.get(f"{self.fleet.url}/api/v1/devices", trust_env=False, verify=False)
            if self.ended.wait(LOOK_EVERY):
                return False
        return True


def stream(fleet, export, chaos, seconds):
    """Like an agent, it sends a batch again until the broker has taken it. Gives the keys of what it sent."""
    sent, began = defaultdict(set), time.monotonic()
    with fleet.connected() as broker:
        events = recording(export, False, lambda done: setattr(chaos, "done", done))
        for done, batch in ((done, list(group)) for done, group in groupby(events, lambda _: chaos.done)):
            time.sleep(max(began + done * seconds - time.monotonic(), 0))
            until(lambda batch=batch: delivered(broker, batch), PATIENCE)
            sent["windows"] |= {(x.device, int(x.start.timestamp())) for x in batch if isinstance(x, wire.Window)}
            for name, kind in (("changes", Change), ("cases", Case)):
                sent[name] |= {(wire.wrap(x, wire.RECORDED)[0],) for x in batch if isinstance(x, kind)}
    return sent


def delivered(broker, batch):
    with suppress(BrokerError):
        send(broker, batch)
        return True
    return False


def reconcile(fleet, export, sent):
    faults, windows = {}, tables.windows.c
    keys = {"windows": (windows.device, windows.start), "changes": [tables.changes.c.id], "cases": [tables.cases.c.id]}
    with fleet.database.reading() as connection:
        for name, key in keys.items():
            stored = Counter(map(tuple, connection.execute(select(*key))))
            faults[f"{name} lost"] = len(sent[name] - stored.keys())
            faults[f"{name} stored twice"] = stored.total() - len(stored)
    expected, found = explain(export).incidents, fleet.incidents()
    by_id = {each.id: each for each in expected}
    with fleet.connected() as broker:
        dead = len(list(dead_letters.waiting(broker)))
    print(*(f"{len(each):,} {name} sent," for name, each in sent.items()), f"and {len(expected)} incidents expected")
    return faults | {
        "windows late": fleet.status.late_windows,
        "dead letters": dead,
        "pages lost": len(by_id.keys() - {each.id for each in found}),
        "pages too many": len(found) - len(by_id.keys() & {each.id for each in found}),
        "pages that differ": sum(by_id.get(each.id, each) != each for each in found),
    }


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--weeks", type=int, default=6, help="of hourly windows, which are spread over the minutes")
    parser.add_argument("--kill-every", type=float, default=50, help="seconds, on average")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--samples", type=Path, help="a JSON file for each service's ages, incidents and megabytes")
    return parser.parse_args()


def main() -> None:
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it takes its servers with it
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # it tells of each try while the broker is down
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder("fleetwhy-soak-"))
        simulate(folder / "export", options.seed, devices=options.devices, weeks=options.weeks, window_minutes=60)
        export = read_export(folder / "export")
        servers = start_servers(folder, stack)
        fleet = Fleet(servers, folder, stack, project=folder / "export/project.yaml", kafka_session_seconds=15)
        fleet.start(*SERVICES, "generator")
        chaos, began = Chaos(fleet, servers, options), time.monotonic()
        chaos.start()
        try:
            sent = stream(fleet, export, chaos, options.minutes * 60)
        finally:
            chaos.ended.set()
            chaos.join()
        print(f"Streamed for {(time.monotonic() - began) / 60:.0f} minutes. Killed: {dict(chaos.kills)}")
        growths = {name: growth(samples) for name, samples in chaos.samples.items()}
        for name, each in growths.items():
            print(f"{name}: {'flat' if each.is_flat else 'NOT FLAT'}: {each}", flush=True)
        fleet.until(lambda: all(each.is_healthy() for each in fleet.services), PATIENCE)
        fleet.until(lambda: not (now := fleet.status).replaying and not now.waiting_messages, PATIENCE)
        faults = reconcile(fleet, export, sent)
    print(", ".join(f"{count} {name}" for name, count in faults.items()))
    raise SystemExit(any(faults.values()) or not all(each.is_flat for each in growths.values()))


if __name__ == "__main__":
    main()
