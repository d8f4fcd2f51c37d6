"""The summaries that an agent would send for the held-out predictions, made by the agent's own code."""

import numpy as np

from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.outputs import read_answers
from fleetwhy_edge.reading.rows import Rows
from fleetwhy_edge.reading.tensors import read_inputs
from fleetwhy_edge.runner import InferenceSession
from fleetwhy_edge.summaries import Groups
from fleetwhy_edge.summarise import summarise
from fleetwhy_edge.totals import Inferences, Labels
from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.scores import confusion
from fleetwhy_generator.training.export import feed
from fleetwhy_schemas.ranking import Reference
from fleetwhy_schemas.summary import MOST_INPUTS
from fleetwhy_schemas.typed_names import fold


def reference(problem: Problem, session: InferenceSession, predictions: Array) -> Reference:
    """Each row counts once, with the answer of the model that had learnt most. Latency is the device's own."""
    data = problem.data
    rows, once = np.unique(problem.held_out, return_index=True)
    classes, predictions = tuple(map(spell, data.classes)), predictions[once]
    names = [spell(column.name) for column in data.columns]
    tensors, named = feed(data, data.inputs[rows]), len(set(names)) == len(names) <= MOST_INPUTS
    columns: dict[str, Array] = {}
    for each in read_inputs(session.get_inputs(), names if named else None):
        columns.update(zip(each.columns, each.copier.read([each.copier.copy(tensors[each.name])]).T, strict=True))
    numbers = {name: cells for name, cells in columns.items() if cells.dtype != object}
    seen = Rows(
        times=np.zeros(len(rows)),
        latency=np.full(len(rows), np.nan),
        names=tuple(numbers),
        numbers=np.column_stack(list(numbers.values())) if numbers else None,
        categories={name: cells for name, cells in columns.items() if name not in numbers},
        answers=read_answers(None, predictions, classes),
    )
    totals, ranges = Inferences(seen.names), {fold(names[place]): each for place, each in problem.ranges.items()}
    summarise(seen, Groups.single(len(rows)), [totals], ranges)
    return Reference(inferences=totals.summary(), labels=_labels(data.target[rows], predictions, classes).summary(0))


def _labels(truth: Array, predictions: Array, classes: tuple[str, ...]) -> Labels:
    if not classes:
        errors = predictions[:, 0] - truth
        absolute, squared, signed = (float(each.sum()) for each in (np.abs(errors), errors**2, errors))
        return Labels(len(truth), absolute_error=absolute, squared_error=squared, signed_error=signed)
    labels, matrix = Labels(len(truth)), confusion(truth, predictions)
    for code, name in enumerate(classes):
        labels.classes.add(name, int(matrix[:, code].sum()), int(matrix[code].sum()), int(matrix[code, code]))
    return labels
