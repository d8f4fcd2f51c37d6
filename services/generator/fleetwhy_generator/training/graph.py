"""Writes an ONNX graph by running numpy code on stand-ins, so that a formula is written once for both."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import GraphProto, compose, helper, numpy_helper

_OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.matmul: "MatMul", np.maximum: "Max",
    np.minimum: "Min", np.absolute: "Abs", np.sign: "Sign", np.sqrt: "Sqrt", np.log: "Log", np.exp: "Exp",
    np.less: "Less", np.equal: "Equal",
}  # fmt: skip
ML = "ai.onnx.ml"
OPSETS, IR_VERSION = {"": 17, ML: 3}, 8
"""Those of 2022, since devices keep their runtime for years."""


class Graph:
    """Its names start with `prefix`, so that graphs with different ones can be joined."""

    def __init__(self, prefix: str) -> None:
        self.proto = GraphProto()
        self._prefix = prefix

    def node(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Tensor:
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        output = output or f"{self._prefix}/{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def include(self, other: GraphProto, given: Tensor) -> Tensor:
        """The result of a graph with one input and one output."""
        other = compose.add_prefix_graph(other, f"{self._prefix}/{len(self.proto.node)}/")
        self.node("Identity", given, output=other.input[0].name)
        self.proto.node.extend(other.node)
        used = {name for node in other.node for name in node.input}  # onnxruntime warns of any other constant
        self.proto.initializer.extend(each for each in other.initializer if each.name in used)
        return Tensor(self, other.output[0].name)

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}/constant{len(self.proto.initializer)}"
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float64)
        self.proto.initializer.append(numpy_helper.from_array(array, name))
        return name


class Tensor(NDArrayOperatorsMixin):
    """Stands for a matrix by row and column. Arithmetic is in float64, as numpy's is."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tensor:
        operands = [each if isinstance(each, Tensor) else np.asarray(each, np.float64) for each in inputs]
        return self.graph.node(_OPERATORS[function], *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Tensor:
        if function is np.hstack:
            return self.graph.node("Concat", *arguments[0], axis=1)
        return self.graph.node({np.where: "Where"}[function], *arguments)

    def __getitem__(self, key: tuple[slice, Any]) -> Tensor:
        return self.graph.node("Gather", self, np.asarray(key[1], np.int64), axis=1)

    def astype(self, dtype: type[np.generic]) -> Tensor:
        return self.graph.node("Cast", self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
