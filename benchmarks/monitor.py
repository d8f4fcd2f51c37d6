"""The monitor alone on synthetic fleets, fed a window at a time as a server does: python -m benchmarks.monitor

Lines have 8 devices and sites 200. Each line has a fault every 30 days, and each device a change every day.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from resource import RUSAGE_SELF, getrusage

import numpy as np

from fleetwhy_monitor.monitor import Monitor
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.project import Project

DAY, MONDAY = 86_400, 1_704_067_200
METRICS, LINE, SITE, FAULT_WINDOWS = 15, 8, 200, 40


def watch(devices: int, minutes: int, days: float, paging: int) -> str:
    random, seconds = np.random.default_rng(0), 60 * minutes
    metrics = [Metric(f"m{at}", pages_when="higher" if at < paging else None) for at in range(METRICS)]
    names, columns = tuple(f"d{at:06}" for at in range(devices)), tuple(metric.name for metric in metrics)
    noise, present = random.standard_normal((devices + 1000, METRICS), np.float32), np.ones((1, devices), bool)
    before, monitor = getrusage(RUSAGE_SELF).ru_maxrss, Monitor(Project(window=f"{minutes}m"), metrics, MONDAY)
    monitor.register(
        Device(device=name, attributes={"line": str(at // LINE), "site": str(at // SITE), "board": str(at % 7)})
        for at, name in enumerate(names)
    )
    faults, ends = np.zeros((devices // LINE, 1, METRICS), np.float32), np.zeros(devices // LINE)
    costs, pages, planted = [], set(), 0
    for window, start in enumerate(range(MONDAY, MONDAY + int(days * DAY), seconds)):
        is_settled = start >= MONDAY + DAY
        faults[ends == window] = 0
        for line in np.flatnonzero(is_settled & (ends < window) & (random.random(len(ends)) < seconds / (30 * DAY))):
            faults[line, 0, [random.integers(paging), *random.choice(METRICS, 3)]] = 8
            ends[line], planted = window + FAULT_WINDOWS, planted + 1
        values = noise[random.integers(len(noise), size=(len(ends), LINE))] + faults
        changes = [
            Change(time=utc(start), device=names[at], component="os", new=str(window // 8))
            for at in np.flatnonzero(random.random(devices) < seconds / DAY)
        ]
        windows = Windows(seconds, np.array([start]), names, columns, values.reshape(1, devices, METRICS), present)
        began = time.process_time()
        pages.update(incident.id for incident in monitor.feed(windows, changes))
        costs += [time.process_time() - began] * is_settled
    peak = (getrusage(RUSAGE_SELF).ru_maxrss - before) * 1024
    return (
        f"{devices:,} devices: {np.mean(costs) / devices * 1e6:.1f} µs a device-window after the first day, "
        f"the slowest window {max(costs):.2f} s; at most {peak / 1e6:,.0f} MB, {peak / devices / METRICS:,.0f} bytes a "
        f"series; {len(pages)} pages for {planted} faults"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", type=int, nargs="*", default=[1000, 10_000], help=f"multiples of {LINE}")
    parser.add_argument("--minutes", type=int, default=1, help="the length of a window")
    parser.add_argument("--days", type=float, default=2.1, help="more than 1")
    parser.add_argument("--paging", type=int, default=1, help=f"how many of the {METRICS} metrics can page")
    options = parser.parse_args()
    for devices in options.devices:
        with ProcessPoolExecutor(1) as pool:  # for a peak of memory of its own
            print(pool.submit(watch, devices, options.minutes, options.days, options.paging).result(), flush=True)


if __name__ == "__main__":
    main()
