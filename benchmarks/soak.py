"""A synthetic fleet streams through Kafka while its parts are killed at random: python -m benchmarks.soak

At the end, each window that was sent is looked up by device and start, and the pages are held against `analyze`.
"""

import argparse
import logging
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from itertools import groupby
from threading import Event, Thread
from types import SimpleNamespace

import psutil
from sqlalchemy import select

from fleetwhy.export import read_export
from fleetwhy.on_kafka import send
from fleetwhy.pipeline import explain
from fleetwhy.recording import recording
from fleetwhy.stack.kafka import Kafka
from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy.stack.processes import free_port
from fleetwhy_runtime.shell import dead_letters
from fleetwhy_runtime.shell.broker import BrokerError
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from tests.kafka.support import SERVICES, Fleet, until
from tests.simulator import simulate

QUARTERS = 4
MOST_GROWTH = 1.25
"""Of a service's peak memory, from the third quarter to the last. The monitor's fills up over its first weeks."""


class Chaos(Thread):
    """Kills one part at a time, leaves it down for a while, and notes the services' memory."""

    def __init__(self, fleet, servers, options):
        super().__init__(daemon=True)
        self.fleet, self.servers, self.every = fleet, vars(servers), options.kill_every
        self.random, self.ended, self.quarter = random.Random(options.seed), Event(), 0
        self.kills, self.peaks = Counter(), defaultdict(lambda: [0.0] * QUARTERS)

    def run(self):
        while self.watch(self.random.uniform(0.5, 1.5) * self.every):
            name, part = self.random.choice([*self.servers.items(), *((s.name, s) for s in self.fleet.services)])
            part.stop() if name in self.servers else part.stop(signal.SIGKILL)
            self.kills[name] += 1
            self.ended.wait(self.random.uniform(0, 15))
            part.start()

    def watch(self, seconds):
        """As a supervisor would, this starts a service again that has given up."""
        for _ in range(round(seconds)):
            for each in self.fleet.services:
                if not each.is_running:
                    self.kills[f"{each.name} gave up"] += 1
                    each.start()
                with suppress(psutil.Error):
                    peaks = self.peaks[each.name]
                    peaks[self.quarter] = max(peaks[self.quarter], psutil.Process(each.child.pid).memory_info().rss)
            if self.ended.wait(1):
                return False
        return True


def stream(fleet, export, chaos, seconds):
    """Like an agent, it sends a batch again until the broker has taken it. Gives what it sent, by device and start."""
    sent, began, share = set(), time.monotonic(), 0.0

    def progress(done):
        nonlocal share
        share = done

    with fleet.connected() as broker:
        for done, events in groupby(recording(export, False, progress), lambda _: share):
            batch, chaos.quarter = list(events), min(int(done * QUARTERS), QUARTERS - 1)
            time.sleep(max(began + done * seconds - time.monotonic(), 0))
            until(lambda batch=batch: delivered(broker, batch))
            sent |= {(each.device, int(each.start.timestamp())) for each in batch if isinstance(each, wire.Window)}
    return sent


def delivered(broker, batch):
    with suppress(BrokerError):
        send(broker, batch)
        return True
    return False


def reconcile(fleet, export, sent):
    c = tables.windows.c
    stored = Counter(fleet.read(lambda connection: list(map(tuple, connection.execute(select(c.device, c.start))))))
    expected, found = explain(export).incidents, fleet.incidents()
    by_id = {each.id: each for each in expected}
    with fleet.connected() as broker:
        dead = len(list(dead_letters.waiting(broker)))
    print(f"{len(sent):,} windows sent, and {len(expected)} incidents expected")
    return {
        "windows lost": len(sent - stored.keys()),
        "windows stored twice": stored.total() - len(stored),
        "windows late": fleet.status.late_windows,
        "dead letters": dead,
        "pages lost": len(by_id.keys() - {each.id for each in found}),
        "pages too many": len(found) - len(by_id.keys() & {each.id for each in found}),
        "pages that differ": sum(by_id.get(each.id, each) != each for each in found),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--weeks", type=int, default=6, help="of hourly windows, which are spread over the minutes")
    parser.add_argument("--kill-every", type=float, default=60, help="seconds, on average")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it would tell of each try while the broker is down
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder("fleetwhy-soak-"))
        simulate(folder / "export", options.seed, devices=options.devices, weeks=options.weeks, window_minutes=60)
        export = read_export(folder / "export")
        servers = SimpleNamespace(postgres=Postgres(folder), kafka=Kafka(folder, {"PLAINTEXT": free_port()}))
        for server in vars(servers).values():
            stack.callback(server.stop)
            server.start()
        fleet = Fleet(servers, folder, stack, project=folder / "export/project.yaml", kafka_session_seconds=15)
        fleet.start("monitor", *SERVICES)
        chaos, began = Chaos(fleet, servers, options), time.monotonic()
        chaos.start()
        try:
            sent = stream(fleet, export, chaos, options.minutes * 60)
        finally:
            chaos.ended.set()
            chaos.join()
        print(f"Streamed for {(time.monotonic() - began) / 60:.0f} minutes. Killed: {dict(chaos.kills)}", flush=True)
        fleet.until(lambda: all(each.is_healthy() for each in fleet.services))
        fleet.until(lambda: not (now := fleet.status).replaying and not now.waiting_messages)
        faults = reconcile(fleet, export, sent)
    print(", ".join(f"{count} {name}" for name, count in faults.items()))
    for name, peaks in chaos.peaks.items():
        print(f"{name}, peak MB in each quarter:", *(round(each / 1e6) for each in peaks))
    raise SystemExit(any(faults.values()) or any(each[-1] > MOST_GROWTH * each[-2] for each in chaos.peaks.values()))


if __name__ == "__main__":
    main()
