"""The project's metrics, checked against an export."""

from collections.abc import Mapping, Sequence

from fleetwhy_runtime.objectives import metrics_of, named_columns
from fleetwhy_runtime.project_file import Key, ProjectFile
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.typed_names import match, quote, suggestion


def resolve_metrics(
    settings: ProjectFile, columns: Sequence[str], derived: Mapping[str, Metric], inputs: Sequence[str]
) -> tuple[Metric, ...]:
    """An export is all there is, so a name that it lacks is a mistake."""

    def check(key: Key, name: str, valid: Sequence[str]) -> None:
        if match(name, valid) is None:
            raise settings.error(key, f"the data has no {quote(name)}{suggestion(name, valid)}")

    for name in settings.project.ranges:
        check(("ranges", name), name, [*columns, *inputs])
    for key, name in named_columns(settings.project):
        check(key, name, columns)
    return metrics_of(settings.project, columns, derived)
