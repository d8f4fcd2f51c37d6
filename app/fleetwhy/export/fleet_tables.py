"""The tables `devices` and `changes`."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import get_args

import polars as pl

from fleetwhy_runtime.tables import Table, texts, times
from fleetwhy_schemas import wording
from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.fleet import Change, Device
from fleetwhy_schemas.typed_names import NO_WORD, match, quotes


def moment(microseconds: int) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)


def device_column(table: Table, column: str, fleet: Sequence[str]) -> pl.Series:
    """In an export of one device, the other tables need not name it."""
    if column not in table and len(fleet) == 1:
        return pl.repeat(fleet[0], len(table), eager=True)
    table.require(column)
    return texts(table, column, required=True)


def words(table: Table, column: str) -> pl.Series:
    """Null for a placeholder too. An attribute is read as `texts`, since NA may be a region."""
    cells = texts(table, column)
    return pl.select(pl.when(~cells.str.contains(NO_WORD)).then(cells)).to_series()


def choices(table: Table, column: str, valid: Sequence[str]) -> pl.Series:
    """A column with fixed values, in any letter case."""
    cells = words(table, column).str.to_lowercase().str.replace_all(r"[\s_-]+", " ").str.strip_suffix(".")
    table.refuse(~cells.is_in(valid), column, f"{{value}} is none of {quotes(valid)}")
    return cells


def note_strangers(table: Table, named: Iterable[str], fleet: Collection[str]) -> None:
    if strangers := sorted(set(named) - set(fleet)):
        table.note(f"names {wording.count(len(strangers), 'device')} without any data: {quotes(strangers)}")


def note_ignored(table: Table) -> None:
    if table.others:
        table.note(f"ignored {wording.count(len(table.others), 'column')}: {quotes(table.others)}")


def read_devices(table: Table | None, fleet: Sequence[str]) -> tuple[Device, ...]:
    """Every device that is listed or has data."""
    listed: dict[str, dict[str, str]] = {}
    if table is not None:
        ids = device_column(table, "device", fleet)
        rows = pl.DataFrame({"device": ids, **{column: texts(table, column) for column in table.others}})
        again = ~ids.is_first_distinct()
        differs = again & rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        table.refuse(differs, "device", "{value} is listed before with other attributes; put later ones in `changes`")
        table.note_rows(again, "skipped {rows} that repeat an earlier one")
        for row in rows.iter_rows(named=True):
            device = row.pop("device")
            listed[device] = {name: value for name, value in row.items() if value is not None}
        note_strangers(table, listed, fleet)
        if unlisted := sorted(set(fleet) - set(listed)):
            table.note(f"lacks {wording.count(len(unlisted), 'device')}, left without attributes: {quotes(unlisted)}")
    return tuple(Device(device=device, attributes=listed.get(device, {})) for device in sorted({*fleet, *listed}))


def read_changes(table: Table, fleet: Sequence[str], attributes: Collection[str]) -> tuple[Change, ...]:
    table.require("time", "component")
    time, until = times(table, "time", "until")
    table.refuse(until < time, "until", "{value} is before the time of the change")
    components = texts(table, "component", required=True)
    spelling = {name: match(name, attributes) or name for name in components.unique()}
    rows = pl.DataFrame(
        {
            "time": time,
            "device": device_column(table, "device", fleet),
            "component": components.replace(spelling),
            "old": texts(table, "old").fill_null(""),
            "new": texts(table, "new").fill_null(""),
            "domain": choices(table, "domain", get_args(Domain)),
            "until": until,
        }
    )
    first = rows.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    table.note_rows(~first, "skipped {rows} that repeat an earlier one")
    endless = (components.str.to_lowercase() == "maintenance") & until.is_null()
    table.note_rows(endless, "maintenance without `until` is no planned stop, in {rows}")
    note_strangers(table, rows["device"].unique(), fleet)
    note_ignored(table)
    # Of two changes to one component at one moment, the one that starts where the other ends comes second.
    follows = pl.col("old").is_in(pl.col("new").implode()).over("time", "device", "component")
    ordered = rows.filter(first).sort("time", "device", "component", follows, "old", "new", "domain", "until")
    timed = ordered.with_columns(pl.col("time", "until").cast(pl.Datetime("us", "UTC")))
    return tuple(map(Change.model_validate, timed.iter_rows(named=True)))
