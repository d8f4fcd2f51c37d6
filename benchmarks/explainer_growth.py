"""What each route costs on a fleet with ten times the devices or weeks: python -m benchmarks.explainer_growth DIR

DIR keeps four synthetic fleets (5 GB), which are built if they are not there. Incidents and changes grow with both.
The figures are processor time, client and server together, while no event arrives and no service works.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import httpx

from benchmarks.explainer_fleet import build
from fleetwhy.shells.server import Address, answering, listen
from fleetwhy_explainer.operator.rolling import Roller
from fleetwhy_explainer.web import Site
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.worker import Surroundings

GROWTHS = {"devices": ((100, 16), (1000, 16)), "weeks": ((100, 3), (100, 30))}
MOST_GROWTH = 11
_ROUNDS = 3
_OPERATOR = ("/fleet{}?", "/fleet{}?by=line&", "/compare{}?a=hardware=har-1&", "/patterns{}?", "/costs{}?")
ROUTES = (
    *(f"/api/v1/{name}" for name in ("devices", "devices/st-a001", "lines", "stops", "status", "report")),
    *(f"/api/v1/incidents{rest}" for rest in ("", "?limit=1000", "?device=st-a001", "/WORST")),
    *("/metrics", "/", "/incidents/WORST", "/objectives"),
    *(each.format(kind) + "span=112d" for each in (*_OPERATOR, "/devices{}?name=st-a001&") for kind in ("", ".csv")),
)


def fleet_in(folder: Path, devices: int, weeks: int) -> Path:
    if not ((own := folder / f"{devices}x{weeks}") / "project.yaml").exists():
        build(own, devices, weeks)
    return own


@contextmanager
def serving(folder: Path) -> Iterator[httpx.Client]:
    project, address = load_project(folder / "project.yaml").project, Address(port=0)
    with open_folder(folder / "data") as database, listen(address) as listener:
        roller = Roller(Surroundings(project, database, time.time, Event()))
        while roller.turn():
            pass
        site = Site(project, database, time.time, None, lambda: None, False, None)
        with (
            answering(site, address, listener) as url,
            httpx.Client(base_url=url, trust_env=False, timeout=600) as http,
        ):
            yield http


def milliseconds(folder: Path) -> dict[str, float]:
    """The least of a few rounds."""

    def once(url: str) -> float:
        began = time.process_time()
        http.get(url).raise_for_status()
        return 1000 * (time.process_time() - began)

    with serving(folder) as http:
        worst = max(http.get("/api/v1/incidents?limit=1000").json()["incidents"], key=lambda each: each["extent"])
        return {route: min(once(route.replace("WORST", worst["id"])) for _ in range(_ROUNDS)) for route in ROUTES}


def compare(measure: Callable[[tuple[int, int]], dict[str, float]], only: str | None) -> bool:
    """Prints a table for each kind of growth, and says whether all are within the limit."""
    growths = []
    for small, large in [GROWTHS[only]] if only else GROWTHS.values():
        before, after = measure(small), measure(large)
        print(f"\n| Devices and weeks | {small}, ms | {large}, ms | Growth |\n|---|---|---|---|")
        for name in before:
            growths.append(after[name] / before[name])
            print(f"| `{name}` | {before[name]:.1f} | {after[name]:.1f} | {growths[-1]:.1f} |", flush=True)
    return max(growths) <= MOST_GROWTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=GROWTHS)
    options = parser.parse_args()
    raise SystemExit(not compare(lambda size: milliseconds(fleet_in(options.folder, *size)), options.only))


if __name__ == "__main__":
    main()
