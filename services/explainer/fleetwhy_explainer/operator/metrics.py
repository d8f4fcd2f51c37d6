"""The metrics that the pages offer."""

from sqlalchemy import Connection

from fleetwhy_runtime.derived import derived
from fleetwhy_runtime.objectives import metrics_of
from fleetwhy_runtime.store.fleet import known_columns
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.project import Project


def known_metrics(connection: Connection, project: Project) -> dict[str, Metric]:
    """By name: the objectives by their priority, then the evidence."""
    columns = known_columns(connection)
    metrics = metrics_of(project, sorted(columns), derived(columns))
    ranked = sorted(metrics, key=lambda each: (not each.priority, each.priority, each.pages_when in (None, "either")))
    return {metric.name: metric for metric in ranked}


def sample_columns(connection: Connection, project: Project) -> dict[str, str | None]:
    """Every column, with the one that counts its observations. No count is weighted by another."""
    samples = {name: metric.samples for name, metric in known_metrics(connection, project).items()}
    counts = set(samples.values())
    return {name: None if name in counts else samples.get(name) for name in sorted(known_columns(connection))}
