"""Windows as a real agent sends them, of a synthetic classifier with 16 inputs and a few labels."""

from fleetwhy_edge import Agent  # isort: skip (it turns onnxruntime's telemetry off)

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.agent import RNG, Sink, classifier, sink
from fleetwhy_schemas import wire

CALLS, LABELS = 200, 10


def record(count: int) -> list[wire.Window]:
    events, now = [], [1.8e9]

    class Keep(Sink):
        def take(self, batch):
            events.extend(batch)

    with sink(Keep) as url, tempfile.TemporaryDirectory() as folder:
        spool = Path(folder, "spool.db")
        with Agent("d", url, spool, clock=lambda: now[0], background=False, system_metrics=False) as agent:
            model = agent.load(classifier(zipmap=False))
            for _ in range(count):
                rows = RNG.normal(size=(CALLS, 1, 16)).astype(np.float32)
                answers = np.concatenate([model.run(None, {"X": row})[0] for row in rows])
                truth = rows[:, 0, :4].sum(axis=1) + RNG.normal(size=CALLS) > 0
                agent.label(truth[:LABELS].astype(int), prediction=answers[:LABELS])
                now[0] += 60
                agent.flush()
    return [wire.Window(**event["data"]) for event in events if event["data"].get("inference")]


def resent(recorded: wire.Window, **fields) -> wire.Window:
    labels = tuple(each.model_copy(update={"start": fields["start"]}) for each in recorded.labels)
    return recorded.model_copy(update={"labels": labels, **fields})
