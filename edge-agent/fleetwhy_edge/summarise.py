"""Adds rows to the totals of their windows: thousands of rows, or of windows, in the same few array operations."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fleetwhy_edge.reading.names import encode
from fleetwhy_edge.reading.rows import Answers, Array, Rows
from fleetwhy_edge.summaries import Groups, Moments, Predictions, Quantiles, Tally
from fleetwhy_edge.totals import Inferences
from fleetwhy_schemas.typed_names import fold

Ranges = Mapping[str, tuple[float, float]]
"""By the folded name of an input."""


def summarise(rows: Rows, groups: Groups, totals: Sequence[Inferences], ranges: Ranges) -> None:
    """`totals` has one entry for each group."""
    for each, count in zip(totals, groups.rows.tolist(), strict=True):
        each.count += count
        each.errors += count if rows.failed else 0
        each.input_rows += count if any(rows.inputs) else 0
    for group, bucket, calls in _entries(
        Quantiles.of(groups, np.where(rows.latency < 0, np.nan, rows.latency)).buckets
    ):
        totals[group].latency[bucket] += calls
    if rows.numbers is not None:
        _add_numbers(rows.names, rows.numbers, groups, totals, ranges)
    for name, values in rows.categories.items():
        _add_categories(name, values, groups, totals)
    if (amounts := rows.answers.amounts) is not None:
        sums = zip(groups.count(~np.isnan(amounts)).tolist(), groups.total(amounts).tolist(), strict=True)
        for each, (answered, total) in zip(totals, sums, strict=True):
            each.amounts = [each.amounts[0] + answered, each.amounts[1] + total]
    elif rows.answers.predictions is not None:
        _add_classes(rows.answers.predictions, rows.answers, groups, totals)


def _entries(tally: Tally) -> Iterator[tuple[int, int, int]]:
    return zip(tally.group.tolist(), tally.code.tolist(), tally.count.astype(np.int64).tolist(), strict=True)


def _add_numbers(
    names: Sequence[str], numbers: Array, groups: Groups, totals: Sequence[Inferences], ranges: Ranges
) -> None:
    columns = np.array(numbers.T, np.float32, order="C")
    if not (np.abs(columns) < 1e38).all():  # infinity is a failed reading, and near it float32 has no room to compute
        columns = np.where(np.isfinite(columns), columns, np.nan).astype(np.float64)
    figures = np.array(Moments.of(groups, columns).figures)
    for group, each in enumerate(totals):
        each.add_numbers(figures[:, :, group])
    limited = ((name, column, ranges.get(fold(name))) for name, column in zip(names, columns, strict=True) if ranges)
    beyond = {name: (column < bounds[0]) | (column > bounds[1]) for name, column, bounds in limited if bounds}
    if beyond:
        for name, flags in (beyond | {"": np.any(list(beyond.values()), axis=0)}).items():
            for each, count in zip(totals, groups.count(flags).tolist(), strict=True):
                each.outside[name] += int(count)


def _add_categories(name: str, values: Array, groups: Groups, totals: Sequence[Inferences]) -> None:
    categories, codes = encode(values)
    counts: list[list[tuple[str, int]]] = [[] for _ in totals]
    for group, code, count in _entries(Tally.of(groups, codes)):
        counts[group].append((categories[code], count))
    for each, found, missing in zip(totals, counts, groups.count(codes < 0).tolist(), strict=True):
        each.add_categories(name, found)
        each.missing[name] += int(missing)


def _add_classes(predictions: Array, answers: Answers, groups: Groups, totals: Sequence[Inferences]) -> None:
    names, codes = encode(predictions, answers.classes)
    confidences = np.full(len(codes), np.nan) if answers.confidences is None else answers.confidences
    scored, predicted = Predictions.of(groups, codes, confidences), Tally.of(groups, codes)
    probability = Tally(groups.size, codes[:0], codes[:0], np.zeros(0))
    if answers.probabilities is None:
        for group in set(scored.predicted.group.tolist()):
            totals[group].has_probabilities = False
    else:
        known = (codes >= 0) & ~np.isnan(confidences)
        sums = groups.total(answers.probabilities.T * known).T
        used, columns = np.nonzero(sums)
        probability = Tally(groups.size, used, columns, sums[used, columns])
    both = predicted.merge(probability)
    sums_by_class = [
        each.at(both.group, both.code).tolist()
        for each in (predicted, scored.predicted, scored.confidence, probability)
    ]
    for group, code, *figures in zip(both.group.tolist(), both.code.tolist(), *sums_by_class, strict=True):
        totals[group].classes.add(names[code], *figures)
