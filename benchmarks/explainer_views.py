"""What the dashboards' queries cost PostgreSQL on ten times the fleet: python -m benchmarks.explainer_views DIR

DIR is that of `benchmarks.explainer_growth`. Each dashboard is asked as it opens, for the fleet's last two days, so
only the windows of those are copied. The figures are the processor time of the database's process.
"""

import argparse
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import psutil
import psycopg
from sqlalchemy import select, true

from benchmarks.explainer_growth import GROWTHS, compare, fleet_in
from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy_runtime.settings import DatabaseSettings
from fleetwhy_runtime.store import views
from fleetwhy_runtime.store.database import Database, open_folder
from fleetwhy_runtime.store.fleet import fleet_time
from fleetwhy_runtime.store.layout import all_tables
from fleetwhy_runtime.store.postgres import open_postgres, prepare
from fleetwhy_schemas.base import utc
from tests.grafana.support import DASHBOARDS, PASSWORD, Board, as_reader

_RANGE = timedelta(days=2)
_READ = ("explained", "incident_devices", "devices", "changes", "columns", "windows", "rollup_days", "fleet")
_LEAST_SECONDS = 0.1
"""The system counts in hundredths, so a quick query is repeated."""


def load(folder: Path, target: Database) -> int:
    """Gives the fleet's time."""
    with open_folder(folder / "data") as source, source.reading() as reading, target.writing() as writing:
        end, cursor = fleet_time(reading).judged_until, writing.connection.driver_connection.cursor()
        for table in map(all_tables().tables.get, _READ):
            recent = table.c.start >= end - _RANGE.total_seconds() if table.name == "windows" else true()
            writing.execute(table.delete())
            with cursor.copy(f"COPY {table.name} ({', '.join(table.c.keys())}) FROM STDIN") as copy:
                for row in reading.execute(select(table).where(recent)):
                    copy.write_row(row)
            cursor.execute(f"ANALYZE {table.name}")
    return end


def queries(name: str) -> Iterator[tuple[str, list[str]]]:
    board = DASHBOARDS[name]
    yield from ((f"variable {each['name']}", [each["query"]]) for each in board["templating"]["list"])
    yield from ((f"marks {each['name']}", [each["target"]["rawSql"]]) for each in board["annotations"]["list"])
    yield from ((each["title"], [target["rawSql"] for target in each["targets"]]) for each in board["panels"])


def cost(reader: psycopg.Connection, board: Board, statements: list[str]) -> float:
    backend = psutil.Process(reader.info.backend_pid)
    began, rounds = sum(backend.cpu_times()[:2]), 0
    while (spent := sum(backend.cpu_times()[:2]) - began) < _LEAST_SECONDS:
        rounds += 1
        for each in statements:
            board.rows(each)
    return 1000 * spent / rounds


def milliseconds(postgres: Postgres, folder: Path) -> dict[str, float]:
    variables = {"URL": postgres.url, "PASSWORD": postgres.password, "SCHEMA": f"f{folder.name}"}
    settings = DatabaseSettings.read({f"FLEETWHY_DATABASE_{name}": value for name, value in variables.items()})
    with open_postgres(settings) as database:
        prepare(database, settings)
        end = utc(load(folder, database))
        with database.writing() as connection:
            role = views.set_up(connection, PASSWORD).role
    with as_reader(postgres, role) as reader:
        reader.execute("SET max_parallel_workers_per_gather = 0; SET statement_timeout = 0")
        boards = {name: Board(name, reader, end - _RANGE, end) for name in ("fleet", "comparison", "incident")}
        return {
            f"{name}: {title}": cost(reader, board, statements)
            for name, board in boards.items()
            for title, statements in queries(name)
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=GROWTHS)
    options = parser.parse_args()
    with scratch_folder("fleetwhy-bench-") as scratch:
        postgres = Postgres(scratch)
        try:
            postgres.start()
            is_met = compare(lambda size: milliseconds(postgres, fleet_in(options.folder, *size)), options.only)
        finally:
            postgres.stop()
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
