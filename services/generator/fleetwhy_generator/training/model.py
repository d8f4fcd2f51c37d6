"""A recipe, fitted with scikit-learn."""

import math
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neural_network, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_approximation import Nystroem

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.recipes import TREE_TYPES, Recipe
from fleetwhy_generator.training.preprocessing import Preprocessing

_MOST_LEAVES = 150_000
"""Of a whole forest, which bounds its memory and its file."""


class Model:
    def __init__(self, problem: Problem, recipe: Recipe, rows: Array) -> None:
        """`rows` are those that the recipe chose."""
        self.recipe, self.classes = recipe, len(problem.data.classes)
        self.preprocessing = Preprocessing(problem, recipe, rows)
        self.kernel: Any = None
        inputs, target = self._prepared(problem.data.inputs[rows]), problem.data.target[rows]
        given: dict[str, Any] = dict(recipe.parameters)
        if recipe.model_type == "kernel":
            gamma, centres = given["gamma"] / inputs.shape[1], min(given["centres"], len(rows))
            self.kernel = Nystroem(gamma=gamma, n_components=centres, random_state=0)
            inputs = self.kernel.fit_transform(inputs)
        self.mean, self.deviation = (0.0, 1.0) if self.classes else (float(target.mean()), float(target.std()) or 1.0)
        self.estimator = _estimator(recipe, given, self.classes, len(rows))
        weights = {}
        if recipe.data_set == "rebalanced":
            counts = np.bincount(target)
            present = np.count_nonzero(counts)
            if isinstance(self.estimator, LinearDiscriminantAnalysis):
                self.estimator.set_params(priors=np.full(present, 1 / present))
            else:
                weights["sample_weight"] = len(rows) / present / counts[target]
        self.estimator.fit(inputs, target if self.classes else (target - self.mean) / self.deviation, **weights)

    def predict(self, inputs: Array) -> Array:
        """The probability of every class, also of those that it never saw; or one column of amounts."""
        prepared = self._prepared(inputs)
        prepared = self.kernel.transform(prepared) if self.kernel else prepared
        if not self.classes:
            return np.asarray(self.estimator.predict(prepared)[:, None] * self.deviation + self.mean)
        probabilities = np.zeros((len(inputs), self.classes))
        probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(prepared)
        return probabilities

    def _prepared(self, inputs: Array) -> Array:
        prepared: Array = self.preprocessing(inputs)
        return prepared if self.recipe.model_type in (*TREE_TYPES, "neural") else prepared.astype(np.float64)


def _estimator(recipe: Recipe, given: dict[str, Any], classes: int, rows: int) -> Any:
    def either(module: Any, name: str, **parameters: Any) -> Any:
        return getattr(module, name + ("Classifier" if classes else "Regressor"))(random_state=0, **parameters)

    leaf_rows = max(min(given.get("leaf_rows", 1), rows // 10), 1)
    match recipe.model:
        case "linear discriminant":
            return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=given["shrinkage"])
        case "decision tree":
            return either(tree, "DecisionTree", max_depth=given["depth"], min_samples_leaf=leaf_rows)
        case "extra trees" | "random forest":
            leaves = _MOST_LEAVES // given["trees"] // math.ceil(max(classes, 1) / 10)
            return either(
                ensemble,
                recipe.model.title().replace(" ", ""),
                n_estimators=given["trees"],
                min_samples_leaf=leaf_rows,
                max_features=float(given["split_share"]),
                max_leaf_nodes=leaves if rows > leaves else None,
            )
        case "gradient boosting":
            return either(
                ensemble,
                "HistGradientBoosting",
                max_iter=given["rounds"],
                learning_rate=given["rate"],
                max_leaf_nodes=given["leaves"],
                min_samples_leaf=leaf_rows,
                max_features=float(given["split_share"]),
                l2_regularization=0.1,
                max_bins=127 if rows < 5000 else 255,
                early_stopping=False,
            )
        case "neural network":
            return either(
                neural_network,
                "MLP",
                hidden_layer_sizes=(given["width"],) * given["layers"],
                alpha=given["penalty"],
                max_iter=given["epochs"],
                batch_size=int(np.clip(rows // 12, 4, 256)),
                learning_rate_init=0.004,
            )
    if classes:
        return linear_model.LogisticRegression(C=1 / given["penalty"], max_iter=150)
    return linear_model.Ridge(alpha=given["penalty"])
