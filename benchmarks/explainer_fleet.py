"""A data folder with a large synthetic fleet, written straight into the store: python -m benchmarks.explainer_fleet DIR

One synthetic plant of 50 devices goes through the real stages. The fleet is copies of it under other names, each of
which shows other weeks of its life, so that their incidents fall on different days.
"""

import argparse
import json
import re
import shutil
import string
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar
from unittest.mock import patch

from pydantic_core import to_json
from sqlalchemy import Connection, update

from fleetwhy.export import Export, read_export
from fleetwhy.export.recording import recording
from fleetwhy.shells import answering, pipeline
from fleetwhy_explainer import Explainer
from fleetwhy_explainer.live.handler import ExplainerHandler
from fleetwhy_monitor.live.intake import Intake
from fleetwhy_monitor.live.told import tell
from fleetwhy_runtime.ordering import known_at
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.fleet import FleetTime, set_fleet_time
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import Event, content_id
from fleetwhy_schemas.plan import Plan
from tests.simulator import simulate

PLANT, WEEK = 50, 7 * 86400
_SEED = 25
"""A plant that works round the clock, with nine metrics."""
_NAMES = re.compile(r"\b(st|lin|fac)-(?=\d)")
"""Of its devices, lines and factories."""
_TIMES = re.compile(r"\d{4}-\d\d-\d\d(?=[T ]\d\d:)")
_E = TypeVar("_E", bound=Event)


@dataclass(frozen=True)
class Copy:
    number: int
    start: int
    end: int
    """The fleet's span. This copy fills it with what the plant saw `number` weeks later."""

    @property
    def letter(self) -> str:
        return string.ascii_lowercase[self.number]

    def holds(self, time: datetime) -> bool:
        return self.start <= time.timestamp() - self.number * WEEK < self.end

    def of(self, event: _E, key: str = "") -> _E:
        """`key` is the event's id."""
        text = _NAMES.sub(rf"\1-{self.letter}", event.model_dump_json())
        text = text.replace(f'"{key}"', f'"{content_id(key, self.number)}"') if key else text
        back = timedelta(weeks=self.number)
        text = _TIMES.sub(lambda day: str((datetime.fromisoformat(day[0]) - back).date()), text)
        return type(event).model_validate_json(text)


def build(folder: Path, devices: int = 1000, weeks: int = 16) -> None:
    """`project.yaml` is written last, so a folder that has it is whole."""
    shutil.rmtree(folder / "data", ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        simulate(scratch, _SEED, devices=PLANT, weeks=weeks + devices // PLANT, window_minutes=15)
        export = read_export(Path(scratch))
        start, plans = int(export.windows.times[0]), _plans(export)
        copies = [Copy(number, start, start + weeks * WEEK) for number in range(devices // PLANT)]
        with open_folder(folder / "data") as database:
            with database.writing() as connection:
                _store_facts(connection, export, copies)
                set_fleet_time(connection, FleetTime(export.windows.seconds, start, start, copies[0].end))
                _store_incidents(connection, export, plans, copies)
            with database.writing() as connection:
                _store_windows(connection, export, copies)
        shutil.copy(Path(scratch) / "project.yaml", folder)


def _plans(export: Export) -> list[Plan]:
    plans: list[Plan] = []

    class Recorder(Explainer):
        def feed(self, new: Iterable[Plan]) -> None:
            plans.extend(new)

    # A server gets a plan for every diagnosis, and a report only for those that it shows.
    with patch.multiple(answering, Explainer=Recorder, _shown=lambda events, _: range(len(events))):
        pipeline.explain(export)
    return plans


def _store_facts(connection: Connection, export: Export, copies: list[Copy]) -> None:
    def facts() -> Iterator[wire.Data]:
        yield from (wire.Column(name=name) for name in export.windows.columns)
        for copy in copies:
            yield from map(copy.of, export.devices)
            yield from (copy.of(change) for change in export.changes if copy.holds(change.time))
            yield from (copy.of(case, case.id) for case in export.cases if copy.holds(known_at(case)))

    events = [wire.ANY_EVENT.validate_json(wire.encode(each, wire.RECORDED)) for each in facts()]
    Intake(export.project).handle(connection, events, copies[0].end)
    connection.execute(update(tables.cases).values(waiting=False))
    connection.execute(update(tables.devices).values(reached=copies[0].end, seconds=export.windows.seconds))


def _store_incidents(connection: Connection, export: Export, plans: list[Plan], copies: list[Copy]) -> None:
    for copy in copies:
        own = [
            copy.of(plan, incident.id)
            for plan in plans
            if copy.holds((incident := plan.diagnosis.incident).as_of)
            and (incident.recurrence or copy.holds(incident.started_at))
        ]
        ExplainerHandler(export.project).handle(connection, own)
        for incident in {plan.diagnosis.incident.id: plan.diagnosis.incident for plan in own}.values():
            tell(connection, incident)


def _store_windows(connection: Connection, export: Export, copies: list[Copy]) -> None:
    """In the order in which a fleet would have sent them. The database does the copying."""
    run = connection.exec_driver_sql
    run("CREATE TEMP TABLE plant (start, device, metrics, PRIMARY KEY (start, device)) WITHOUT ROWID")
    windows = (each for each in recording(export, has_inferences=False) if isinstance(each, wire.Window))
    rows = [(int(each.start.timestamp()), each.device, to_json(each.metrics).decode()) for each in windows]
    run("INSERT INTO plant VALUES (?, ?, ?)", rows)
    shifts = json.dumps({copy.letter: copy.number * WEEK for copy in copies})
    for start in range(copies[0].start, copies[0].end, export.windows.seconds):
        run(
            "INSERT INTO windows (start, device, id, seconds, metrics, heartbeat, late)"
            " SELECT ?1, replace(device, '-', '-' || copy.key), ?2, ?3, metrics, 1, 0"
            " FROM json_each(?4) AS copy CROSS JOIN plant WHERE plant.start = ?1 + copy.value",
            (start, wire.RECORDED, export.windows.seconds, shifts),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--devices", type=int, default=1000, choices=range(PLANT, 26 * PLANT + 1, PLANT), metavar="N")
    parser.add_argument("--weeks", type=int, default=16)
    arguments = parser.parse_args()
    build(**vars(arguments))
    print(f"fleetwhy serve --project {arguments.folder}/project.yaml --data {arguments.folder}/data")


if __name__ == "__main__":
    main()
