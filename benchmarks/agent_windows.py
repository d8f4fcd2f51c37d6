"""Windows as a real agent sends them, of a synthetic classifier with 16 inputs and a few labels."""

from fleetwhy_edge import Agent  # isort: skip (it turns onnxruntime's telemetry off)

import json
import tempfile
import threading
from http.server import HTTPServer
from pathlib import Path

import numpy as np

from benchmarks.agent import RNG, Sink, classifier
from fleetwhy_schemas import wire

CALLS, LABELS = 200, 10


def record(count: int) -> list[wire.Window]:
    events, now = [], [1.8e9]

    class Keep(Sink):
        def do_POST(self):
            events.extend(batch := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"stored": len(batch)}).encode())

    with HTTPServer(("127.0.0.1", 0), Keep) as sink, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        url, spool = f"http://127.0.0.1:{sink.server_port}", Path(folder, "spool.db")
        with Agent("d", url, spool, clock=lambda: now[0], background=False, system_metrics=False) as agent:
            model = agent.load(classifier(zipmap=False))
            for _ in range(count):
                rows = RNG.normal(size=(CALLS, 1, 16)).astype(np.float32)
                answers = np.concatenate([model.run(None, {"X": row})[0] for row in rows])
                truth = rows[:, 0, :4].sum(axis=1) + RNG.normal(size=CALLS) > 0
                agent.label(truth[:LABELS].astype(int), prediction=answers[:LABELS])
                now[0] += 60
                agent.flush()
        sink.shutdown()
    return [wire.Window(**event["data"]) for event in events if event["data"].get("inference")]


def resent(recorded: wire.Window, **fields) -> wire.Window:
    labels = tuple(each.model_copy(update={"start": fields["start"]}) for each in recorded.labels)
    return recorded.model_copy(update={"labels": labels, **fields})
