"""A large fleet's summaries are measured in parts, and never all parsed at once."""

import weakref

import pytest
from sqlalchemy import select

from fleetwhy_monitor.live import measuring
from fleetwhy_monitor.live.measuring import Measuring
from fleetwhy_monitor.measures import Measurer, Summarised
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.fleet import FleetTime
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.summary import InferenceSummary, NumberInputs
from tests.server.support import PROJECT, START, WINDOW


def summary(mean):
    numbers = {"count": (99,), "missing": (0,), "squares": (98,), "lowest": (mean - 3,), "highest": (mean + 3,)}
    return InferenceSummary(count=99, numbers=NumberInputs(names=("x",), mean=(mean,), **numbers))


@pytest.mark.parametrize(("at_once", "parts"), [(1, 5), (7, 5), (13, 3)])
def test_the_measures_do_not_depend_on_how_many_are_read_at_once(shell, monkeypatch, at_once, parts):
    end, half = START + 3 * WINDOW, WINDOW // 2
    for size, device in enumerate(("a", "B", "b", "ä", "10")):
        starts = range(START, end, half)
        shell.store(
            *(
                wire.Window(device=device, start=utc(start), seconds=half, inference=summary(size * at))
                for at, start in enumerate(starts)
            )
        )

    def measures():
        measurer, calls = Measurer(PROJECT), []
        measurer.measure = lambda batch: calls.append(batch) or Measurer.measure(measurer, batch)
        with shell.database.writing() as connection:
            Measuring(measurer, START).go_on(connection, lambda *_: None, FleetTime(WINDOW, START, START, START), end)
            return len(calls), sorted(connection.execute(select(tables.measures)))

    calls, whole = measures()
    assert (calls, len(whole)) == (1, 15)
    monkeypatch.setattr(measuring, "_AT_ONCE", at_once)
    assert measures() == (parts, whole)


def test_a_batch_keeps_no_summary_that_it_has_read():
    read, alive = [], []

    def batch():
        for device in "abcdef":
            read.append(weakref.ref(own := summary(1)))
            alive.append(sum(each() is not None for each in read))
            yield Summarised(device, START, own)

    assert Measurer(PROJECT).measure(batch()).metrics["count"].tolist() == [99] * 6
    assert max(alive) <= 2
