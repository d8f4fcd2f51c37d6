"""Holds a device's windows against what its model saw and achieved in validation. That takes no time to learn."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_monitor.measures.measurer import Measured, Measurer, Summarised
from fleetwhy_monitor.measures.parts import Grouping
from fleetwhy_monitor.measures.standalone import Labels
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Reference
from fleetwhy_schemas.summary import InferenceSummary, NumberInputs

ReferenceOf = Callable[[str, int], Reference | None]
"""By device and time: that of the model which it ran."""


def with_validation(measured: Measured, batch: Iterable[Summarised], reference_of: ReferenceOf) -> Measured:
    cells = list(zip(measured.devices, measured.starts.tolist(), strict=True))
    references = {cell: found for cell in cells if (found := reference_of(*cell))}
    if not references:
        return measured
    labels = Labels()
    for place, cell in enumerate(cells):
        if cell in references:
            labels.add(place, references[cell].labels)
    promised = labels.metrics(Grouping.one_each(len(cells)), None)
    achieved, nothing = measured.metrics, np.full(len(cells), np.nan)
    compared, devices = _drift(batch, references)
    known = zip([devices[each] for each in compared.devices], compared.starts.tolist(), strict=True)
    drift = dict(zip(known, compared.metrics.get("input_drift", ()), strict=False))
    metrics = {
        "training_drift": np.array([drift.get(cell, np.nan) for cell in cells]),
        "excess_error": promised.get("accuracy", nothing) - achieved.get("accuracy", nothing),
        "mae_ratio": ratio(achieved.get("mae", nothing), promised.get("mae", nothing)),
    }
    remarks = [
        each._replace(device=devices[each.device], metric="training_drift")
        for each in compared.remarks
        if each.metric == "input_drift"
    ]
    return replace(measured, metrics=achieved | metrics, remarks=tuple(sorted([*measured.remarks, *remarks])))


def _drift(
    batch: Iterable[Summarised], references: dict[tuple[str, int], Reference]
) -> tuple[Measured, dict[str, str]]:
    """Each device counts as another with each model, whose first window, long ago, holds the validation rows.

    Gives the real devices by those names.
    """
    devices: dict[str, str] = {}

    def windows() -> Iterator[Summarised]:
        for each in batch:
            if (reference := references.get(each[:2])) and each.inference and each.inference.count:
                if (name := f"{id(reference)} {each.device}") not in devices:
                    devices[name] = each.device
                    yield Summarised(name, 0, _inputs(reference.inferences, named_as=each.inference))
                yield Summarised(name, each.start, _inputs(each.inference, named_as=each.inference))

    return Measurer(Project()).measure(windows()), devices


def _inputs(summary: InferenceSummary, named_as: InferenceSummary) -> InferenceSummary:
    """A device may have its own names for the columns of a matrix."""
    numbers, names = summary.numbers, named_as.numbers.names if named_as.numbers else ()
    if numbers and len(numbers.names) == len(names) and set(numbers.names) != set(names):
        numbers = NumberInputs.model_construct(**{**vars(numbers), "names": names})
    return InferenceSummary.model_construct(count=summary.count, numbers=numbers, categories=summary.categories)
