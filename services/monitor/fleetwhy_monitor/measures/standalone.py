"""The metrics of a batch of summaries that need no reference. Each summary comes with the number of its group."""

from collections.abc import Sequence

import numpy as np

from fleetwhy_edge.summaries import Confusion, Quantiles, Tally
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.parts import Entries, joined, totals
from fleetwhy_monitor.measures.performance import latency, realised, regression
from fleetwhy_schemas.summary import ClassAnswers, InferenceSummary, LabelSummary

Parts = Sequence[tuple[int, InferenceSummary]]


def of_inferences(size: int, parts: Parts) -> dict[str, Floats]:
    count = totals(size, [(group, part.count) for group, part in parts])
    metrics = {
        "count": np.where(count > 0, count, np.nan),
        "error_rate": ratio(totals(size, [(group, part.errors) for group, part in parts]), count),
    }
    if amounts := [(group, part.amounts) for group, part in parts if part.amounts]:
        total = totals(size, [(group, each.mean * each.count) for group, each in amounts])
        metrics["prediction_mean"] = ratio(total, totals(size, [(group, each.count) for group, each in amounts]))
    if scored := scored_answers(parts):
        total = totals(size, [(group, sum(each.confidence)) for group, each in scored])
        metrics["confidence_mean"] = ratio(total, totals(size, [(group, sum(each.scored)) for group, each in scored]))
    return metrics | _latency(size, parts)


def scored_answers(parts: Parts) -> list[tuple[int, ClassAnswers]]:
    return [(group, part.classes) for group, part in parts if part.classes and any(part.classes.scored)]


def _latency(size: int, parts: Parts) -> dict[str, Floats]:
    timed = [(group, part.latency) for group, part in parts if part.latency]
    if not timed:
        return {}
    groups = np.repeat([group for group, _ in timed], [len(each.buckets) for _, each in timed])
    buckets = joined(each.buckets for _, each in timed).astype(np.int64)
    return latency(Quantiles(Tally.of_entries(size, groups, buckets, joined(each.calls for _, each in timed))[0]))


def of_labels(size: int, parts: Sequence[tuple[int, LabelSummary]], positive_label: str | None) -> dict[str, Floats]:
    metrics = {}
    if classes := [(group, part.classes) for group, part in parts if part.classes]:
        entries = Entries(size, [(group, each.names) for group, each in classes])
        positive = entries.single_out(positive_label)
        predicted = entries.tally(joined(each.predicted for _, each in classes))
        actual = entries.tally(joined(each.actual for _, each in classes))
        metrics = realised(
            Confusion(predicted, actual, entries.tally(joined(each.hits for _, each in classes))), positive
        )
    if errors := [(group, part) for group, part in parts if part.absolute_error is not None]:
        sums = (
            totals(
                size, [(group, np.nan if (total := getattr(part, name)) is None else total) for group, part in errors]
            )
            for name in ("count", "absolute_error", "squared_error", "signed_error")
        )
        metrics |= regression(*sums)
    return metrics | {"labelled": totals(size, [(group, part.count) for group, part in parts])}
