"""Fitted estimators as ONNX nodes.

skl2onnx walks a forest node by node in Python, which takes much of a short budget, and computes in float32.
"""

from typing import Any

import numpy as np

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.recipes import TREE_TYPES
from fleetwhy_generator.training.graph import ML, Tensor
from fleetwhy_generator.training.model import Model

Tree = tuple[Array, Array, Array, Array, Array]
"""For each node: its input, threshold, left and right child (0 or less in a leaf), and values by output."""


def convert(model: Model, prepared: Tensor) -> Tensor:
    """What `model.predict` gives for the result of its preprocessing."""
    scores: Any = _trees(model, prepared) if model.recipe.model_type in TREE_TYPES else _layers(model, prepared)
    if model.classes:
        seen = model.estimator.classes_
        if model.recipe.model_type not in ("tree", "forest"):
            scores = prepared.graph.node("Softmax", scores * np.array([0, 1]) if len(seen) == 2 else scores, axis=1)
        scores = scores if len(seen) == model.classes else scores @ np.eye(model.classes)[seen]
    result: Tensor = scores if model.classes else scores * model.deviation + model.mean
    return result


def _layers(model: Model, prepared: Tensor) -> Any:
    estimator = model.estimator
    x: Any = prepared.astype(np.float64)
    if model.recipe.model_type == "neural":
        for weights, bias in zip(estimator.coefs_[:-1], estimator.intercepts_, strict=False):
            x = np.maximum(x @ weights + bias, 0)
        return x @ estimator.coefs_[-1] + estimator.intercepts_[-1]
    weights = np.atleast_2d(estimator.coef_).T
    if kernel := model.kernel:
        centres = kernel.components_
        distances = (x * x) @ np.ones((centres.shape[1], 1)) - x @ (2 * centres.T) + (centres**2).sum(axis=1)
        x, weights = np.exp(np.maximum(distances, 0) * -kernel.gamma), kernel.normalization_.T @ weights
    return x @ weights + estimator.intercept_


def _trees(model: Model, prepared: Tensor) -> Any:
    estimator = model.estimator
    if model.recipe.model_type == "boosting":
        # scikit-learn has no public way to these trees. The check of every export would notice a change.
        rounds, outputs = estimator._predictors, np.eye(estimator.n_trees_per_iteration_)
        boosted = [_boosted(each.nodes, outputs[n]) for trees in rounds for n, each in enumerate(trees)]
        return _ensemble(prepared, boosted) + estimator._baseline_prediction
    trees = [each.tree_ for each in getattr(estimator, "estimators_", [estimator])]
    grown = [(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0]) for t in trees]
    return _ensemble(prepared, grown) / len(trees)


def _boosted(nodes: Array, output: Array) -> Tree:
    left, right = nodes["left"].astype(np.int64), nodes["right"].astype(np.int64)
    return nodes["feature_idx"], nodes["num_threshold"], left, right, np.outer(nodes["value"], output)


def _ensemble(prepared: Tensor, trees: list[Tree]) -> Any:
    """The sum of the trees."""
    feature, threshold, left, right, values = (np.concatenate(each) for each in zip(*trees, strict=True))
    sizes = [len(each[0]) for each in trees]
    tree, node = np.repeat(np.arange(len(trees)), sizes), np.concatenate([np.arange(size) for size in sizes])
    leaf, rounded = left <= 0, threshold.astype(np.float32)
    # Rounded up, a threshold could reach the very value that it is to keep apart.
    rounded = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    counted = values != 0
    counted[:, 0] |= ~counted.any(axis=1)
    entry, output = np.nonzero(counted & leaf[:, None])
    summed = prepared.graph.node("TreeEnsembleRegressor", prepared, domain=ML, n_targets=values.shape[1])
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": np.where(leaf, 0, feature),
        "nodes_values": rounded,
        "nodes_modes": np.where(leaf, b"LEAF", b"BRANCH_LEQ"),
        "nodes_truenodeids": np.where(leaf, 0, left),
        "nodes_falsenodeids": np.where(leaf, 0, right),
        "target_treeids": tree[entry],
        "target_nodeids": node[entry],
        "target_ids": output,
        "target_weights": values[entry, output],
    }
    for name, each in lists.items():  # onnx's own helper would test the type of every item
        kind = {"f": "floats", "S": "strings"}.get(each.dtype.kind, "ints")
        attribute = prepared.graph.proto.node[-1].attribute.add(name=name, type=kind.upper())
        getattr(attribute, kind).extend(each.tolist())
    return summed.astype(np.float64)
