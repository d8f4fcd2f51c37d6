"""From the tables of metrics and inferences to one set of windows."""

from dataclasses import dataclass, replace

import numpy as np

from fleetwhy.export.grid import Grid, grid_of_inferences, grid_of_metrics
from fleetwhy.export.inference_log import Arrivals, InferenceLog
from fleetwhy.export.metrics_table import MetricsTable
from fleetwhy.export.sheet import Sheet
from fleetwhy_runtime.derived import DERIVED, column_names, derived
from fleetwhy_runtime.objectives import remarks_on_ranges
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project, spell_duration
from fleetwhy_schemas.typed_names import quote


@dataclass(frozen=True)
class Windowed:
    known: Windows
    revised: Windows
    derived: dict[str, Metric]
    """The defaults of the columns that come from inferences."""


def make_windows(
    metrics: MetricsTable | None, inferences: InferenceLog | None, project: Project, notices: list[str]
) -> Windowed:
    logs = [source.log for source in (metrics, inferences) if source]
    grid = _grid(metrics, inferences, project, notices)
    slots = [grid.place(log) if log.table.kind == "metrics" else grid.slot(log.time) for log in logs]
    arrived = [inferences.arrival_slots(grid, max(int(each.max()) for each in slots))] if inferences else []
    columns = (len(metrics.names) if metrics else 0) + (len(DERIVED) if inferences else 0)
    devices = [device for log in logs for device in log.devices]
    sheet = Sheet(logs[0].table.path, grid, slots + arrived, devices, columns)
    if metrics:
        metrics.fill(sheet, slots[0])
    own = dict.fromkeys(sheet.columns)
    names = column_names(own) if inferences else {}
    if inferences:
        inferences.fill(sheet, slots[-1], names)
    if not sheet.columns:
        raise InputError("; ".join([f"{logs[0].table.path}: no column holds the numbers of a metric", *notices[:3]]))
    measures = {column: name for name, column in names.items() if column in sheet.columns}
    for column, name in measures.items():
        if column != name:
            notices.append(f"both tables give {quote(name)}; that from the inferences is called {quote(column)}")
    revised, arrivals = sheet.windows(), inferences.arrivals(sheet) if inferences else None
    revised = replace(revised, remarks=tuple(sorted({*revised.remarks, *remarks_on_ranges(project, revised)})))
    return Windowed(_as_known(revised, arrivals, names) if arrivals else revised, revised, derived(own | measures))


def _grid(metrics: MetricsTable | None, inferences: InferenceLog | None, project: Project, notices: list[str]) -> Grid:
    seconds = int(project.window.total_seconds()) if project.window else None
    if metrics:
        return grid_of_metrics(metrics.log, seconds, project.timezone)
    assert inferences is not None
    grid = grid_of_inferences(inferences.log, seconds, project.timezone)
    if seconds is None:
        notices.append(f"chose windows of {spell_duration(grid.seconds)} for the inferences; `window` sets another")
    return grid


def _as_known(revised: Windows, arrivals: Arrivals, names: dict[str, str]) -> Windows:
    """Move what depends on labels to the windows in which they arrived."""
    values = revised.values.copy()
    by_cell = values.reshape(-1, len(revised.columns))
    for name, arrived in arrivals.metrics.items():
        column = by_cell[:, revised.columns.index(names[name])]
        column[:] = np.where(np.isnan(column), np.nan, 0) if name == "labelled" else np.nan
        column[arrivals.cells] = arrived
    delay = np.full(revised.present.size, np.nan, np.float32)
    delay[arrivals.cells] = arrivals.delay
    return replace(revised, values=values, label_delay=delay.reshape(revised.present.shape))
