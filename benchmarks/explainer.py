"""How fast a large fleet's status and pages come while events arrive: python -m benchmarks.explainer DIR

DIR keeps the synthetic fleet of `benchmarks.explainer_fleet` (3.5 GB), which is built if it is not there. Each device
sends a window a minute in a request of its own, as agents do. Pages are found by following the links from `/`.
"""

import argparse
import html
import itertools
import json
import random
import re
import sqlite3
import subprocess
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from urllib.parse import urldefrag, urljoin, urlsplit

import httpx
import numpy as np
import psutil

from benchmarks.explainer_fleet import WEEK, build
from benchmarks.process import FLEETWHY
from fleetwhy_runtime.store.database import FILE_NAME
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc

STATUS_MS, PAGE_MS, PAGE_BYTES = 20, 500, 1_000_000
PACE = 60
"""Seconds in which the fleet sends one window."""
_POLLS_A_SECOND = 5
_VISITS = 20
_WIDEST = (
    "/fleet?span=112d",
    "/fleet?by=line&span=112d",
    "/compare?a=hardware=har-1&b=hardware=har-2&span=112d",
    "/patterns?span=112d",
    "/costs?span=112d",
    "/devices?name=st-a001&span=112d",
)
"""The most work that a form can ask for. No link leads there."""
_LINK = re.compile(r'<a [^>]*?href="([^"]*)"')


class Agents:
    """Each device repeats what it sent a week before."""

    def __init__(self, folder: Path, url: str) -> None:
        self._file, self._http = folder / "data" / FILE_NAME, httpx.Client(base_url=url, trust_env=False, timeout=600)
        [(self._start, self._seconds)] = self._select("SELECT judged_until, seconds FROM fleet")
        self._metrics: dict[str, str] = {}
        for back in range(4, 0, -1):  # a device misses a window now and then
            self._recall(self._start - back * self._seconds)

    def join(self) -> None:
        """All at once, so that the server waits for each of them from then on."""
        self._post(self._next_window())

    def send_until(self, stopped: Event) -> int:
        began, count = time.monotonic(), 0
        for event in itertools.chain.from_iterable(iter(self._next_window, None)):
            if stopped.wait(max(began + count * PACE / len(self._metrics) - time.monotonic(), 0)):
                break
            self._post([event])
            count += 1
        return count

    def _next_window(self) -> list[bytes]:
        self._recall(self._start - WEEK)
        start, self._start = utc(self._start), self._start + self._seconds
        return [
            wire.encode(wire.Window(device=name, start=start, seconds=self._seconds, metrics=json.loads(metrics)))
            for name, metrics in self._metrics.items()
        ]

    def _recall(self, start: int) -> None:
        self._metrics |= self._select("SELECT device, metrics FROM windows WHERE start = ?", start)

    def _select(self, query: str, *parameters: int) -> list[tuple]:
        with closing(sqlite3.connect(self._file)) as connection:
            return connection.execute(query, parameters).fetchall()

    def _post(self, events: list[bytes]) -> None:
        assert not self._http.post(wire.EVENTS_PATH, content=wire.batch(events)).raise_for_status().json()["refused"]


@contextmanager
def server(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [FLEETWHY, "serve", "--project", folder / "project.yaml", "--data", folder / "data", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1], psutil.Process(process.pid)
        finally:
            process.terminate()


def wait_until_idle(process: psutil.Process, http: httpx.Client) -> None:
    """At its first start the monitor learns from the stored windows, and the means for the pages are worked out."""
    while process.cpu_percent(5) > 5 or re.search('id="behind"|Nothing to show yet', http.get("/fleet").text):
        pass


def kind_of(url: str) -> str:
    """Pages of one kind differ only in an id, or in their query."""
    return re.sub(r"^(/[^/]+)/.+", r"\1/{id}", urlsplit(url).path)


def find_pages(http: httpx.Client) -> dict[str, list[str]]:
    """By kind. The links of the first three of each kind are followed."""
    found: dict[str, dict[str, None]] = defaultdict(dict, {"/": {"/": None}})
    waiting = deque(["/"])
    while waiting:
        page = waiting.popleft()
        for link in _LINK.findall(http.get(page).raise_for_status().text):
            url = urldefrag(urljoin(page, html.unescape(link))).url
            if url.startswith("/") and not url.startswith("/api/") and url not in (alike := found[kind_of(url)]):
                alike[url] = None
                waiting.extend([url] * (len(alike) <= 3))
    return {kind: list(urls) for kind, urls in sorted(found.items())}


def measure(http: httpx.Client, name: str, urls: list[str], pause: float, most_ms: int, most_bytes: float) -> bool:
    """Prints a row, and says whether it is within its limits."""
    times, sizes = [], []
    for url in urls:
        time.sleep(random.uniform(0, 2 * pause))  # so that it keeps no step with the agents
        began = time.perf_counter()
        sizes.append(len(http.get(url).raise_for_status().content))
        times.append(1000 * (time.perf_counter() - began))
    (median, slow), size = np.percentile(times, [50, 95]), np.percentile(sizes, 95)
    is_met = slow < most_ms and size < most_bytes
    print(f"| `{name}` | {len(urls)} | {median:.0f} | {slow:.0f} | {size / 1000:,.0f} | {'' if is_met else 'MISSED'} |")
    return is_met


def measure_all(http: httpx.Client) -> bool:
    print("| Route | Requests | Median, ms | 95th percentile, ms | kB | |\n|---|---|---|---|---|---|")
    polls = ["/api/v1/devices"] * (2 * PACE * _POLLS_A_SECOND)
    met = [measure(http, polls[0], polls, 1 / _POLLS_A_SECOND, STATUS_MS, np.inf)]
    devices, pages = list(http.get(polls[0]).json()), find_pages(http)
    incidents = http.get("/api/v1/incidents?limit=1000").json()["incidents"]
    pages["/incidents/{id}"] = [f"/incidents/{each['id']}" for each in incidents]
    pages["/api/v1/incidents?device"] = [f"/api/v1/incidents?device={name}" for name in devices]
    pages |= {path: [path] for path in (*_WIDEST, "/api/v1/lines", "/metrics")}
    for kind, urls in pages.items():
        visits = random.choices(urls, k=_VISITS if len(urls) == 1 else 2 * _VISITS)
        met.append(measure(http, kind, visits, 0.05, PAGE_MS, np.inf if ".csv" in kind else PAGE_BYTES))
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, stopped = parser.parse_args().folder, Event()
    if not (folder / "project.yaml").exists():
        build(folder)
    random.seed(0)
    with server(folder) as (url, process), httpx.Client(base_url=url, trust_env=False, timeout=600) as http:
        agents = Agents(folder, url)
        agents.join()
        wait_until_idle(process, http)
        before, began = http.get("/api/v1/status").json(), time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(agents.send_until, stopped)
            try:
                is_met = measure_all(http)
            finally:
                stopped.set()
        after, rate = http.get("/api/v1/status").json(), sending.result() / (time.monotonic() - began)
        print(f"\n{after['devices']:,} devices, {after['incidents']:,} incidents, {rate:.1f} events a second")
        print(f"The fleet's time went from {before['judged_until']} to {after['judged_until']}.")
        print(f"The server holds {process.memory_info().rss / 2**20:,.0f} MB.")
        print(f"Limits: device status {STATUS_MS} ms; a page {PAGE_MS} ms and {PAGE_BYTES / 1000:,.0f} kB.")
    raise SystemExit(not is_met or after["judged_until"] == before["judged_until"])


if __name__ == "__main__":
    main()
