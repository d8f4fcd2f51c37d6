"""What the dashboards' queries cost PostgreSQL on ten times the fleet: python -m benchmarks.explainer_views DIR

DIR is that of `benchmarks.explainer_growth`, which has rolled up its days. Each dashboard is asked as it opens, for the
fleet's last two days, so only the windows of those are copied. The figures are the median processor time of the
database's process, on Linux.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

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
_ROUNDS = 7
_LEAST_SECONDS = 0.1
"""A quick query is repeated."""

Size = tuple[int, int]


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


def cpu_seconds(reader: psycopg.Connection) -> float:
    """Elsewhere the system counts in hundredths, which is a third of the smaller fleet's slowest queries."""
    return int(Path(f"/proc/{reader.info.backend_pid}/schedstat").read_text().split()[0]) / 1e9


def cost(reader: psycopg.Connection, board: Board, statements: list[str]) -> float:
    began, times = cpu_seconds(reader), 0
    while (spent := cpu_seconds(reader) - began) < _LEAST_SECONDS:
        times += 1
        for each in statements:
            board.rows(each)
    return 1000 * spent / times


@contextmanager
def panels(postgres: Postgres, folder: Path) -> Iterator[dict[str, Callable[[], float]]]:
    """For each, what measures its milliseconds."""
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
        yield {
            f"{name}: {title}": partial(cost, reader, board, statements)
            for name, board in boards.items()
            for title, statements in queries(name)
        }


def milliseconds(postgres: Postgres, folder: Path, sizes: Sequence[Size]) -> dict[Size, dict[str, float]]:
    """The fleets take turns, so that a busy machine slows them alike."""
    with ExitStack() as stack:
        fleets = [stack.enter_context(panels(postgres, fleet_in(folder, *size))) for size in sizes]
        rounds = {name: [[fleet[name]() for fleet in fleets] for _ in range(_ROUNDS)] for name in fleets[0]}
    return {size: {name: median(each[at] for each in rounds[name]) for name in rounds} for at, size in enumerate(sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=GROWTHS)
    options = parser.parse_args()
    with scratch_folder("fleetwhy-bench-") as scratch:
        postgres = Postgres(scratch)
        try:
            postgres.start()
            sizes = [size for name, pair in GROWTHS.items() if options.only in (None, name) for size in pair]
            is_met = compare(milliseconds(postgres, options.folder, sizes).__getitem__, options.only)
        finally:
            postgres.stop()
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
