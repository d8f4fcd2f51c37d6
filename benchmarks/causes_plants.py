"""For `benchmarks.causes`: plants that the monitor has watched once, to be diagnosed many times."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from fleetwhy.export import read_export
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.ordering import in_order, known_at
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import fold
from tests.simulator import simulate


@dataclass
class Plant:
    project: Project
    events: list[Incident]
    cases: list[Case]
    truth: dict

    def first_diagnoses(self, tickets: int | None = None) -> list[Diagnosis]:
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

    def without_onsets(self) -> "Plant":
        def blind(event):
            symptoms = tuple(symptom.model_copy(update={"onset": None}) for symptom in event.symptoms)
            return event.model_copy(update={"symptoms": symptoms})

        return replace(self, events=list(map(blind, self.events)))


def plants(name: str, **options) -> Iterator[Plant]:
    """KIND:FIRST-LAST, or folders with `export/` and `truth.json`, joined by commas."""
    if ":" not in name:
        for folder in map(Path, name.split(",")):
            yield _watched(folder / "export", json.loads((folder / "truth.json").read_text()))
        return
    kind, seeds = name.split(":")
    first, last = map(int, seeds.split("-"))
    for seed in range(first, last + 1):
        with tempfile.TemporaryDirectory() as folder:
            yield _watched(Path(folder), simulate(folder, seed, kind=kind, **options))


def _watched(folder: Path, truth: dict) -> Plant:
    export = read_export(folder)
    monitor = Monitor(export.project, export.metrics, int(export.windows.times[0]))
    monitor.register(export.devices)
    events = [*monitor.feed(export.windows, list(export.changes)), *monitor.snapshot()]
    return Plant(export.project, events, list(export.cases), truth)
