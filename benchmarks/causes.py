"""Measures the ranking of causes on synthetic plants: python -m benchmarks.causes accuracy|changes KIND:FIRST-LAST ...

`accuracy` varies the number of tickets, and sets scikit-learn's models beside the ranking. `changes` has no tickets,
and ten harmless changes for each harmful one. `speed` takes no plants. A missed incident counts as a wrong cause.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks import causes_models, causes_speed
from fleetwhy.export import read_export
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.ordering import in_order, known_at
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.names import fold
from fleetwhy_schemas.project import Project
from tests.simulator import simulate

TICKETS = (0, 1, 3, None)


@dataclass
class Plant:
    project: Project
    events: list[Incident]
    cases: list[Case]
    truth: dict

    def first_diagnoses(self, tickets: int | None) -> list[Diagnosis]:
        """With the first `tickets` of each cause, as they were filed."""
        seen, kept = Counter(), []
        for case in sorted(self.cases, key=known_at):
            seen[fold(case.cause)] += 1
            kept += [case] * (tickets is None or seen[fold(case.cause)] <= tickets)
        stage, first, settling = Diagnoses(self.project), {}, SETTLE_WINDOWS * self.project.window
        for event in in_order(self.events, kept):
            for each in (message for message in stage.feed(event) if isinstance(message, Diagnosis)):
                if each.incident.as_of <= each.incident.opened_at + settling:
                    first[each.incident.id] = each
        return [each for each in first.values() if not each.incident.recurrence]

    def pairs(self, diagnoses: list[Diagnosis], faults: list[dict]) -> list[tuple[dict, Diagnosis | None]]:
        """Each fault with the page that opened while it lasted, on most nearly its devices."""
        devices = {event.id: set(event.devices) for event in self.events}
        fits = []
        for place, fault in enumerate(faults):
            start, end = (datetime.fromisoformat(fault[edge]) for edge in ("start", "end"))
            for index, each in enumerate(diagnoses):
                ours, opened = devices[each.incident.id], each.incident.opened_at
                if start < opened <= end + 2 * self.project.window and ours.intersection(fault["devices"]):
                    overlap = len(ours.intersection(fault["devices"])) / len(ours.union(fault["devices"]))
                    fits.append((-overlap, opened, place, index))
        found = {}
        for _, _, place, index in sorted(fits):
            if place not in found and index not in found.values():
                found[place] = index
        return [(fault, diagnoses[found[place]] if place in found else None) for place, fault in enumerate(faults)]


def plants(name: str, **options) -> Iterator[Plant]:
    kind, seeds = name.split(":")
    first, last = map(int, seeds.split("-"))
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory() as folder:
            truth = simulate(folder, seed, kind=kind, **options)
            export = read_export(Path(folder))
        monitor = Monitor(export.project, export.metrics, int(export.windows.times[0]))
        monitor.register(export.devices)
        events = [*monitor.feed(export.windows, list(export.changes)), *monitor.snapshot()]
        yield Plant(export.project, events, list(export.cases), truth)


def names(diagnosis: Diagnosis | None) -> list[str]:
    return [fold(factor.cause) for factor in diagnosis.causal_factors] if diagnosis else []


def blames_change(fault: dict, diagnosis: Diagnosis | None) -> bool:
    best = diagnosis and diagnosis.causal_factors[0]
    return (
        bool(best) and best.source == "change" and diagnosis.incident.changes[best.change].component == fault["change"]
    )


def share(hits) -> str:
    hits = list(hits)
    return f"{sum(hits) / len(hits):.2f} ({sum(hits)}/{len(hits)})" if hits else "–"


def row(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def accuracy(groups: list[str], plot: Path | None) -> None:
    row("Plants", "Tickets per cause", "Cause first", "Cause or its change first", "In first three", "Wrong at ≥ 0.8")
    row(*["---"] * 6)
    claims, scored = {tickets: [] for tickets in TICKETS[1:]}, []
    for name in groups:
        group = list(plants(name))
        for tickets in TICKETS:
            pairs = []
            for plant in group:
                diagnoses = plant.first_diagnoses(tickets)
                pairs += (own := plant.pairs(diagnoses, plant.truth["incidents"]))
                scored += [(plant, diagnoses, own)] * (tickets is None)
            known = [(fault, each) for fault, each in pairs if fault["in_history"]]
            right = [names(each)[:1] == [fault["cause"]] or blames_change(fault, each) for fault, each in known]
            row(
                name,
                "all" if tickets is None else tickets,
                share(names(each)[:1] == [fault["cause"]] for fault, each in known),
                share(right),
                share(fault["cause"] in names(each)[:3] for fault, each in known),
                share(_confidently_wrong(fault, each) for fault, each in pairs if each),
            )
            claims.get(tickets, []).extend(causes_models.claims(pairs))
    causes_models.compare(scored, row, share)
    if plot:
        plot.write_text(causes_models.calibration_plot(claims), encoding="utf-8")


def _confidently_wrong(fault: dict, diagnosis: Diagnosis) -> bool:
    best = diagnosis.causal_factors[0]
    right = fold(best.cause) == fault["cause"] or blames_change(fault, diagnosis)
    return best.source != "unknown" and best.confidence >= 0.8 and not right


def changes(groups: list[str]) -> None:
    row("Plants", "A change did it, and ranks first", "None did, yet one ranks first")
    row(*["---"] * 3)
    for name in groups:
        pairs = [
            pair
            for plant in plants(name, tickets=False, harmless_ratio=10)
            for pair in plant.pairs(plant.first_diagnoses(0), plant.truth["history"] + plant.truth["incidents"])
        ]
        blamed = (each.causal_factors[0].source == "change" for fault, each in pairs if each and not fault["change"])
        row(name, share(blames_change(*pair) for pair in pairs if pair[0]["change"]), share(blamed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["accuracy", "changes", "speed"])
    parser.add_argument("plants", nargs="*")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="draw the calibration")
    options = parser.parse_args()
    if options.what == "accuracy":
        accuracy(options.plants, options.plot)
    elif options.what == "changes":
        changes(options.plants)
    else:
        causes_speed.measure(row)


if __name__ == "__main__":
    main()
