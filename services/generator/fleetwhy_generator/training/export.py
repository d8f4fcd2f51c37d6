"""Whole ONNX files: the inputs, one or more models, and the answer."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from fleetwhy_generator.data.dataset import Array, Dataset
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.jobs import Piece
from fleetwhy_generator.training.converters import convert
from fleetwhy_generator.training.graph import IR_VERSION, ML, OPSETS, Graph, Tensor
from fleetwhy_generator.training.model import Model

MATRIX = "x"
_ROWS = "fleetwhy/rows"


def piece_of(model: Model, name: str) -> Piece:
    first, second = Graph(f"{name}/preprocessing"), Graph(f"{name}/model")
    prepared = model.preprocessing(Tensor(first, _ROWS))
    scores = convert(model, Tensor(second, prepared.name))
    return Piece(first.proto.SerializeToString(), second.proto.SerializeToString(), prepared.name, scores.name)


def assemble(problem: Problem, pieces: Sequence[Piece], tilt: float) -> bytes:
    """The mean of the pieces."""
    graph, classes = _opening(problem.data), problem.data.classes
    for piece in pieces:
        graph.proto.MergeFromString(piece.preprocessing + piece.model)
    total: Any = graph.node("Sum", *(Tensor(graph, piece.scores) for piece in pieces))
    if not classes:
        amount = graph.node("Reshape", (total / len(pieces)).astype(np.float32), np.array([-1]))
        _output(amount, "prediction", TensorProto.FLOAT)
        return _file(graph, problem.data)
    favoured = total * problem.favour(tilt)
    probabilities = (favoured / (favoured @ np.ones((len(classes), 1)))).astype(np.float32)
    labels = problem.data.labels
    label = graph.node("Gather", labels, graph.node("ArgMax", probabilities, axis=1, keepdims=0))
    _output(label, "label", helper.np_dtype_to_tensor_dtype(labels.dtype))
    _output(probabilities, "probabilities", TensorProto.FLOAT, len(classes))
    return _file(graph, problem.data)


def preprocessing_alone(data: Dataset, pieces: Sequence[Piece]) -> bytes:
    graph = _opening(data)
    for number, piece in enumerate(pieces):
        graph.proto.MergeFromString(piece.preprocessing)
        _output(Tensor(graph, piece.prepared), f"prepared{number}", TensorProto.FLOAT, None)
    return _file(graph, data)


def feed(data: Dataset, inputs: Array) -> dict[str, Array]:
    """Rows as a device gives them: one matrix, or with any text, one tensor for each column."""
    if not data.is_text.any():
        return {MATRIX: np.ascontiguousarray(inputs, np.float32)}
    tensors = {}
    for column, cells in zip(data.columns, inputs.T[:, :, None], strict=True):
        if column.categories is None:
            tensors[column.name] = np.ascontiguousarray(cells, np.float32)
        else:
            tensors[column.name] = np.array([*column.categories, ""], object)[np.nan_to_num(cells, nan=-1).astype(int)]
    return tensors


def _opening(data: Dataset) -> Graph:
    graph = Graph("fleetwhy")
    if not data.is_text.any():
        graph.node("Identity", _input(graph, MATRIX, TensorProto.FLOAT, len(data.columns)), output=_ROWS)
        return graph
    cells = []
    for column in data.columns:
        cell = _input(graph, column.name, TensorProto.FLOAT if column.categories is None else TensorProto.STRING, 1)
        if column.categories is not None:
            keys = column.categories or ("",)
            codes = [float(code) for code in range(len(keys))]
            cell = graph.node(
                "LabelEncoder", cell, domain=ML, keys_strings=keys, values_floats=codes, default_float=-1.0
            )
        cells.append(cell)
    graph.node("Concat", *cells, axis=1, output=_ROWS)
    return graph


def _input(graph: Graph, name: str, kind: int, width: int) -> Tensor:
    graph.proto.input.append(helper.make_tensor_value_info(name, kind, ["rows", width]))
    return Tensor(graph, name)


def _output(tensor: Tensor, name: str, kind: int, *width: int | None) -> None:
    while any(each.name == name for each in tensor.graph.proto.input):
        name += "_"
    tensor.graph.node("Identity", tensor, output=name)
    tensor.graph.proto.output.append(helper.make_tensor_value_info(name, kind, ["rows", *width]))


def _file(graph: Graph, data: Dataset) -> bytes:
    graph.proto.name = "fleetwhy"
    opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
    model = helper.make_model(graph.proto, opset_imports=opsets, ir_version=IR_VERSION, producer_name="fleetwhy")
    names = {"features": [column.name for column in data.columns], "classes": data.classes}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in names.items()})
    return bytes(model.SerializeToString())
