"""The monitor's step for each device: from the summaries that devices send to named metrics."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Predictions
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures.comparison import Comparison, Learnt
from fleetwhy_monitor.measures.estimates import Calibration, Checked, Estimator
from fleetwhy_monitor.measures.parts import Entries, Grouping
from fleetwhy_monitor.measures.performance import Promise
from fleetwhy_monitor.measures.seen import Seen
from fleetwhy_monitor.measures.standalone import Inferences, Labels
from fleetwhy_runtime.derived import DERIVED
from fleetwhy_schemas.batch import Remark
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary


class Summarised(NamedTuple):
    """What one event says of one device."""

    device: str
    start: int
    """Of the project's window that the event falls into, in Unix seconds."""
    inference: InferenceSummary | None = None
    labels: Sequence[LabelSummary] = ()


@dataclass(frozen=True)
class Measured:
    """One entry for each distinct device and start, sorted by device and then by time."""

    devices: tuple[str, ...]
    starts: Ints
    metrics: dict[str, Floats]
    """Names of `DERIVED`, in its order. NaN is undefined, and a metric that no summary speaks of may be left out."""
    label_delay: Floats
    """The mean age in seconds of the inferences whose labels arrived."""
    remarks: tuple[Remark, ...] = ()
    """Sorted."""


class _Batch:
    """Reads each entry once, and keeps none."""

    def __init__(self, entries: Iterable[Summarised]) -> None:
        self.inferences, self.labels = Inferences(), Labels()
        self.by_model: dict[Hashable, Seen] = defaultdict(Seen)
        """Devices with the same inputs go together, so that none gets columns for the inputs of all the others."""
        of_device: dict[str, Seen] = {}
        owners = []
        for owner, (device, start, inference, labels) in enumerate(entries):
            owners.append((device, start))
            if inference and inference.count:
                if device not in of_device:
                    of_device[device] = self.by_model[Seen.inputs_of(inference)]
                of_device[device].add(owner, inference)
                self.inferences.add(owner, inference)
            for each in labels:
                self.labels.add(owner, each)
        self.cells = sorted(set(owners))
        """The distinct devices and starts."""
        place = {cell: number for number, cell in enumerate(self.cells)}
        self.grouping = Grouping(len(place), np.array([place[each] for each in owners], np.int64))

    def measured(self, metrics: dict[str, Floats], remarks: Iterable[Remark] = ()) -> Measured:
        return Measured(
            tuple(device for device, _ in self.cells),
            np.array([start for _, start in self.cells], np.int64),
            {name: metrics[name] for name in DERIVED if name in metrics},
            self.labels.delay(self.grouping),
            tuple(sorted(remarks)),
        )


class Measurer:
    """Gives for live summaries the metrics and remarks that an inference log gives for the same rows.

        measurer = Measurer(project)
        measured = measurer.measure([Summarised(device, start, window.inference, window.labels), ...])

    A batch holds any number of devices and windows, in any order; large batches are much faster for each window.
    Entries with the same device and start are merged, so pass all those of a window in one call. From one call to the
    next, a device's windows go forward in time. One that does not (it is late, or is measured again with more
    entries) is compared with the reference as it stands, and adds nothing to it.

    The metrics that need labels are those of the window in which the labels arrived, which is what the monitor may
    know at that time. `revise` gives them for the window of the inferences instead.

    All state is in `learnt` and `calibrations`, by device. It pickles, and can move to another Measurer.
    """

    def __init__(self, project: Project, seconds: int | None = None) -> None:
        """`seconds` is the length of a window: by default the project's, or one minute."""
        self._project = project
        self._seconds = seconds or (int(project.window.total_seconds()) if project.window else 60)
        self.learnt: dict[str, Learnt] = {}
        self.calibrations: dict[str, Calibration] = {}

    def measure(self, batch: Iterable[Summarised]) -> Measured:
        read = _Batch(batch)
        metrics = read.inferences.metrics(read.grouping)
        metrics |= read.labels.metrics(read.grouping, self._project.positive_label)
        metrics["labelled"][np.isnan(metrics["count"]) & (metrics["labelled"] == 0)] = np.nan
        metrics |= self._estimate(read)
        remarks: list[Remark] = []
        for seen in read.by_model.values():
            remarks += self._compare(read, seen, metrics)
        return read.measured(metrics, remarks)

    def revise(self, batch: Iterable[Summarised]) -> Measured:
        """The metrics that need labels, and no others. Changes no state.

        Here `start` is the project's window that holds each `LabelSummary.start`. Pass all labels of that window.
        """
        read = _Batch(batch)
        return read.measured(read.labels.metrics(read.grouping, self._project.positive_label))

    def _estimate(self, batch: _Batch) -> dict[str, Floats]:
        answers, told, grouping = batch.inferences.answers, batch.labels.classes, batch.grouping
        if not answers and not (told and self.calibrations):
            return {}
        entries = Entries(grouping.size, answers.lists(grouping) + told.lists(grouping))
        positive = entries.single_out(self._project.positive_label)
        scored, confidence, probability = answers.columns()
        of_answers, rest = entries.first(len(scored)), slice(len(scored), None)
        predictions = Predictions(
            of_answers.tally(scored), of_answers.tally(confidence, scored), of_answers.tally(probability)
        )
        names = {name: number for number, name in enumerate(dict.fromkeys(name for name, _ in batch.cells))}
        device = np.array([names[name] for name, _ in batch.cells], np.int64)
        start = np.array([start for _, start in batch.cells], np.int64)
        predicted, actual, hits = told.columns()
        checked = Checked(
            device[entries.group[rest]],
            start[entries.group[rest]],
            told.spread(np.array(batch.labels.starts, np.int64)),
            entries.code[rest],
            predicted,
            hits,
            actual - hits,
        )
        lacking = batch.inferences.lack_probabilities(grouping) > 0
        learnt = [self.calibrations.get(name) or self.calibrations.setdefault(name, Calibration()) for name in names]
        return Estimator(learnt, device, start, entries.names).estimate(
            Promise.of(predictions, lacking), checked, positive
        )

    def _compare(self, batch: _Batch, seen: Seen, metrics: dict[str, Floats]) -> list[Remark]:
        """Put in the metrics that need a reference."""
        learnt: list[Learnt] = []
        groups: list[tuple[int, int, int]] = []
        cells, previous = batch.cells, None
        for cell in np.unique(batch.grouping.group[seen.owners]).tolist():
            name, start = cells[cell]
            if name != previous:
                previous = name
                learnt.append(self.learnt.get(name) or self.learnt.setdefault(name, Learnt(start, start - 1)))
                groups.append((len(learnt) - 1, learnt[-1].first, -1))
            groups.append((len(learnt) - 1, start, cell))
        device, starts, target = np.array(groups).T
        group_of = np.zeros(len(cells), np.int64)
        group_of[target[target >= 0]] = np.flatnonzero(target >= 0)
        grouping = Grouping(len(groups), group_of[batch.grouping.group])
        comparison = Comparison(self._project, self._seconds, learnt, device, starts, seen, grouping)
        for metric, values in comparison.run().items():
            metrics.setdefault(metric, np.full(len(cells), np.nan))[target[target >= 0]] = values[target >= 0]
        found = ((groups[group][2], metric, text) for group, metric, text in comparison.inputs.remarks())
        return [Remark(cells[cell][1], cells[cell][0], metric, text) for cell, metric, text in found if cell >= 0]
