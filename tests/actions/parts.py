"""Synthetic parts with four readings, of which two decide the class, and linear models that judge them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fleetwhy_edge import Agent
from fleetwhy_schemas import wire
from tests.agent.support import Clock, Receiver
from tests.waiting import until

CLASSES = ("NOK", "OK")
RIGHT, WRONG = (1, 1, 0, 0), (0, 0.3, 1, 0)


def parts(seed=0, weights=RIGHT, distort=lambda rows: rows, classes=CLASSES):
    rng = np.random.default_rng(seed)

    def draw(n):
        rows = rng.normal(size=(n, 4))
        values = rows @ weights + rng.normal(0, 0.15, n)
        return distort(rows).astype(np.float32), np.array(classes)[(values > 0) * 1] if classes else values

    return draw


def linear(weights=RIGHT, bias=0.0, form="map", classes=CLASSES, rows=None, name="readings"):
    """`form` is that of its outputs: a label and a map, a label and scores, logits, one probability, or an amount."""
    matrix = np.outer(weights, [-2, 2] if form in ("map", "scores", "logits") else [1]).astype(np.float32)
    kind = TensorProto.STRING if isinstance(classes[0], str) else TensorProto.INT64
    keys = {"classlabels_strings" if kind == TensorProto.STRING else "classlabels_int64s": classes}
    node, tensor, floats = helper.make_node, helper.make_tensor_value_info, TensorProto.FLOAT
    nodes = [node("MatMul", [name, "w"], ["sum"]), node("Add", ["sum", "b"], ["z"])]
    constants = {"w": matrix, "b": np.float32([-2 * bias, 2 * bias] if matrix.shape[1] == 2 else [bias])}
    outputs = [tensor("z", floats, [rows, matrix.shape[1]])]
    if form == "probability":
        nodes, outputs = [*nodes, node("Sigmoid", ["z"], ["p"])], [tensor("p", floats, [rows, 1])]
    elif form in ("map", "scores"):
        constants["classes"] = np.array(classes, object if kind == TensorProto.STRING else np.int64)
        nodes += [node("Softmax", ["z"], ["p"]), node("ArgMax", ["z"], ["best"], axis=1, keepdims=0)]
        nodes += [node("Gather", ["classes", "best"], ["answer"])]
        outputs = [tensor("answer", kind, [rows]), tensor("p", floats, [rows, 2])]
    if form == "map":
        nodes.append(node("ZipMap", ["p"], ["chances"], domain="ai.onnx.ml", **keys))
        each = helper.make_map_type_proto(kind, helper.make_tensor_type_proto(floats, []))
        outputs[1] = helper.make_value_info("chances", helper.make_sequence_type_proto(each))
    known = [numpy_helper.from_array(value, key) for key, value in constants.items()]
    graph = helper.make_graph(nodes, "parts", [tensor(name, floats, [rows, 4])], outputs, known)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def sampled(folder, *phases, classes=(), batch=60):
    """For each (model, draw, rows): the labelled samples that a real agent sends."""
    clock, found = Clock(), []
    settings = {"clock": clock, "background": False, "system_metrics": False, "samples_per_hour": 60, "window": "1h"}
    with Receiver() as server, Agent("d", server.url, folder / "spool.db", **settings) as agent:
        for content, draw, size in phases:
            model, began = agent.load(content, classes=classes), clock.now
            for _ in range(size // batch):
                clock.now += 60 * batch
                (rows, labels), ids = draw(batch), clock.now + np.arange(batch)
                model.run(None, {model.get_inputs()[0].name: rows}, ids=ids)
                agent.label(labels, ids)
            until(agent.flush)
            own = [each for each in server.of(wire.Sample) if each.label is not None and each.time.timestamp() > began]
            found.append(sorted(own, key=lambda each: each.time))
        agent.close()  # or it would wait for a server that no longer answers
        server.shutdown()
    return found


def endless():
    """It opens, and never answers."""
    model, tensor = onnx.load_model_from_string(linear()), helper.make_tensor_value_info
    carried = ("go", TensorProto.BOOL, []), ("value", TensorProto.FLOAT, [2])
    body = helper.make_graph(
        [helper.make_node("Identity", [name], [f"next_{name}"]) for name, *_ in carried],
        "body",
        [tensor("turn", TensorProto.INT64, []), *(tensor(*each) for each in carried)],
        [tensor(f"next_{name}", *rest) for name, *rest in carried],
    )
    model.graph.initializer.append(numpy_helper.from_array(np.array(True), "always"))
    model.graph.node[1].input[1] = "late"
    model.graph.node.insert(0, helper.make_node("Loop", ["", "always", "b"], ["late"], body=body))
    return model.SerializeToString()
