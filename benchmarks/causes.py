"""Measures the ranking of causes: python -m benchmarks.causes PLANTS ... [--only PART ...] [--plot FILE.svg]

PLANTS are KIND:FIRST-LAST for synthetic plants of these seeds, or folders with `export/` and `truth.json`, joined by
commas. Each argument is scored as a whole, on first diagnoses. A missed incident counts as a wrong cause.

  tickets  with 0, 1, 3 and all tickets for each cause
  parts    with all tickets, but without the learnt weights, or without the order of the symptoms
  changes  the tidy seeds again, without tickets, and with ten harmless changes for each harmful one
  demo     the demo's faults without its tickets
  speed    with 10,000 cases
"""

import argparse
import tempfile
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from benchmarks import causes_speed
from benchmarks.causes_plants import Plant, plants
from benchmarks.causes_plot import calibration_plot
from benchmarks.process import run
from fleetwhy.demo import PROJECT_FILE, scenario
from fleetwhy_rootcause import learning
from fleetwhy_runtime.outbox import Journal
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.typed_names import fold

PARTS = ("tickets", "parts", "changes", "demo", "speed")
Pairs = list[tuple[dict, Diagnosis | None]]


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*cells) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def share(hits) -> str:
    hits = list(hits)
    return f"{fmean(hits):.3f} ({sum(hits)}/{len(hits)})" if hits else "–"


def place(fault: dict, diagnosis: Diagnosis | None) -> float:
    """Of the true cause, from 1."""
    names = [fold(factor.cause) for factor in diagnosis.causal_factors] if diagnosis else []
    return names.index(cause) + 1 if (cause := fold(fault["cause"])) in names else float("inf")


def blames_change(fault: dict, diagnosis: Diagnosis | None) -> bool:
    best = diagnosis and diagnosis.causal_factors[0]
    return (
        bool(best) and best.source == "change" and diagnosis.incident.changes[best.change].component == fault["change"]
    )


def scored(group: list[Plant], tickets: int | None = None) -> Pairs:
    return [pair for plant in group for pair in plant.pairs(plant.first_diagnoses(tickets), plant.truth["incidents"])]


def figures(pairs: Pairs) -> list[str]:
    known = [(fault, each) for fault, each in pairs if fault["in_history"]]
    leads = [(fault, each.causal_factors[0], place(fault, each) == 1) for fault, each in pairs if each]
    errors = [(best.confidence - right) ** 2 for _, best, right in leads if best.source == "cases"]
    return [
        share(each is not None for _, each in known),
        share(place(*pair) == 1 for pair in known),
        share(place(*pair) <= 3 for pair in known),
        share(best.source != "cases" or best.confidence < 0.5 for fault, best, _ in leads if not fault["in_history"]),
        f"{fmean(errors):.3f}" if errors else "–",
        share(best.source == "cases" and best.confidence >= 0.8 and not right for _, best, right in leads),
    ]


def claims(pairs: Pairs) -> list[tuple[float, bool]]:
    """Each listed cause from tickets: its confidence, and whether it was the true one."""
    factors = ((fault, factor) for fault, each in pairs if each for factor in each.causal_factors)
    return [(f.confidence, fold(f.cause) == fold(fault["cause"])) for fault, f in factors if f.source == "cases"]


def accuracy(names: list[str], only: list[str], plot: Path | None) -> None:
    scores = "Paged", "Cause first", "In first three", "New cause admitted", "Brier score", "Wrong at ≥ 0.8"
    head("Plants", "Tickets per cause", *scores)
    claimed = {1: [], 3: [], None: []}
    for name in names:
        group, label = list(plants(name)), " and ".join(Path(each).name for each in name.split(","))
        for tickets in (0, 1, 3, None) if "tickets" in only else (None,):
            row(label, "all" if tickets is None else tickets, *figures(pairs := scored(group, tickets)))
            claimed.get(tickets, []).extend(claims(pairs))
        if "parts" in only:
            with patch.object(learning, "_FEWEST", float("inf")):
                row(label, "all, weights not learnt", *figures(scored(group)))
            row(label, "all, order unknown", *figures(scored([plant.without_onsets() for plant in group])))
    if plot:
        plot.write_text(calibration_plot({key: each for key, each in claimed.items() if each}), encoding="utf-8")


def changes(names: list[str]) -> None:
    head("Plants without tickets", "A change did it, and ranks first", "None did, yet one ranks first")
    for name in (name for name in names if name.startswith("tidy:")):
        pairs = [
            pair
            for plant in plants(name, tickets=False, harmless_ratio=10)
            for pair in plant.pairs(plant.first_diagnoses(), plant.truth["history"] + plant.truth["incidents"])
        ]
        blamed = (each.causal_factors[0].source == "change" for fault, each in pairs if each and not fault["change"])
        row(name, share(blames_change(*pair) for pair in pairs if pair[0]["change"]), share(blamed))


def demo() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("demo", "--out", folder)
        with open_folder(Path(folder) / "data") as database, database.reading() as connection:
            events = [
                each for each in Journal("fleetwhy.incidents", 0).missed(connection) if isinstance(each, Incident)
            ]
    faults = [
        {"start": each.start.isoformat(), "end": (each.end or scenario.END).isoformat(), "devices": each.devices}
        for each in scenario.FAULTS
    ]
    plant = Plant(load_project(PROJECT_FILE).project, events, [], {})
    kinds = [
        [f.kind for f in each.causal_factors] if each else []
        for _, each in plant.pairs(plant.first_diagnoses(), faults)
    ]
    head("The demo without tickets", "True kind first", "Among the first two")
    row("Faults", *(share(f.cause in own[:n] for f, own in zip(scenario.FAULTS, kinds, strict=True)) for n in (1, 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plants", nargs="*")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw the calibration")
    options = parser.parse_args()
    if {"tickets", "parts"} & set(options.only):
        accuracy(options.plants, options.only, options.plot)
    if "changes" in options.only:
        changes(options.plants)
    if "demo" in options.only:
        demo()
    if "speed" in options.only:
        head("With 10,000 cases", "Median", "Slowest")
        causes_speed.measure(row)


if __name__ == "__main__":
    main()
