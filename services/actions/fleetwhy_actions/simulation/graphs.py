"""Adding steps to an ONNX model, before it and after it."""

import hashlib
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

_LEAST_OPSET, _LEAST_IR = 9, 4
"""Broadcasting, Where and IsNaN need this opset, and constants that are no inputs this version of the format."""


class Graph:
    def __init__(self, content: bytes) -> None:
        self.model = onnx.load_model_from_string(content)
        opset = next((each.version for each in self.model.opset_import if each.domain in ("", "ai.onnx")), None)
        if opset is None:
            self.model.opset_import.append(helper.make_opsetid("", _LEAST_OPSET))
        elif opset < _LEAST_OPSET:
            try:
                self.model = version_converter.convert_version(self.model, _LEAST_OPSET)
            except RuntimeError:
                raise ValueError(f"its opset, {opset}, is too old") from None
        self.model.ir_version = max(self.model.ir_version, _LEAST_IR)
        # A model may have been through here before, so the names depend on it.
        self._names = (f"fleetwhy_{hashlib.sha256(content).hexdigest()[:8]}_{n}" for n in count())
        self._front = 0

    def step(self, kind: str, *inputs: Any, in_front: bool = False, **attributes: Any) -> str:
        """Adds a node, and gives the name of its result. An input is a name, or a constant."""
        graph, result = self.model.graph, next(self._names)
        names = [each if isinstance(each, str) else next(self._names) for each in inputs]
        graph.initializer.extend(
            numpy_helper.from_array(np.asarray(each), name)
            for each, name in zip(inputs, names, strict=True)
            if not isinstance(each, str)
        )
        graph.node.insert(
            self._front if in_front else len(graph.node), helper.make_node(kind, names, [result], **attributes)
        )
        self._front += in_front
        return result

    def rename(self, old: str, new: str | None = None) -> str:
        """In the nodes, other than those added in front. By default to a name that is free."""
        new = new or next(self._names)
        _rename(self.model.graph.node[self._front :], old, new)
        return new

    def content(self) -> bytes:
        return bytes(self.model.SerializeToString(deterministic=True))


def _rename(nodes: Any, old: str, new: str) -> None:
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]
        for attribute in node.attribute:
            for branch in (attribute.g, *attribute.graphs):
                _rename(branch.node, old, new)
