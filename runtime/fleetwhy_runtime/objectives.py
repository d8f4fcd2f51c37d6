"""Which columns are metrics, and which of those page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from fleetwhy_schemas.batch import Metric, Remark, Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import fold, match, quote

_WORSE: dict[str, Literal["lower", "higher"]] = {"higher": "lower", "lower": "higher"}
_NEVER_PAGE = ("count", "labelled", "estimate_samples")
_BOUNDS = ("estimated_accuracy_low", "estimated_accuracy_high", "estimated_f1_low", "estimated_f1_high")
"""The ends of an interval say how sure another metric is, and are no metrics unless the project lists them."""


def metrics_of(project: Project, columns: Sequence[str], derived: Mapping[str, Metric]) -> tuple[Metric, ...]:
    """The metrics in the order of the columns, with every default filled in. Settings without a column are left."""
    metrics = {
        column: derived.get(column, Metric(column, pages_when=None if fold(column) in _NEVER_PAGE else "either"))
        for column in columns
    }
    if any(each.better and each.phase != "development" for each in project.metrics.values()):
        metrics = {column: replace(metric, pages_when=None) for column, metric in metrics.items()}
    listed = set()
    for name, each in project.metrics.items():
        if each.phase == "development" or (column := match(name, columns)) is None:
            continue
        metric = metrics[column]
        listed.add(column)
        metrics[column] = replace(
            metric,
            domain=each.domain or metric.domain,
            pages_when=_WORSE[each.better] if each.better else metric.pages_when,
            objective=each.objective,
            priority=each.priority,
            cost_per_hour=each.cost_per_hour,
            samples=match(each.samples, columns) if each.samples else metric.samples,
        )
    bounds = {column for column in columns if column.endswith(_BOUNDS)}
    aids = ({metric.samples for metric in metrics.values()} | bounds) - listed
    return tuple(metric for column, metric in metrics.items() if column not in aids)


def named_columns(project: Project) -> Iterator[tuple[tuple[str, ...], str]]:
    """The columns that the project's metrics need, each after the key that names it."""
    for name, each in project.metrics.items():
        if each.phase != "development":
            yield ("metrics", name), name
            if each.samples:
                yield ("metrics", name, "samples"), each.samples


def remarks_on_ranges(project: Project, windows: Windows) -> Iterator[Remark]:
    for name, (lowest, highest) in project.ranges.items():
        if column := match(name, windows.columns):
            values = windows.values[:, :, windows.columns.index(column)]
            for outside, text in (
                (values < lowest, f"{quote(column)} is below its operating range, which starts at {lowest:g}"),
                (values > highest, f"{quote(column)} is above its operating range, which ends at {highest:g}"),
            ):
                for row, device in np.argwhere(outside).tolist():
                    yield Remark(int(windows.times[row]), windows.devices[device], column, text)
