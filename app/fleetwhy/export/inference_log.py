"""The table `inferences`, which becomes windows through the summaries that a device makes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fleetwhy.export.answers import Timing, read_answers
from fleetwhy.export.grid import Grid
from fleetwhy.export.inputs import measure_inputs
from fleetwhy.export.log import SECOND, read_log
from fleetwhy.export.predicts import probability_columns
from fleetwhy.export.sheet import Sheet
from fleetwhy_edge.summaries import Groups, Quantiles
from fleetwhy_edge.summaries.blocks import Narrow, narrowly
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_monitor.measures import InputMeasures, References, latency
from fleetwhy_runtime.derived import DERIVED
from fleetwhy_runtime.tables import Table, array_of, numbers

_ALWAYS = ("accuracy", "f1", "estimated_accuracy", "estimated_f1", "estimate_samples")


@dataclass(frozen=True)
class Arrivals:
    """The metrics that need labels, in the cells in which the labels arrived."""

    cells: Ints
    metrics: dict[str, Floats]
    delay: Floats


class InferenceLog:
    def __init__(self, table: Table, only_device: str) -> None:
        self.log = read_log(table, only_device)
        self._table = self.log.table
        self._answers = read_answers(self._table)
        self.inputs = sorted(set(self._table.others) - set(probability_columns(self._table)))
        self._arrival = self._read_arrival()

    def _read_arrival(self) -> Ints | None:
        """When each label became known; None if all were known at once."""
        if self.log.label_time is None:
            return None
        time, labelled = pl.Series(self.log.time), pl.Series(self._answers.labelled)
        untimed, early = self.log.label_time.is_null(), self.log.label_time < time
        self._table.note_rows(labelled & untimed, "took the label as known at once in {rows} without a label_time")
        self._table.note_rows(labelled & early, "took the label as known at once in {rows} with an earlier label_time")
        arrival = np.maximum(self.log.label_time.fill_null(time).to_numpy(), self.log.time)
        return arrival if (arrival > self.log.time)[self._answers.labelled].any() else None

    def arrival_slots(self, grid: Grid, last: int) -> Narrow:
        """The windows, up to the last, in which labels arrived."""
        slots = grid.slot(self.log.time[:0] if self._arrival is None else self._arrival[self._answers.labelled])
        return slots[slots <= last]

    def fill(self, sheet: Sheet, slot: Narrow, names: dict[str, str]) -> None:
        """Put in the metrics, under `names`, with each label in the window of its inference."""
        groups, device, slots = self._groups(slot)
        reference = self._table.project.reference
        until = reference.until.timestamp() if reference else None
        references = References(device, sheet.grid.start(slots), groups.rows, sheet.grid.seconds, until)
        inputs = InputMeasures(references, len(self.inputs))
        arrived = None if self._arrival is None else sheet.grid.start(sheet.grid.slot(self._arrival))
        timing = Timing(device, sheet.grid.start(slots), arrived)
        metrics = {
            **{name: np.full(groups.size, np.nan) for name in _ALWAYS},
            "count": groups.rows.astype(np.float64),
            **self._answers.measure(groups, references, timing),
            **self._latency(groups),
            **measure_inputs(self._table, self.inputs, groups, inputs),
        }
        cells = sheet.cells(slots, self.log.devices, device)
        sheet.present[cells] = True
        for name in DERIVED:
            if name in metrics:
                sheet.put(names[name], cells, metrics[name])
        for group, metric, text in inputs.remarks():
            sheet.remark(int(cells[group]), names[metric], text)

    def _groups(self, slot: Narrow) -> tuple[Groups, Ints, Ints]:
        """The windows of each device, sorted by device and time, with the device and the slot of each."""
        first = int(slot.min())
        span = int(slot.max()) - first + 1
        found, groups = Groups.by(narrowly(lambda device, slot: device * span + (slot - first), self.log.device, slot))
        return groups, found // span, found % span + first

    def arrivals(self, sheet: Sheet) -> Arrivals | None:
        if self._arrival is None:
            return None
        slot = sheet.grid.slot(self._arrival)
        rows = self._answers.labelled & (slot <= sheet.slots[-1])
        too_late = pl.Series(self._answers.labelled & ~rows)
        self._table.note_rows(too_late, "the labels of {rows} arrived after the last window, so they open no incident")
        cells, groups = Groups.by(sheet.cells(slot[rows], self.log.devices, self.log.device[rows]))
        delay = groups.mean((self._arrival[rows] - self.log.time[rows]) / SECOND)
        return Arrivals(cells, self._answers.of_labels(groups, rows), delay)

    def _latency(self, groups: Groups) -> dict[str, Floats]:
        if "latency_ms" not in self._table:
            return {}
        column = numbers(self._table, "latency_ms")
        self._table.note_rows(column < 0, "took a negative latency as empty in {rows}")
        values = array_of(column, np.float32)
        return latency(Quantiles.of(groups, np.where(values < 0, np.nan, values)))
