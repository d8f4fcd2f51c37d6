"""The metrics of a batch of summaries that need no reference."""

from math import nan

import numpy as np

from fleetwhy_edge.summaries import Confusion, Quantiles, Tally
from fleetwhy_edge.summaries.groups import Floats, ratio
from fleetwhy_monitor.measures.parts import Entries, Grouping, Rows, Tables
from fleetwhy_monitor.measures.performance import latency, realised, regression
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary


class Inferences:
    """Takes the summaries that count any."""

    def __init__(self) -> None:
        self._counts, self._amounts, self._latency = Rows(2), Rows(2), Tables(2)
        self.answers = Tables(3)
        """Of the summaries with confidences, by class: the scored rows, their confidence, and its probability."""
        self._scored = Rows(3)

    def add(self, owner: int, summary: InferenceSummary) -> None:
        self._counts.add(owner, summary.count, summary.errors)
        if amounts := summary.amounts:
            self._amounts.add(owner, amounts.mean * amounts.count, amounts.count)
        if timed := summary.latency:
            self._latency.add(owner, timed.buckets + timed.calls)
        if (classes := summary.classes) and (scored := sum(classes.scored)):
            figures = classes.scored + classes.confidence + (classes.probability or classes.scored)
            self.answers.add(owner, figures, classes.names)
            self._scored.add(owner, sum(classes.confidence), scored, classes.probability is None)

    def lack_probabilities(self, grouping: Grouping) -> Floats:
        """How many of each group's `answers` do."""
        lacking: Floats = self._scored.totals(grouping)[2]
        return lacking

    def metrics(self, grouping: Grouping) -> dict[str, Floats]:
        count, errors = self._counts.totals(grouping)
        metrics = {"count": np.where(count > 0, count, np.nan), "error_rate": ratio(errors, count)}
        if self._amounts:
            metrics["prediction_mean"] = ratio(*self._amounts.totals(grouping))
        if self._scored:
            metrics["confidence_mean"] = ratio(*self._scored.totals(grouping)[:2])
        if self._latency:
            groups, (buckets, calls) = self._latency.groups(grouping), self._latency.columns()
            metrics |= latency(Quantiles(Tally.of_entries(grouping.size, groups, buckets.astype(np.int64), calls)[0]))
        return metrics


class Labels:
    def __init__(self) -> None:
        self._counts, self._errors = Rows(2), Rows(4)
        self.classes = Tables(3)
        """How often each was predicted, was true, and was both."""
        self.starts: list[int] = []
        """For each table of `classes`: that of the window of the inferences."""

    def add(self, owner: int, summary: LabelSummary) -> None:
        self._counts.add(owner, summary.count, summary.delay)
        if classes := summary.classes:
            self.classes.add(owner, classes.predicted + classes.actual + classes.hits, classes.names)
            self.starts.append(int(summary.start.timestamp()))
        if summary.absolute_error is not None:
            others = (nan if each is None else each for each in (summary.squared_error, summary.signed_error))
            self._errors.add(owner, summary.count, summary.absolute_error, *others)

    def delay(self, grouping: Grouping) -> Floats:
        """The mean age in seconds of their inferences."""
        count, delay = self._counts.totals(grouping)
        return ratio(delay, count)

    def metrics(self, grouping: Grouping, positive_label: str | None) -> dict[str, Floats]:
        metrics = {}
        if self.classes:
            entries = Entries(grouping.size, self.classes.lists(grouping))
            positive = entries.single_out(positive_label)
            metrics = realised(Confusion(*map(entries.tally, self.classes.columns())), positive)
        if self._errors:
            metrics |= regression(*self._errors.totals(grouping))
        return metrics | {"labelled": self._counts.totals(grouping)[0]}
