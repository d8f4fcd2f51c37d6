"""What the agent costs a program in memory, and for images. Run: python benchmarks/agent.py [--calls 10000000]

CPU is the process's, so all threads count. Each figure is the median over rounds that run the variants in turn.
"""

from fleetwhy_edge import Agent  # isort: skip (it turns onnxruntime's telemetry off)

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from prometheus_client import Histogram
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

RNG = np.random.default_rng(0)
TURN = 500
MEMORY = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime, psutil
url, spool, path, calls = sys.argv[1:]
rss, feed = lambda: psutil.Process().memory_info().rss / 1e6, {"X": np.ones((1, 16), np.float32)}
session = onnxruntime.InferenceSession(path)
session.run(None, feed)
bare, added = rss(), []
from fleetwhy_edge import Agent
with Agent("memory", url, spool, window="1s", metrics_port=0) as agent:
    model = agent.load(path)
    for _ in range(5):
        for _ in range(int(calls) // 5):
            model.run(None, feed)
        added.append(f"{rss() - bare:.1f}")
print(f"Memory added to onnxruntime after each fifth of {int(calls):,} calls: {', '.join(added)} MB (target: 40, flat)")
"""


class Sink(BaseHTTPRequestHandler):
    rows = 0

    def take(self, events):
        Sink.rows += sum((event["data"].get("inference") or {}).get("count", 0) for event in events)

    def do_POST(self):
        self.take(events := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"stored": len(events)}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def sink(handler=Sink):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def classifier(zipmap):
    x = RNG.normal(size=(500, 16)).astype(np.float32)
    fitted = LogisticRegression().fit(x, x[:, :4].sum(axis=1) + RNG.normal(size=500) > 0)
    fitted.classes_ = np.array([0, 1])
    return to_onnx(fitted, x[:1], options={"zipmap": zipmap}).SerializeToString()


def image_model(shape, kind):
    axes = [axis for axis, size in enumerate(shape) if size == 224]
    nodes = [
        helper.make_node("Cast", ["X"], ["f"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["f"], ["y"], axes=axes, keepdims=0),
    ]
    inputs, outputs = [helper.make_tensor_value_info("X", kind, shape)], [helper.make_empty_tensor_value_info("y")]
    graph = helper.make_graph(nodes, "image", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def one_thread():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return options


def added_cpu(
    model, feeds, url, folder, rounds, with_histograms=False, outputs=None, ids=False, answer=None, **settings
):
    """Microseconds a row: of the bare session, and what each way of watching adds to it."""
    before, rows, parts = Sink.rows, sum(len(next(iter(feed.values()))) for feed in feeds), count()
    with Agent("bench", url, folder / "bench.db", **settings) as agent:
        watched = agent.load(model, one_thread(), answer=answer)
        variants = [
            partial(_run_with_ids, watched.run, parts) if ids else partial(_run, watched.run),
            partial(_run, watched.session.run),
            partial(_observe, watched.session.run, [Histogram(f"h{n}", "", registry=None) for n in range(17)]),
        ][: 2 + with_histograms]
        times = np.array([_round(agent, variants, outputs, feeds) for _ in range(rounds)]) / rows * 1e6
    assert Sink.rows - before == rounds * rows, "not every row was counted"
    assert not agent.problems, agent.problems
    return median(times[:, 1]), *np.median(np.delete(times, 1, axis=1) - times[:, [1]], axis=0)


def _round(agent, variants, outputs, feeds):
    """They take short turns, so that a busy machine slows all alike. The first gets all that other threads spend."""
    began, seconds = time.process_time(), np.zeros(len(variants))
    for first in range(0, len(feeds), TURN):
        for place in RNG.permutation(len(variants)):  # the first to read the feeds finds the caches cold
            turn = time.thread_time()
            variants[place](outputs, feeds[first : first + TURN])
            seconds[place] += time.thread_time() - turn
    agent.flush()
    return time.process_time() - began - seconds[1:].sum(), *seconds[1:]


def _run(run, outputs, feeds):
    for feed in feeds:
        run(outputs, feed)


def _run_with_ids(run, ids, outputs, feeds):
    for feed, part in zip(feeds, ids, strict=False):
        run(outputs, feed, ids=part)


def _observe(run, histograms, outputs, feeds):
    for feed in feeds:
        inputs = feed["X"] if len(feed) == 1 else [[each.item() for each in feed.values()]]
        for row, scores in zip(_plain(inputs), _plain(run(outputs, feed)[1]), strict=True):
            for histogram, value in zip(histograms, [*row, scores[1]], strict=True):
                histogram.observe(value)


def _plain(rows):
    return rows if type(rows) is list else rows.tolist()


def _cpu(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def simulation(url, folder):
    """Seconds of CPU for 12 agents to run 1,500 windows of 25 rows each, 15 of them labelled."""
    now, model, feed = [1.8e9], classifier(False), {"X": RNG.normal(size=(25, 16)).astype(np.float32)}
    labels = RNG.integers(2, size=15)

    def device(name):
        now[0], simulated = 1.8e9, {"clock": lambda: now[0], "background": False, "system_metrics": False}
        with Agent(name, url, folder / f"{name}.db", **simulated) as agent:
            watched = agent.load(model, one_thread())
            for window in range(1500):
                agent.label(labels, prediction=watched.run(None, feed)[0][:15])
                now[0] += 60
                if window % 100 == 99:
                    agent.flush()

    return sum(_cpu(lambda number=number: device(f"d{number}")) for number in range(12))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000_000, help="for the memory run")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with sink() as url, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape, dtype in (((1, 3, 224, 224), np.dtype("float32")), ((1, 224, 224, 3), np.dtype("uint8"))):
            images = [{"X": (RNG.random(shape) * 255).astype(dtype)} for _ in range(20)] * 15
            model = image_model(shape, helper.np_dtype_to_tensor_dtype(dtype))
            added = added_cpu(model, images, url, folder, options.rounds)[1]
            print(f"Image {shape} of {dtype}: the agent adds {added / 1000:.3f} ms (target: 0.3)")
        print(f"12 agents, 1,500 simulated windows each: {simulation(url, folder):.1f} s", flush=True)
        (folder / "model.onnx").write_bytes(classifier(True))
        arguments = [url, folder / "memory.db", folder / "model.onnx", str(options.calls)]
        subprocess.run([sys.executable, "-c", MEMORY, *arguments], check=True)


if __name__ == "__main__":
    main()
