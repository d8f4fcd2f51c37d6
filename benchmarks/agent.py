"""What the agent costs the program that it watches. Run: python benchmarks/agent.py [--calls 10000000]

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
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from prometheus_client import CollectorRegistry, Histogram
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

RNG = np.random.default_rng(0)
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

    def do_POST(self):
        events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        Sink.rows += sum((event["data"].get("inference") or {}).get("count", 0) for event in events)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"stored": len(events)}).encode())

    def log_message(self, *_):
        pass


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


def added_cpu(model, feeds, url, folder, rounds, with_histograms=False, **settings):
    """Microseconds a call: of the bare session, and what each way of watching adds to it."""
    registry = CollectorRegistry()
    histograms = [Histogram(f"h{number}", "", registry=registry) for number in range(17)]
    before = Sink.rows
    with Agent("bench", url, folder / "bench.db", **settings) as agent:
        watched = agent.load(model, one_thread())

        def bare():
            run = watched.session.run
            for feed in feeds:
                run(None, feed)

        def with_agent():
            run = watched.run
            for feed in feeds:
                run(None, feed)
            agent.flush()  # so that no work is left for another variant's turn

        def with_prometheus():
            run = watched.session.run
            for feed in feeds:
                score = run(None, feed)[1][0][1]
                for histogram, value in zip(histograms, [*feed["X"][0].tolist(), float(score)], strict=True):
                    histogram.observe(value)

        variants = [bare, with_agent, with_prometheus][: 2 + with_histograms]
        times = np.array([[_cpu(variant) for variant in variants] for _ in range(rounds)]) / len(feeds) * 1e6
    assert Sink.rows - before == rounds * len(feeds), "not every row was counted"
    assert not agent.problems, agent.problems
    return median(times[:, 0]), *np.median(times[:, 1:] - times[:, :1], axis=0)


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
    server = HTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [{"X": row} for row in RNG.normal(size=(20_000, 1, 16)).astype(np.float32)]
        for outputs, zipmap in (("tensors", False), ("ZipMap", True)):
            bare, agent, histograms = added_cpu(classifier(zipmap), rows, url, folder, options.rounds, True)
            print(
                f"16 inputs, {outputs}: the model takes {bare:.1f} µs, the agent adds {agent:.2f} µs and 17 histograms "
                f"{histograms:.1f} µs, so 1/{histograms / agent:.1f} (target: 1/8)"
            )
        added = added_cpu(classifier(False), rows, url, folder, options.rounds, samples_per_hour=60)[1]
        print(f"16 inputs, tensors, with 60 samples an hour: the agent adds {added:.2f} µs")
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
