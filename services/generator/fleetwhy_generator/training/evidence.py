"""What held-out predictions show: curves, confusion, confidence and example rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.scores import by_class, confusion
from fleetwhy_schemas import wording
from fleetwhy_schemas.ranking import ClassReport, ExampleRow, Points

_CURVE_POINTS, _SCATTER_POINTS = 40, 300
_EXAMPLES, _EXAMPLE_INPUTS = 3, 4


def class_reports(problem: Problem, predictions: Array) -> Iterator[ClassReport]:
    if not problem.data.classes:
        return
    shares = by_class(confusion(problem.truth, predictions, problem.weights))
    for code, name in enumerate(problem.data.classes):
        actual = problem.truth == code
        curves: dict[str, object] = {"auc": None, "roc": (), "pr": ()}
        if actual.any() and not actual.all():
            false, true, _ = roc_curve(actual, predictions[:, code], sample_weight=problem.weights)
            precision, recall, _ = precision_recall_curve(actual, predictions[:, code], sample_weight=problem.weights)
            curves = {"auc": auc(false, true), "roc": _thinned(false, true), "pr": _thinned(recall, precision)}
        figures = {metric: values[code] for metric, values in shares.items()}
        rows = len(np.unique(problem.held_out[actual]))
        yield ClassReport.model_validate({"name": name, "rows": rows} | figures | curves)


def confusion_counts(problem: Problem, predictions: Array) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, confusion(problem.truth, predictions).tolist())) if problem.data.classes else ()


def calibration(problem: Problem, predictions: Array) -> Points:
    if not problem.data.classes:
        some = np.random.default_rng(0).permutation(len(predictions))[:_SCATTER_POINTS]
        return tuple(zip(problem.truth[some].tolist(), predictions[some, 0].tolist(), strict=True))
    confidence, right = predictions.max(axis=1), predictions.argmax(axis=1) == problem.truth
    groups = np.array_split(np.argsort(confidence), int(np.clip(len(right) // 30, 1, 10)))
    return tuple((round(float(confidence[each].mean()), 4), round(float(right[each].mean()), 4)) for each in groups)


def examples(problem: Problem, predictions: Array) -> Iterator[ExampleRow]:
    _, once = np.unique(problem.held_out, return_index=True)
    truth, answers = problem.truth[once], predictions[once]
    if problem.data.classes:
        confidence, wrong = answers.max(axis=1), answers.argmax(axis=1) != truth
        order = np.argsort(-confidence, kind="stable")
        kinds = {"surest mistake": order[wrong[order]], "least sure": order[::-1]}
        right = order[~wrong[order]]
        kinds["surest hit"] = right[np.sort(np.unique(truth[right], return_index=True)[1])]
    else:
        order = np.argsort(-np.abs(answers[:, 0] - truth), kind="stable")
        kinds = {"largest error": order, "typical error": order[len(order) // 2 :]}
    for remark, entries in kinds.items():
        for entry in once[entries[:_EXAMPLES]].tolist():
            yield _example(problem, problem.held_out[entry], predictions[entry], remark)


def _example(problem: Problem, row: int, prediction: Array, remark: str) -> ExampleRow:
    data, inputs = problem.data, {}
    for place in problem.telling[:_EXAMPLE_INPUTS].tolist():
        column, cell = data.columns[place], float(data.inputs[row, place])
        spelt = "" if np.isnan(cell) else column.categories[int(cell)] if column.categories else wording.number(cell, 4)
        inputs[column.name] = spelt
    if data.classes:
        actual, predicted = data.classes[data.target[row]], data.classes[prediction.argmax()]
    else:
        actual, predicted = wording.number(data.target[row], 4), wording.number(prediction[0], 4)
    confidence = float(prediction.max()) if data.classes else None
    line = int(data.lines[row])
    return ExampleRow(row=line, inputs=inputs, actual=actual, predicted=predicted, confidence=confidence, remark=remark)


def _thinned(x: Array, y: Array) -> Points:
    """At even distances along the curve, which keeps its corners."""
    along = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS)).clip(0, len(x) - 1))
    return tuple(zip(x[kept].round(3).tolist(), y[kept].round(3).tolist(), strict=True))
