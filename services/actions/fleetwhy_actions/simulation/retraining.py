"""Samples as a table for the generator, and its model made to look like the one that the devices run."""

import io
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from fleetwhy_actions.simulation.graphs import Graph
from fleetwhy_actions.simulation.inquiry import TARGET, Training
from fleetwhy_actions.simulation.judging import Judge
from fleetwhy_actions.simulation.replay import Replay, answers_in
from fleetwhy_edge.reading.outputs import Outputs
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.samples import feed_of
from fleetwhy_schemas.wire import Sample

_MOST_COLUMNS = 1024


class Interface:
    """Of the running model. Raises ValueError, with the reason, if no generated model can take its place."""

    def __init__(self, content: bytes, samples: Sequence[Sample]) -> None:
        model = onnx.load_model_from_string(content)
        self._graph, self._tensors = model.graph, samples[0].tensors
        self._widths = {name: math.prod(tensor.shape) for name, tensor in self._tensors.items()}
        if any(tensor.dtype == "|O" for tensor in self._tensors.values()) or sum(self._widths.values()) > _MOST_COLUMNS:
            raise ValueError(f"only a model of up to {_MOST_COLUMNS:,} numbers, and no text, is retrained from samples")
        replay = Replay(content)
        self._outputs, self._one_row = replay.outputs(samples), replay.call(feed_of(samples[:1]))[0]
        self._found = found = Outputs.find(self._outputs, len(samples), samples[0].classes, mapped=False)
        if len(self._outputs) > bool(found.labels) + bool(found.scores):
            raise ValueError("the running model has outputs besides its label and its scores")
        answers = answers_in(self._outputs, samples[0].classes)
        self._has_amounts = answers.dtype.kind == "f"
        self._labels = np.zeros(0) if self._has_amounts else self._class_labels(model)
        self.classes = [] if self._has_amounts else answers_in([self._labels], found.classes).tolist()
        if not self._has_amounts and not set(answers) <= {*self.classes, ""}:
            raise ValueError("nothing says which classes the running model has; give `classes` to the agent's `load`")

    def training(self, judge: Judge) -> Training:
        """Without the rows of classes that the running model cannot answer."""
        import polars as pl

        samples = judge.samples
        rows = [np.concatenate([np.ravel(feed[name]) for name in self._widths]) for feed in map(feed_of, zip(samples))]
        table = pl.DataFrame(np.array(rows, np.float32), orient="row").with_columns(pl.Series(TARGET, judge.labels))
        table, file = table if self._has_amounts else table.filter(pl.col(TARGET).is_in(self.classes)), io.BytesIO()
        table.write_parquet(file)
        return Training(table=file.getvalue(), rows=len(table), until=max(each.time for each in samples))

    def adapt(self, generated: bytes) -> bytes:
        graph = Graph(generated)
        inner = graph.model.graph
        own_classes = _classes_of(graph.model)
        if bool(own_classes) == self._has_amounts:
            raise ValueError("the generator took classes for amounts, or the reverse; set `predicts` in the project")
        matrix, (*_, scores) = graph.rename(inner.input[0].name), [graph.rename(each.name) for each in inner.output]
        parts = [
            graph.step(
                "Cast", graph.step("Reshape", name, [-1, width], in_front=True), to=TensorProto.FLOAT, in_front=True
            )
            for name, width in self._widths.items()
        ]
        graph.rename(matrix, graph.step("Concat", *parts, axis=1, in_front=True))
        if not self._has_amounts:
            scores = graph.step("MatMul", scores, np.equal.outer(own_classes, self.classes).astype(np.float32))
        for index, output in enumerate(self._graph.output):
            graph.rename(self._answer(graph, index, scores), output.name)
        del inner.input[:], inner.output[:]
        helper.set_model_props(graph.model, {"classes": json.dumps(list(map(str, self._labels.tolist())))})
        inner.input.extend(each for each in self._graph.input if each.name in self._tensors)
        inner.output.extend(self._graph.output)
        return graph.content()

    def _answer(self, graph: Graph, index: int, scores: str) -> str:
        like = self._one_row[index]
        if isinstance(like, list):
            keys = list(like[0])
            kind: dict[str, Any] = {"classlabels_strings" if isinstance(keys[0], str) else "classlabels_int64s": keys}
            return graph.step("ZipMap", scores, domain="ai.onnx.ml", **kind)
        if self._found.labels and index == self._found.labels.index:
            result = graph.step("Gather", self._labels, graph.step("ArgMax", scores, axis=1, keepdims=0))
        else:
            if not self._has_amounts and like.size == 1:
                scores = graph.step("Gather", scores, [1], axis=1)
            elif not self._has_amounts and not np.allclose(self._outputs[index].sum(axis=1), 1, atol=0.02):
                scores = graph.step("Log", graph.step("Add", scores, np.float32(1e-9)))
            result = graph.step("Cast", scores, to=helper.np_dtype_to_tensor_dtype(like.dtype))
        return graph.step("Reshape", result, np.array([-1, *like.shape[1:]][: like.ndim], np.int64))

    def _class_labels(self, model: onnx.ModelProto) -> Array:
        """What the label output holds for each column of the scores."""
        found = self._found
        names = found.classes or [str(n) for n in range(max(found.scores.copier.width, 2) if found.scores else 0)]
        if not found.labels:
            return np.array(names, object)
        dtype = self._outputs[found.labels.index].dtype
        attributes = (each for node in model.graph.node for each in node.attribute)
        stated = next((each for each in attributes if each.name.startswith("classlabels_")), None)
        labels = [*stated.ints, *(each.decode() for each in stated.strings)] if stated else _classes_of(model) or names
        try:
            return np.array(labels, dtype)
        except ValueError:  # whole numbers that stand for places among the names
            return np.arange(len(labels)).astype(dtype)


def _classes_of(model: onnx.ModelProto) -> list[str]:
    """As the generator notes them."""
    return list(json.loads({each.key: each.value for each in model.metadata_props}.get("classes", "[]")))
