"""The monitor's step for each device: from the summaries that devices send to named metrics."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetwhy_edge.summaries import Predictions
from fleetwhy_edge.summaries.groups import Floats, Ints, ratio
from fleetwhy_monitor.measures.comparison import Comparison, Learnt
from fleetwhy_monitor.measures.estimates import Calibration, Checked, Estimator
from fleetwhy_monitor.measures.parts import Entries, joined, totals
from fleetwhy_monitor.measures.performance import Promise
from fleetwhy_monitor.measures.standalone import Parts, of_inferences, of_labels, scored_answers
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
        cells, entries = _cells(batch)
        size = len(cells)
        parts = [(cell, each.inference) for cell, each in entries if each.inference and each.inference.count]
        labels = [(cell, part) for cell, each in entries for part in each.labels]
        metrics = of_inferences(size, parts)
        metrics |= of_labels(size, labels, self._project.positive_label)
        metrics["labelled"][np.isnan(metrics["count"]) & (metrics["labelled"] == 0)] = np.nan
        metrics |= self._estimate(cells, parts, labels)
        remarks: list[Remark] = []
        for alike in _by_model(cells, parts):
            remarks += self._compare(cells, alike, metrics)
        return _measured(cells, metrics, labels, remarks)

    def revise(self, batch: Iterable[Summarised]) -> Measured:
        """The metrics that need labels, and no others. Changes no state.

        Here `start` is the project's window that holds each `LabelSummary.start`. Pass all labels of that window.
        """
        cells, entries = _cells(batch)
        labels = [(cell, part) for cell, each in entries for part in each.labels]
        return _measured(cells, of_labels(len(cells), labels, self._project.positive_label), labels, [])

    def _estimate(
        self, cells: list[tuple[str, int]], parts: Parts, labels: list[tuple[int, LabelSummary]]
    ) -> dict[str, Floats]:
        answers = scored_answers(parts)
        told = [(cell, int(part.start.timestamp()), part.classes) for cell, part in labels if part.classes]
        if not answers and not (told and self.calibrations):
            return {}
        lists = [(cell, each.names) for cell, each in answers] + [(cell, each.names) for cell, _, each in told]
        entries = Entries(len(cells), lists)
        positive = entries.single_out(self._project.positive_label)
        scored = joined(each.scored for _, each in answers)
        of_answers, rest = entries.first(len(scored)), slice(len(scored), None)
        predictions = Predictions(
            of_answers.tally(scored),
            of_answers.tally(joined(each.confidence for _, each in answers), scored),
            of_answers.tally(joined(each.probability or each.scored for _, each in answers)),
        )
        lacking = totals(len(cells), [(cell, each.probability is None) for cell, each in answers]) > 0
        names, device = np.unique(np.array([name for name, _ in cells], object), return_inverse=True)
        start = np.array([start for _, start in cells], np.int64)
        hits = joined(each.hits for *_, each in told)
        checked = Checked(
            device[entries.group[rest]],
            start[entries.group[rest]],
            np.repeat(np.array([at for _, at, _ in told], np.int64), [len(each.names) for *_, each in told]),
            entries.code[rest],
            joined(each.predicted for *_, each in told),
            hits,
            joined(each.actual for *_, each in told) - hits,
        )
        learnt = [self.calibrations.get(name) or self.calibrations.setdefault(name, Calibration()) for name in names]
        return Estimator(learnt, device, start, entries.names).estimate(
            Promise.of(predictions, lacking), checked, positive
        )

    def _compare(self, cells: list[tuple[str, int]], parts: Parts, metrics: dict[str, Floats]) -> list[Remark]:
        """Put in the metrics that need a reference."""
        learnt: list[Learnt] = []
        groups: list[tuple[int, int, int]] = []
        previous = None
        group_of: dict[int, int] = {}
        for cell in sorted({cell for cell, _ in parts}):
            name, start = cells[cell]
            if name != previous:
                previous = name
                learnt.append(self.learnt.get(name) or self.learnt.setdefault(name, Learnt(start, start - 1)))
                groups.append((len(learnt) - 1, learnt[-1].first, -1))
            group_of[cell] = len(groups)
            groups.append((len(learnt) - 1, start, cell))
        device, starts, target = np.array(groups).T
        regrouped = [(group_of[cell], part) for cell, part in parts]
        comparison = Comparison(self._project, self._seconds, learnt, device, starts, regrouped)
        for metric, values in comparison.run().items():
            metrics.setdefault(metric, np.full(len(cells), np.nan))[target[target >= 0]] = values[target >= 0]
        found = ((groups[group][2], metric, text) for group, metric, text in comparison.inputs.remarks())
        return [Remark(cells[cell][1], cells[cell][0], metric, text) for cell, metric, text in found if cell >= 0]


def _cells(batch: Iterable[Summarised]) -> tuple[list[tuple[str, int]], list[tuple[int, Summarised]]]:
    """The distinct devices and starts, and each entry with its place among them."""
    entries = list(batch)
    cells = sorted({each[:2] for each in entries})
    place = {cell: number for number, cell in enumerate(cells)}
    return cells, [(place[each[:2]], each) for each in entries]


def _by_model(cells: list[tuple[str, int]], parts: Parts) -> Iterable[Parts]:
    """Devices with the same inputs go together, so that none gets columns for the inputs of all the others."""
    alike: dict[object, list[tuple[int, InferenceSummary]]] = defaultdict(list)
    of_device: dict[str, list[tuple[int, InferenceSummary]]] = {}
    for cell, part in parts:
        if (device := cells[cell][0]) not in of_device:
            of_device[device] = alike[part.numbers and tuple(part.numbers.names), *part.categories]
        of_device[device].append((cell, part))
    return alike.values()


def _measured(
    cells: list[tuple[str, int]],
    metrics: dict[str, Floats],
    labels: list[tuple[int, LabelSummary]],
    remarks: list[Remark],
) -> Measured:
    return Measured(
        tuple(device for device, _ in cells),
        np.array([start for _, start in cells], np.int64),
        {name: metrics[name] for name in DERIVED if name in metrics},
        ratio(totals(len(cells), [(cell, part.delay) for cell, part in labels]), metrics["labelled"]),
        tuple(sorted(remarks)),
    )
