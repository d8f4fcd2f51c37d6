"""The table `cases`, which has one row for each action that was tried."""

import re
from collections.abc import Collection, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from fleetwhy.export.fleet_tables import choices, device_column, moment, note_ignored, note_strangers, words
from fleetwhy_runtime.tables import Table, numbers, times
from fleetwhy_schemas.base import content_id
from fleetwhy_schemas.fleet import Attempt, Case

_FIGURES = ("cost", "repair_minutes", "downtime_minutes")


def read_cases(table: Table, fleet: Sequence[str]) -> tuple[Case, ...]:
    table.require("start", "cause")
    note_ignored(table)
    rows = _read_rows(table, fleet)
    # A spreadsheet often states the cause once, above the rows of its further actions.
    cause = pl.col("cause").str.to_lowercase()
    differs = rows.select(cause != cause.drop_nulls().first().over("case")).to_series()
    rows = rows.with_columns(pl.col("cause").min().over("case"))
    table.refuse(differs, "cause", "{value} differs from the cause in an earlier row of this case")
    table.note_rows(rows["cause"].is_null(), "skipped {rows} without a cause")
    orphaned = rows.select(pl.col("action").is_null() & pl.any_horizontal(pl.col("outcome", *_FIGURES).is_not_null()))
    table.note_rows(orphaned.to_series(), "ignored the outcome and figures of {rows} without an action")
    # Row order must not matter, so attempts go by what is known of their order: the one that fixed it came last.
    rows = rows.drop_nulls("cause").sort("case", pl.col("outcome").eq_missing("fixed"), "action", "outcome", *_FIGURES)
    by_case: dict[str, list[dict[str, Any]]] = {}
    for row in rows.iter_rows(named=True):
        by_case.setdefault(row["case"], []).append(row)
    cases = sorted(map(_case, by_case.values()), key=lambda case: (case.start, case.id))
    note_strangers(table, (device for case in cases for device in case.devices), fleet)
    return tuple(cases)


def _read_rows(table: Table, fleet: Sequence[str]) -> pl.DataFrame:
    start, end = times(table, "start", "end")
    table.refuse(end < start, "end", "{value} is before the start")
    figures = {column: numbers(table, column).cast(pl.Float64) for column in _FIGURES}
    for column, values in figures.items():
        table.refuse(values < 0, column, "{value} is negative")
    known = set(fleet)
    devices = [_split(cell, known) for cell in device_column(table, "devices", fleet)]
    causes = words(table, "cause")
    zone = ZoneInfo(table.project.timezone)
    # Evidence cites cases by id, so one that the plant did not number must be findable by its start.
    ids = [
        case or f"{moment(time).astimezone(zone):%Y-%m-%d %H:%M} #{content_id(time, cause or '', *named)[:6]}"
        for case, time, cause, named in zip(words(table, "case"), start, causes, devices, strict=True)
    ]
    return pl.DataFrame(
        {
            "case": pl.Series(ids, dtype=pl.String),
            "start": start,
            "end": end,
            "devices": pl.Series(devices, dtype=pl.List(pl.String)),
            "cause": causes,
            "action": words(table, "action"),
            "outcome": choices(table, "outcome", ("fixed", "not fixed")),
            **figures,
        }
    )


def _split(cell: str, known: Collection[str]) -> list[str]:
    """Spaces separate devices, and so do commas and semicolons, except inside the id of a known device."""
    parts, found = cell.split(), set[str]()
    while parts:
        size = next((size for size in (4, 3, 2, 1) if " ".join(parts[:size]).rstrip(",;") in known), 0)
        found |= {" ".join(parts[:size]).rstrip(",;")} if size else set(re.split("[,;]", parts[0])) - {""}
        del parts[: size or 1]
    return sorted(found)


def _case(rows: list[dict[str, Any]]) -> Case:
    ends = [row["end"] for row in rows if row["end"] is not None]
    return Case(
        id=rows[0]["case"],
        start=moment(min(row["start"] for row in rows)),
        end=moment(max(ends)) if ends else None,
        devices=tuple(sorted({device for row in rows for device in row["devices"]})),
        cause=rows[0]["cause"],
        attempts=tuple(Attempt.model_validate(row) for row in rows if row["action"]),
    )
