"""For `benchmarks.actions`: whether a simulation keeps its promise, and whether it delays a page."""

import fleetwhy_edge  # noqa: F401  # isort: skip (it turns onnxruntime's telemetry off, and has to come first)

import json
import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import polars as pl
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sqlalchemy import select, update

from fleetwhy.demo import PROJECT_FILE
from fleetwhy.demo.embedded import demo_server
from fleetwhy_actions.live.simulator import Simulator
from fleetwhy_edge.runner import open_session
from fleetwhy_edge.threshold import apply_threshold
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store.simulations import simulations
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.simulation import Simulated
from tests.actions.line import PROJECT, ROWS_AN_HOUR, production
from tests.actions.parts import RIGHT, WRONG, linear, parts
from tests.server.support import HOUR, window

ROUNDS = 10


def gas(row, file) -> None:
    """A model of the first two batches meets later ones. What is achieved is measured on rows that come afterwards."""
    table = pl.read_parquet(file).sample(fraction=1, shuffle=True, seed=0)
    inputs, labels = table.drop("batch", "gas").to_numpy().astype(np.float32), table["gas"].to_numpy()
    batch = {number: np.flatnonzero(table["batch"] == number) for number in table["batch"].unique()}
    training, healthy = np.array_split(np.flatnonzero(table["batch"] <= 2), 2)

    def model(rows, scale=1):
        pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return to_onnx(pipeline.fit(inputs[rows] * scale, labels[rows]), inputs[:1]).SerializeToString()

    first, stored = model(training), {"v0": model(training[:150]), "later": model(np.r_[training, batch[4], batch[5]])}
    miscalibrated = model(training, np.random.default_rng(0).lognormal(0, 0.7, inputs.shape[1]).astype(np.float32))
    row("Incident", "Action", "Judged on", "Before", "Simulated", "Achieved", "On rows", "Gap", "In the next batch")
    for title, running, number, following in (
        ("Bad model in batch 3", miscalibrated, 3, 4),
        ("Drift in batch 6", first, 6, 8),
        ("Drift in batch 9", first, 9, None),
    ):
        rng, hours = np.random.default_rng(0), len(batch[number]) * 2 // 3 // ROWS_AN_HOUR
        queue, rest = np.split(batch[number], [hours * ROWS_AN_HOUR])
        chunks = iter(queue.reshape(hours, -1))
        with tempfile.TemporaryDirectory() as folder, production(Path(folder), devices=1) as line:
            for name, content in (stored | {"v1": first} | ({"v2": running} if running is not first else {})).items():
                line.store(content, name)
            line.load(first, "v1")
            line.learn(lambda n, rng=rng: (inputs[rows := rng.choice(healthy, n)], labels[rows]), 200, 8)
            line.load(running, "v1" if running is first else "v2")
            line.work(lambda _, chunks=chunks: (inputs[rows := next(chunks)], labels[rows]), hours)
            line.settle("jobs")
            for each in _simulated(line).simulations:
                score, (achieved, later) = (
                    each.scores[0],
                    (
                        float(np.mean(_carried_out(line, running, each.instruction, inputs[rows]) == labels[rows]))
                        for rows in (rest, batch.get(following, rest))
                    ),
                )
                figures = score.before, score.after, achieved, len(rest), abs(achieved - score.after)
                row(title, each.remedy, each.judged, *figures, later if following else "")


def _simulated(line) -> Simulated:
    """All of them, also those that help too little to be listed."""
    data = line.shell.read(lambda db: db.scalar(select(simulations.c.data).filter_by(incident=line.incident.id)))
    return Simulated.model_validate(json.loads(data)["result"])


def _carried_out(line, running, instruction, rows):
    switches = instruction.kind == "switch_model"
    outputs = open_session(line.content(instruction.model) if switches else running, 1).run(None, {"X": rows})
    return (outputs if switches else apply_threshold(outputs, instruction))[0]


def demo(row, *seeds) -> None:
    row("Seed", "Action", "Judged on", "Before", "Simulated", "Achieved", "Gap", "Outcome")
    for seed in map(int, seeds or "0"):
        project = load_project(PROJECT_FILE).project
        with tempfile.TemporaryDirectory() as folder, demo_server(project, Path(folder), 0) as served:
            _, rollout = served.play(lambda _: None, seed)
        simulation, achieved = (
            rollout.action.simulation,
            next(e.after for e in rollout.effects if e.metric == "accuracy"),
        )
        score = simulation.scores[0]
        figures = simulation.judged, score.before, score.after, achieved, abs(achieved - score.after)
        row(seed, rollout.action.action, *figures, rollout.state)


def pages(row) -> None:
    """From storing the window that opens an incident until it is explained, by the clock.

    One incident with 2,000 samples is open throughout. In every other round it is simulated over and over, in a thread
    beside the services, as on a server.
    """
    speed = {"speed": {"better": "higher"}}
    project = Project.model_validate(PROJECT.model_dump(exclude_unset=True) | {"metrics": speed | PROJECT.metrics})
    others, draw = [f"other-{n}" for n in range(2 * ROUNDS)], parts()
    with tempfile.TemporaryDirectory() as folder, production(Path(folder), 2, project) as line:
        shell, seconds = line.shell, {False: [], True: []}

        def work(hours, samples):
            shell.store(*(window(each, shell.now + n * HOUR, HOUR) for each in others for n in range(hours)))
            line.work(draw, hours, samples)

        for name, weights in ({"v1": RIGHT, "v2": WRONG} | {f"x{n}": (1, n, 1, 1) for n in range(10)}).items():
            line.store(linear(weights), name)
        line.load(linear(), "v1")
        work(200, False)
        work(9, True)
        line.load(linear(WRONG), "v2")
        work(17, True)
        for turn, device in enumerate(others):
            with _simulating(shell) if turn % 2 else nullcontext():
                seconds[bool(turn % 2)].append(_time_to_page(line, draw, others, device))
            work(8, False)
    row("Time to a page", "Median", "Slowest")
    for is_busy, title in ((False, "No simulation"), (True, "While simulating")):
        row(title, *(f"{1000 * each(seconds[is_busy]):.0f} ms" for each in (statistics.median, max)))


@contextmanager
def _simulating(shell):
    done = threading.Event()

    def again_and_again():
        while not done.is_set():
            with shell.database.writing() as connection:
                connection.execute(update(simulations).values(data="{}"))
            Simulator(Surroundings(shell.project, shell.database, lambda: shell.now, done)).turn()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(again_and_again)
        time.sleep(random.uniform(0, 1.5))  # so that a page meets every phase of it
        try:
            yield
        finally:
            done.set()
        running.result()


def _time_to_page(line, draw, others, device) -> float:
    shell = line.shell
    for _ in range(6):
        shell.store(*(window(each, shell.now, HOUR, drop=40 * (each == device)) for each in others))
        line.produce(draw, 1, samples=False)
        began = time.perf_counter()
        line.deliver()
        seconds = time.perf_counter() - began
        if any(device in each.devices for each in shell.incidents):
            return seconds
    raise RuntimeError(f"{device} did not page")
