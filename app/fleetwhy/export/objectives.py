"""Which columns are metrics, and which of those page."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from fleetwhy_runtime.project_file import Key, ProjectFile
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.typed_names import fold, match, quote, suggestion

_WORSE: dict[str, Literal["lower", "higher"]] = {"higher": "lower", "lower": "higher"}
_NEVER_PAGE = ("count", "labelled")


def resolve_metrics(
    settings: ProjectFile, columns: Sequence[str], derived: Mapping[str, Metric], inputs: Sequence[str]
) -> tuple[Metric, ...]:
    """The metrics in the order of the columns, with every default filled in."""

    def find(name: str, key: Key, valid: Iterable[str] = columns) -> str:
        if (column := match(name, valid)) is None:
            raise settings.error(key, f"the data has no {quote(name)}{suggestion(name, valid)}")
        return column

    project = settings.project
    for name in project.ranges:
        find(name, ("ranges", name), [*columns, *inputs])
    metrics = {
        column: derived.get(column, Metric(column, pages_when=None if fold(column) in _NEVER_PAGE else "either"))
        for column in columns
    }
    if any(each.better and each.phase != "development" for each in project.metrics.values()):
        metrics = {column: replace(metric, pages_when=None) for column, metric in metrics.items()}
    listed = set()
    for name, each in project.metrics.items():
        if each.phase == "development":
            continue
        metric = metrics[find(name, ("metrics", name))]
        listed.add(metric.name)
        metrics[metric.name] = replace(
            metric,
            domain=each.domain or metric.domain,
            pages_when=_WORSE[each.better] if each.better else metric.pages_when,
            objective=each.objective,
            priority=each.priority,
            cost_per_hour=each.cost_per_hour,
            samples=find(each.samples, ("metrics", name, "samples")) if each.samples else metric.samples,
        )
    counts = {metric.samples for metric in metrics.values()} - listed
    return tuple(metric for column, metric in metrics.items() if column not in counts)
