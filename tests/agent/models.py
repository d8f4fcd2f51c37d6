"""Small ONNX models with each of the usual outputs."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING


def build(nodes, inputs, outputs, **constants):
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(*each) for each in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def classifier(width=3, classes=("NOK", "OK"), zip_map=True, seed=0):
    """As skl2onnx exports one. Missing values count as 0."""
    labels = {"classlabels_strings": classes} if isinstance(classes[0], str) else {"classlabels_ints": classes}
    weights = np.random.default_rng(seed).normal(size=width * len(classes)).tolist()
    ml = {"domain": "ai.onnx.ml"}
    nodes = [
        helper.make_node("Imputer", ["x"], ["full"], imputed_value_floats=[0.0], replaced_value_float=np.nan, **ml),
        helper.make_node(
            "LinearClassifier",
            ["full"],
            ["label", "scores"],
            coefficients=weights,
            intercepts=[0.0] * len(classes),
            post_transform="SOFTMAX",
            **labels,
            **ml,
        ),
    ]
    if zip_map:
        keys = {name.replace("_ints", "_int64s"): values for name, values in labels.items()}
        nodes.append(helper.make_node("ZipMap", ["scores"], ["probabilities"], **keys, **ml))
    return build(nodes, [("x", FLOAT, [None, width])], ["label", "probabilities" if zip_map else "scores"])


def echo(*shape, kind=FLOAT):
    """Answers with its input."""
    return build([helper.make_node("Identity", ["x"], ["y"])], [("x", kind, list(shape))], ["y"])


def table(**kinds):
    """One input for each column. It answers with the first."""
    first = next(iter(kinds))
    inputs = [(name, kind, [None, 1]) for name, kind in kinds.items()]
    return build([helper.make_node("Identity", [first], ["y"])], inputs, ["y"])
