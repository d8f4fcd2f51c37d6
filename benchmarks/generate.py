"""Macro F1 of the top-ranked ONNX file, beside FLAML's: python -m benchmarks.generate DATA_FOLDER [TASK ...]"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.metrics import f1_score

from benchmarks import peers
from benchmarks.generate_data import TASKS, Task
from benchmarks.process import FLEETWHY
from fleetwhy_edge.runner import open_session


def ours(task: Task, out: Path, budget: int, cores: int) -> tuple[float, float, float, str]:
    """F1, seconds, MB and the model. Memory is the highest sum over all processes, so shared pages count in each."""
    options = ["--target", task.target, "--out", out, "--budget", f"{budget}s", "--cores", str(cores)]
    options += ["--time", task.time] if task.time else []
    began, most = time.perf_counter(), 0
    child = psutil.Popen([FLEETWHY, "generate", task.training, *options], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(each.memory_info().rss for each in (child, *child.children(recursive=True))))
        time.sleep(0.1)
    seconds = time.perf_counter() - began
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    best = json.loads((out / "ranking.json").read_text("utf-8"))["combinations"][0]
    session = open_session(out / best["onnx"])
    rows = task.judged.drop(task.target).to_numpy().astype(np.float32)
    labels = session.run(None, {session.get_inputs()[0].name: rows})[0]
    return _f1(task, labels), seconds, most / 1e6, best["title"]


def flaml(task: Task, scratch: Path, budget: int, cores: int) -> tuple[float, str]:
    task.learnt.write_parquet(learnt := scratch / "learnt.parquet")
    task.judged.write_parquet(judged := scratch / "judged.parquet")
    arguments = learnt, judged, task.target, budget, cores
    answer = peers.ask("flaml", ("flaml[automl]", "pyarrow"), *arguments, one_thread=False)
    return _f1(task, answer["labels"]), answer["model"]


def _f1(task: Task, labels) -> float:
    """Over the classes of the rows to be judged."""
    truth = task.judged[task.target].cast(pl.String)
    return f1_score(truth, [str(label) for label in labels], labels=truth.unique(), average="macro")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with steel-plates.csv, gas-sensor-drift.parquet and occupancy-*.csv")
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; the last two are synthetic (default: all)")
    parser.add_argument("--budget", type=int, default=30, help="seconds")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    print("| Task | Macro F1 | Seconds | MB | Model | FLAML | Its model |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        scratch, limits = Path(temporary), (options.budget, options.cores)
        for name in options.tasks or TASKS:
            scores = []
            for task in TASKS[name](options.folder, scratch):
                f1, seconds, megabytes, model = ours(task, scratch / task.training.stem, *limits)
                theirs, their_model = (np.nan, "") if options.no_peer else flaml(task, scratch, *limits)
                scores.append((f1, theirs))
                figures = f"{f1:.3f} | {seconds:.1f} | {megabytes:.0f} | {model} | {theirs:.3f} | {their_model}"
                print(f"| {task.training.stem} | {figures} |", flush=True)
            if len(scores) > 1:
                f1, theirs = map(statistics.mean, zip(*scores, strict=True))
                print(f"| {name}, mean | {f1:.3f} | | | | {theirs:.3f} | |", flush=True)


if __name__ == "__main__":
    main()
