"""From stored summaries to stored metrics."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap, zip_longest

import numpy as np
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Connection, delete, func, select, true

from fleetwhy_edge.summaries.groups import Floats
from fleetwhy_monitor.live.summaries import from_text
from fleetwhy_monitor.measures.measurer import Measured, Measurer, Summarised
from fleetwhy_monitor.measures.parts import Grouping
from fleetwhy_monitor.measures.standalone import Inferences, Labels
from fleetwhy_monitor.measures.validation import ReferenceOf, with_validation
from fleetwhy_runtime.derived import DERIVED, Columns, column_names
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import add_new
from fleetwhy_runtime.store.fleet import FleetTime, known_columns
from fleetwhy_schemas.project import Project

_AT_ONCE = 2500
"""Summaries. Measuring takes some milliseconds for any number, and several times the memory of their text."""


@dataclass
class Measuring:
    """It outlives a rebuild of the monitor, of which measuring everything again would be the greater part."""

    measurer: Measurer
    until: int
    kept_until: int = 0
    """What is in `measures` between the two times has been learnt from, and is not measured twice."""

    def go_on(self, connection: Connection, reference_of: ReferenceOf, grid: FleetTime, end: int) -> None:
        if end > self.until:
            start = tables.measures.c.start
            connection.execute(delete(tables.measures).where(start >= max(self.until, self.kept_until), start < end))
            _measure(connection, self.measurer, reference_of, grid, self.until, end)
            self.until = end

    def reopen(self, start: int) -> None:
        """The windows from `start` on were not judged after all, so more devices may yet report for them."""
        self.until, self.kept_until = start, max(self.until, self.kept_until)


def _measure(
    connection: Connection, measurer: Measurer, reference_of: ReferenceOf, grid: FleetTime, start: int, end: int
) -> None:
    """Fill in `measures` for a span whose windows are complete. Each device is measured by itself."""
    c, m = tables.windows.c, tables.measures.c
    done = set(map(tuple, connection.execute(select(m.device, m.start).where(m.start >= start, m.start < end))))
    due = (c.start >= start) & (c.start < end) & ~c.late & c.summaries.is_not(None)
    for of_devices in _in_parts(connection, due):
        query = select(c.device, c.start, c.summaries).where(due, of_devices).order_by(*tables.windows.primary_key)
        stored = ((name, grid.floor(at), text) for name, at, text in connection.execute(query).all())
        if batch := [each for each in stored if each[:2] not in done]:
            measured = measurer.measure(starmap(from_text, batch))
            _store(connection, with_validation(measured, starmap(from_text, batch), reference_of))


def _in_parts(connection: Connection, due: ColumnElement[bool]) -> list[ColumnElement[bool]]:
    """Ranges of devices with about `_AT_ONCE` windows each."""
    device = tables.windows.c.device
    ranked = select(device, (func.row_number().over(order_by=device) - 1).label("rank")).where(due).subquery()
    query = select(ranked.c.device).where(ranked.c.rank % _AT_ONCE == 0).order_by(ranked.c.rank)
    firsts = list(dict.fromkeys(connection.scalars(query)))
    return [
        (device >= first) & (true() if beyond is None else device < beyond)
        for first, beyond in zip_longest(firsts, firsts[1:])
    ]


def _store(connection: Connection, measured: Measured) -> None:
    names = column_names(known_columns(connection))
    defined = [name for name, values in measured.metrics.items() if np.isfinite(values).any()]
    add_new(connection, tables.columns, [{"name": names[name], "measure": name} for name in defined])
    remarks: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for remark in measured.remarks:
        remarks[remark.device, remark.time][names[remark.metric]].append(remark.text)
    cells = zip(measured.devices, measured.starts.tolist(), strict=True)
    rows = [
        {
            "device": cell[0],
            "start": cell[1],
            "metrics": to_json(metrics).decode(),
            "label_delay": delay if delay == delay else None,
            "remarks": to_json(remarks[cell]).decode() if cell in remarks else None,
        }
        for cell, metrics, delay in zip(
            cells, _rows(measured.metrics, names), measured.label_delay.tolist(), strict=True
        )
    ]
    add_new(connection, tables.measures, rows)


def of_late_windows(windows: Sequence[Summarised], project: Project, columns: Columns) -> list[dict[str, float]]:
    """What can be shown of windows that are never judged: the metrics that need no reference."""
    if not windows:
        return []
    inferences, labels, grouping = Inferences(), Labels(), Grouping.one_each(len(windows))
    for at, window in enumerate(windows):
        if window.inference and window.inference.count:
            inferences.add(at, window.inference)
        for each in window.labels:
            labels.add(at, each)
    metrics = inferences.metrics(grouping) | labels.metrics(grouping, project.positive_label)
    return _rows(metrics, column_names(columns))


def in_order(columns: Columns) -> list[str]:
    """As in an export: the user's own by name, then those from inferences."""
    place = {name: at for at, name in enumerate(DERIVED)}
    return sorted(columns, key=lambda name: (place.get(columns[name] or "", -1), name))


def _rows(metrics: Mapping[str, Floats], names: Mapping[str, str]) -> list[dict[str, float]]:
    columns, table = [names[name] for name in metrics], np.column_stack(list(metrics.values()))
    rows = np.where(np.isfinite(table), table, np.nan).tolist()
    return [{name: value for name, value in zip(columns, row, strict=True) if value == value} for row in rows]
