"""The metrics that come from inferences, each with its natural direction."""

from collections.abc import Mapping
from dataclasses import replace

from fleetwhy_schemas.batch import Metric

Columns = Mapping[str, str | None]
"""Each column of a fleet, with the measure of inferences that it holds, if any."""

DERIVED = {
    metric.name: metric
    for metric in (
        Metric("count", "application"),
        Metric("error_rate", "application", "higher", samples="count"),
        Metric("labelled", "ai"),
        Metric("accuracy", "ai", "lower", samples="labelled", from_labels=True),
        Metric("f1", "ai", "lower", floor=0.1, samples="labelled", from_labels=True),
        Metric("mae", "ai", "higher", samples="labelled", from_labels=True),
        Metric("rmse", "ai", "higher", samples="labelled", from_labels=True),
        Metric("bias", "ai", "either", samples="labelled", from_labels=True),
        Metric("estimated_accuracy", "ai", "lower", samples="estimate_samples"),
        Metric("estimated_accuracy_low", "ai"),
        Metric("estimated_accuracy_high", "ai"),
        Metric("estimated_f1", "ai", "lower", samples="estimate_samples"),
        Metric("estimated_f1_low", "ai"),
        Metric("estimated_f1_high", "ai"),
        Metric("estimate_samples", "ai"),
        Metric("confidence_mean", "ai", "lower", samples="count"),
        Metric("positive_rate", "ai", samples="count"),
        Metric("prediction_mean", "ai", samples="count"),
        Metric("prediction_drift", "ai", samples="count"),
        Metric("input_drift", "ai", "higher", samples="count"),
        Metric("null_rate", "ai", "higher", samples="count"),
        Metric("out_of_range_rate", "application", "higher", samples="count"),
        Metric("latency_p50_ms", "system", "higher", samples="count"),
        Metric("latency_p95_ms", "system", "higher", samples="count"),
        # Against the reference of a stored model.
        Metric("training_drift", "ai", "higher", floor=0.5, samples="count"),
        Metric("excess_error", "ai", "higher", floor=0.1, samples="labelled", from_labels=True),
        Metric("mae_ratio", "ai", "higher", floor=1.5, samples="labelled", from_labels=True),
    )
}


def derived(columns: Columns) -> dict[str, Metric]:
    """The defaults of the columns that come from inferences."""
    names = column_names(columns)
    return {
        column: replace(DERIVED[measure], name=column, samples=names.get(DERIVED[measure].samples or ""))
        for column, measure in columns.items()
        if measure in DERIVED
    }


def column_names(columns: Columns) -> dict[str, str]:
    """A column of the user's keeps its name."""
    names = {name: name for name in DERIVED}
    for name in DERIVED:
        while columns.get(names[name], name) != name:
            names[name] = f"inferences_{names[name]}"
    return names
