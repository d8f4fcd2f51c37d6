"""The table `metrics`, wide or long."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy.export.log import Log, read_log
from fleetwhy.export.sheet import MOST_METRICS, Sheet
from fleetwhy_edge.summaries import Groups
from fleetwhy_edge.summaries.blocks import Narrow, counted, side_by_side
from fleetwhy_edge.summaries.groups import Floats, Ints, ratio
from fleetwhy_runtime.tables import Table, array_of, encode, holds_numbers, parse_numbers
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import match, quote, quotes

Rows = slice | Narrow


class MetricsTable:
    def __init__(self, table: Table, only_device: str) -> None:
        self._long = "metric" in table and "value" in table
        if self._long:
            table = _without_bookkeeping(table)
        self.log = read_log(table, only_device, "metric" if self._long else None)
        self._table = table = self.log.table
        self._rows: dict[str, Rows]
        if self._long:
            values, text = parse_numbers(table, "value")
            self._parsed = array_of(values, np.float32), text
            del values
            table.forget()
            self._rows = _rows_by_metric(self.log)
            if table.others:
                table.note(f"ignored the columns {quotes(table.others)}, since it has 'metric' and 'value'")
        else:
            self._rows = dict.fromkeys(set(table.headers) - {"time", "device"}, slice(None))
        self._found = dict(sorted(_as_in_project(self._rows, table.project).items()))

    @property
    def names(self) -> list[str]:
        """The metrics, and any columns of text."""
        return list(self._found)

    def fill(self, sheet: Sheet, slot: Narrow) -> None:
        """Rows in one window give their mean, weighted by their samples. Samples are added up."""
        settings = self._table.project.metrics
        samples = {name: match(each.samples, self._found) for name, each in settings.items() if each.samples}
        repeated = np.zeros(len(slot), np.bool_)
        shared = None if self._long else self._place(sheet, slot, slice(None), repeated)
        for name, found in self._found.items():
            targets, groups = shared or self._place(sheet, slot, self._rows[found], repeated)
            if (values := self._values(name, counts=name in samples.values())) is None:
                continue
            if groups is None:
                sheet.put(name, targets, values)
            elif name in samples.values():
                sheet.put(name, targets, np.where(groups.count(~np.isnan(values)), groups.total(values), np.nan))
            else:
                sheet.put(name, targets, _mean(groups, values, self._weights(name, samples.get(name))))
        if repeated.any():
            self._table.note_rows(pl.Series(repeated), "merged {rows} with an earlier row of the same time and device")

    def _place(self, sheet: Sheet, slot: Narrow, rows: Rows, repeated: NDArray[np.bool_]) -> tuple[Ints, Groups | None]:
        """The cells that these rows fill, and their groups unless each has just one row. Marks what is `repeated`."""
        own = sheet.cells(slot[rows], self.log.devices, self.log.device[rows])
        filled = np.zeros_like(sheet.present)
        filled[own] = True
        sheet.present |= filled
        if np.count_nonzero(filled) == len(own):
            return own, None
        targets, groups = Groups.by(own)
        stamps = pl.DataFrame({"cell": groups.index, "time": self.log.time[rows]})
        repeated[rows] = ~stamps.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        return targets, groups

    def _values(self, name: str, counts: bool = False) -> NDArray[Any] | None:
        """None for a column of text, unless the project takes it for numbers."""
        table, found = self._table, self._found[name]
        column, rows = "value" if self._long else found, self._rows[found]
        values, text = self._part(rows) if self._long else parse_numbers(table, column)
        if not holds_numbers(values, text) and not counts and name not in table.project.metrics:
            example = quote(text.drop_nulls().min())
            table.note(f"ignored {quote(name)}, which holds text such as {example} and not numbers")
            return None
        if text.count():
            self._refuse(rows, text.is_not_null(), column, "{value} is not a number")
        if counts and (negative := values < 0).any():
            self._refuse(rows, negative.fill_null(False), column, "{value} cannot be a number of samples")
        if not values.count():
            table.note(f"{quote(name)} is empty in every row")
        return array_of(values, np.float32)

    def _part(self, rows: Rows) -> tuple[pl.Series, pl.Series]:
        values, text = self._parsed
        return pl.Series(values[rows], nan_to_null=True), text[rows]

    def _refuse(self, rows: Rows, wrong: pl.Series, column: str, cause: str) -> None:
        everywhere = np.zeros(len(self._table), np.bool_)
        everywhere[rows] = wrong.to_numpy()
        self._table.refuse(pl.Series(everywhere), column, cause)

    def _weights(self, name: str, samples: str | None) -> NDArray[Any] | None:
        if samples is None or (counts := self._values(samples, counts=True)) is None:
            return None
        if not self._long:
            return counts
        stamps = pl.DataFrame({"device": self.log.device, "time": self.log.time})
        own, theirs = (stamps[self._rows[self._found[each]]] for each in (name, samples))
        known = theirs.with_columns(n=counts).group_by("device", "time").agg(pl.col("n").max())
        return own.join(known, on=["device", "time"], how="left", maintain_order="left")["n"].to_numpy()


def _rows_by_metric(log: Log) -> dict[str, Rows]:
    metric = log.metric
    starts = np.append(0, counted(metric, len(log.metrics))[:-1].cumsum())
    return dict(zip(log.metrics, np.split(side_by_side(metric, starts), starts[1:]), strict=True))


def _without_bookkeeping(table: Table) -> Table:
    """Siemens panels log their own start, stop and row count as tags, in rows that need not have a time."""
    names, (code,) = encode(table, "metric", most=MOST_METRICS)
    if not (own := [name for name in names if name.startswith("$RT_")]):
        return table
    rows = pl.Series(np.isin(code, [names.index(name) for name in own]))
    table.note_rows(rows, f"skipped {{rows}} of the panel's own, named {quotes(own)}")
    return table.where(~rows)


def _as_in_project(found: Iterable[str], project: Project) -> dict[str, str]:
    """What the file calls each metric, by the project file's spelling where it has one."""
    names = {name: name for name in found}
    for wanted in (*project.metrics, *(each.samples for each in project.metrics.values()), *project.ranges):
        if wanted and (name := match(wanted, names)) and name not in project.metrics:
            names[wanted] = names.pop(name)
    return names


def _mean(groups: Groups, values: NDArray[Any], weights: NDArray[Any] | None) -> Floats:
    plain = groups.mean(values)
    if weights is None:
        return plain
    weights = np.where(np.isnan(values), 0, np.nan_to_num(weights, nan=1)).astype(np.float64)
    weighted = ratio(groups.total(values * weights), groups.total(weights))
    return np.where(np.isnan(weighted), plain, weighted)
