"""The CPU that the agent adds to a row, for each way of calling a model. Run: python -m benchmarks.agent_rows

CPU is the process's, so all threads count. Each figure is the median over rounds that run the variants in turn.
"""

from benchmarks.agent import RNG, added_cpu, classifier, sink  # isort: skip (it turns onnxruntime's telemetry off)

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

CALLS = 20_000


def with_an_input_for_each_column(model):
    parsed, names = onnx.load_model_from_string(model), [f"x{column}" for column in range(16)]
    del parsed.graph.input[:]
    parsed.graph.input.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]) for name in names)
    parsed.graph.node.insert(0, helper.make_node("Concat", names, ["X"], axis=1))
    return parsed.SerializeToString()


def ways():
    """By name: the model, the feeds, and what else `added_cpu` is to be given."""
    tensors, zip_map = classifier(zipmap=False), classifier(zipmap=True)
    values = RNG.normal(size=(CALLS, 1, 16)).astype(np.float32)
    rows, batches = [{"X": row} for row in values], [{"X": batch} for batch in values.reshape(-1, 50, 16)]
    columns = [{f"x{at}": row[:, [at]] for at in range(16)} for row in values[: CALLS // 20]] * 20
    return {
        "tensor outputs": (tensors, rows, {}),
        "ZipMap": (zip_map, rows, {}),
        "60 samples an hour": (tensors, rows, {"samples_per_hour": 60}),
        "named outputs": (tensors, rows, {"outputs": ["label", "probabilities"]}),
        "batches of 50": (tensors, batches, {}),
        "batches of 50, ZipMap": (zip_map, batches, {}),
        "16 input tensors": (with_an_input_for_each_column(tensors), columns, {}),
        "an id for each row": (tensors, rows, {"ids": True}),
        "mapped outputs": (tensors, rows, {"answer": lambda outputs: outputs[1]}),
        "lists as inputs": (tensors, [{"X": row.tolist()} for row in values], {}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="the ways whose names hold this")
    options = parser.parse_args()
    with sink() as url, tempfile.TemporaryDirectory() as folder:
        for name, (model, feeds, more) in ways().items():
            if options.only in name:
                bare, agent, histograms = added_cpu(model, feeds, url, Path(folder), options.rounds, True, **more)
                share = f"1/{histograms / agent:.1f}" if agent > 0 else "too little to measure"
                print(
                    f"{name}: the model takes {bare:.1f} µs a row, the agent adds {agent:.2f} µs and 17 histograms "
                    f"{histograms:.1f} µs, so {share} (target: 1/8)",
                    flush=True,
                )


if __name__ == "__main__":
    main()
