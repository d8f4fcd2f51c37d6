"""Fitted estimators as ONNX nodes: skl2onnx's, except for trees and for the features of a kernel."""

from copy import copy
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.helpers.onnx_helper import select_model_inputs_outputs
from sklearn.linear_model import LogisticRegression

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.recipes import TREE_TYPES
from fleetwhy_generator.training.graph import ML, OPSETS, Tensor
from fleetwhy_generator.training.model import Model

Tree = tuple[Array, Array, Array, Array, Array]
"""For each node: its input, threshold, left and right child (0 or less in a leaf), and values by output."""


def convert(model: Model, prepared: Tensor) -> Tensor:
    """What `model.predict` gives for the result of its preprocessing."""
    scores = _trees(model, prepared) if model.recipe.model_type in TREE_TYPES else _layers(model, prepared)
    if not model.classes:
        scores = scores * model.deviation + model.mean
    elif len(seen := model.estimator.classes_) < model.classes:
        scores = scores @ np.eye(model.classes)[seen]
    result: Tensor = scores
    return result


def _layers(model: Model, prepared: Tensor) -> Any:
    estimator = copy(model.estimator)
    if model.recipe.model == "linear discriminant":
        # With two classes, skl2onnx doubles its log-odds. A logistic regression with its weights answers the same.
        estimator = LogisticRegression()
        vars(estimator).update({name: each for name, each in vars(model.estimator).items() if name.endswith("_")})
    x: Any = prepared.astype(np.float64)
    if kernel := model.kernel:  # skl2onnx has no converter for Nystroem
        centres = kernel.components_
        distances = (x * x) @ np.ones((centres.shape[1], 1)) - x @ (2 * centres.T) + (centres**2).sum(axis=1)
        x, estimator.coef_ = np.exp(np.maximum(distances, 0) * -kernel.gamma), estimator.coef_ @ kernel.normalization_
    options = {"zipmap": False} if model.classes else None
    converted = to_onnx(estimator, np.zeros((1, estimator.n_features_in_)), options=options, target_opset=OPSETS)
    without_labels = select_model_inputs_outputs(converted, converted.graph.output[-1].name)
    return prepared.graph.include(without_labels.graph, x)


def _trees(model: Model, prepared: Tensor) -> Any:
    """skl2onnx takes about three times as long to convert a forest as it took to fit, and each candidate is converted.

    For boosting, it rounds thresholds to the nearest float32, which sends rows of large, close values the wrong way.
    """
    estimator = model.estimator
    if model.recipe.model_type == "boosting":
        # scikit-learn has no public way to these trees. The check of every export would notice a change.
        rounds, outputs = estimator._predictors, np.eye(estimator.n_trees_per_iteration_)
        boosted = [_boosted(each.nodes, outputs[n]) for trees in rounds for n, each in enumerate(trees)]
        sums = _ensemble(prepared, boosted) + estimator._baseline_prediction
        if not model.classes:
            return sums
        return prepared.graph.node("Softmax", sums * np.array([0, 1]) if len(outputs) == 1 else sums, axis=1)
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
