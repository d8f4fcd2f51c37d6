"""For `benchmarks.causes`: how long a diagnosis takes, and a new case to count, among 10,000 cases."""

import gc
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import httpx
import numpy as np

from fleetwhy.cli import COLLECT_AFTER
from fleetwhy.client import Client
from fleetwhy.shells.server import Address, running
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Verdict
from tests.rootcause.events import PROJECT, at, case, incident
from tests.server.support import HOUR, START, Shell

CASES, CAUSES, METRICS, MISFILED, OPEN = 10_000, 50, 30, 0.08, 20
RANKED = 320
"""The weights are learnt from the rankings of the latest cases. Ranking the others only makes the set-up longer."""


def measure(row) -> None:
    gc.set_threshold(*COLLECT_AFTER)  # as in every command
    for name, seconds in (*_in_process(), _over_http()):
        row(name, *(f"{1000 * each(seconds):,.0f} ms" for each in (statistics.median, max)))


def _in_process():
    """Every case has an incident with symptoms and their onsets. The time is the processor's."""
    rng, stage = np.random.default_rng(0), Diagnoses(PROJECT)
    looks = rng.normal(0, 4, (CAUSES, METRICS)) * (rng.random((CAUSES, METRICS)) < 0.15)
    lags = rng.integers(3, size=looks.shape)

    def fault(day, cause, **fields):
        shifts = looks[cause] * rng.lognormal(0, 0.3) + rng.normal(0, 0.4, METRICS)
        signature = {f"m{index}": shift for index, shift in enumerate(shifts.tolist())}
        moved = {metric: shift for metric, shift in signature.items() if abs(shift) > 1}
        onsets = {metric: (lags[cause, int(metric[1:])] / 2, 10) for metric in moved}
        return incident(day, moved, onsets=onsets, signature=signature, shape="step", **fields)

    def timed(event):
        start = time.process_time()
        stage.feed(event)
        return time.process_time() - start

    history = stage._history
    for day, cause in enumerate(rng.integers(CAUSES, size=CASES).tolist()):
        (history.observe if day < CASES - RANKED else stage.feed)(fault(day, cause, ended_at=at(day, 3)))
        history.close(case(day, f"cause {rng.integers(CAUSES) if rng.random() < MISFILED else cause}"))
    history.refiled()
    first = CASES + 10
    seconds = []
    for day in range(first, first + 100):
        seconds.append(timed(fault(day, day % CAUSES, ended_at=at(day, 3))))
        stage.feed(case(day, f"cause {day % CAUSES}"))
    yield "One diagnosis; now and then one fits the weights again", seconds
    days = range(first + 200, first + 200 + OPEN)
    for day in days:
        stage.feed(fault(day, day % CAUSES))
    verdicts = (case(day, "new", verdict=Verdict(incident=f"i{day}", by="ada", time=at(day))) for day in days)
    yield f"A new case, with {OPEN} open incidents ranked again", [timed(each) for each in verdicts]


def _over_http():
    """These cases are older than the metrics. The time is the clock's, from the request to the changed report."""
    with tempfile.TemporaryDirectory() as folder:
        with open_folder(Path(folder)) as database:
            shell = Shell(database)
            shell.learn()
            starts = [utc(START) - timedelta(hours=n + 9) for n in range(CASES)]
            shell.send(
                *(Case(id=str(n), start=t, devices=["b"], cause=f"cause {n % CAUSES}") for n, t in enumerate(starts))
            )
            shell.live(6 * HOUR, drops={"a": 12})
            shell.live(2 * HOUR, drops={"a": 12, "c": 12})
            with database.writing() as connection:
                token = tokens.create(connection, tokens.Holder("ada", "approver"), 0)
        with (
            running(shell.project, Path(folder), Address(port=0), clock=lambda: shell.now) as url,
            httpx.Client(
                base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
            ) as http,
        ):
            server, seconds = Client(http), []
            one, other = (each.id for each in server.report().incidents)
            for turn in range(11):
                start, cause = time.perf_counter(), f"new cause {turn}"
                server.name_cause(one, cause)
                while next(i for i in server.report().incidents if i.id == other).causal_factors[0].cause != cause:
                    time.sleep(0.02)
                seconds.append(time.perf_counter() - start)
    # The first turn waits for the restarted server to read its journal.
    return "On a server, from naming a cause to another incident's report", seconds[1:]
