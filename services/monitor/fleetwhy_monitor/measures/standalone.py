"""The metrics of a batch of summaries that need no reference. Each summary comes with the number of its group."""

from collections.abc import Sequence

import numpy as np

from fleetwhy_edge.summaries import Confusion, Predictions, Quantiles, Tally
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.parts import Entries, joined, totals
from fleetwhy_monitor.measures.performance import estimated, latency, realised
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary

Parts = Sequence[tuple[int, InferenceSummary]]


def of_inferences(size: int, parts: Parts, positive_label: str | None) -> dict[str, Floats]:
    count = totals(size, [(group, part.count) for group, part in parts])
    metrics = {
        "count": np.where(count > 0, count, np.nan),
        "error_rate": ratio(totals(size, [(group, part.errors) for group, part in parts]), count),
    }
    if amounts := [(group, part.amounts) for group, part in parts if part.amounts]:
        total = totals(size, [(group, each.mean * each.count) for group, each in amounts])
        metrics["prediction_mean"] = ratio(total, totals(size, [(group, each.count) for group, each in amounts]))
    return metrics | _latency(size, parts) | _estimates(size, parts, positive_label)


def _latency(size: int, parts: Parts) -> dict[str, Floats]:
    timed = [(group, part.latency) for group, part in parts if part.latency]
    if not timed:
        return {}
    groups = np.repeat([group for group, _ in timed], [len(each.buckets) for _, each in timed])
    buckets = joined(each.buckets for _, each in timed).astype(np.int64)
    return latency(Quantiles(Tally.of_entries(size, groups, buckets, joined(each.calls for _, each in timed))[0]))


def _estimates(size: int, parts: Parts, positive_label: str | None) -> dict[str, Floats]:
    answers = [(group, part.classes) for group, part in parts if part.classes and any(part.classes.scored)]
    if not answers:
        return {}
    entries = Entries(size, [(group, each.names) for group, each in answers])
    positive = entries.single_out(positive_label)
    scored = joined(each.scored for _, each in answers)
    predicted, confidence = entries.tally(scored), entries.tally(joined(each.confidence for _, each in answers), scored)
    probability = entries.tally(joined(each.probability or each.scored for _, each in answers))
    partly = totals(size, [(group, each.probability is None) for group, each in answers]) > 0
    full = estimated(Predictions(predicted, confidence, probability), positive)
    if not partly.any():
        return full
    shared_out = estimated(Predictions(predicted, confidence, None), positive)
    return {name: np.where(partly, shared_out[name], full[name]) for name in full}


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
    if errors := [(group, part.absolute_error, part.count) for group, part in parts if part.absolute_error is not None]:
        total = totals(size, [(group, error) for group, error, _ in errors])
        metrics["mae"] = ratio(total, totals(size, [(group, count) for group, _, count in errors]))
    return metrics | {"labelled": totals(size, [(group, part.count) for group, part in parts])}
