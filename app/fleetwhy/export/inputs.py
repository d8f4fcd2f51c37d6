"""The columns of an inference log that hold the model's inputs, as numbers or categories."""

from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fleetwhy_edge.summaries import Groups, Moments, Tally
from fleetwhy_edge.summaries.groups import Floats
from fleetwhy_monitor.measures import InputMeasures
from fleetwhy_runtime.tables import Codes, Table, array_of, encode, has_digits, parse_numbers
from fleetwhy_runtime.tables.raw import distinct_share
from fleetwhy_runtime.tables.text import NO_CLASS
from fleetwhy_schemas.summary import MOST_CATEGORIES
from fleetwhy_schemas.typed_names import match, quote, quotes

_LONG = 50_000
_WORDY = r"(?i-u)[a-df-z]|\d[-_:/]\d"
"""What no number holds."""


def measure_inputs(table: Table, names: list[str], groups: Groups, inputs: InputMeasures) -> dict[str, Floats]:
    ranges = {match(name, names): bounds for name, bounds in table.project.ranges.items()}
    outside, empty = np.zeros(len(table), np.bool_), []
    rows = groups.rows.astype(np.float64)
    room = np.empty(len(table), np.float32)  # fresh memory for each input would take as long as summing it up
    for name in names:
        if (kind := table.dtype(name)).is_nested() or kind.is_temporal() or kind == pl.Binary:
            table.note(f"ignored the input {quote(name)}, which holds {kind.base_type()} values")
        elif name not in ranges and _holds_serials(table, name):
            blank = table[name].str.strip_chars().str.contains(f"^$|{NO_CLASS}").fill_null(True)
            inputs.add_unscored(name, rows, groups.count(blank.to_numpy()))
        elif (array := _numbers(table, name, name in ranges, room)) is None:
            categories, codes = _categories(table, name)
            empty += [] if codes.max() >= 0 else [name]
            tally = Tally.of(groups, codes)
            inputs.add_categories(name, tally.top(MOST_CATEGORIES), categories, rows, rows - tally.per_group())
        else:
            moments = Moments.of(groups, array)
            empty += [] if moments.count.any() else [name]
            inputs.add_numbers(name, moments, rows, rows - moments.count)
            if name in ranges:
                beyond = (array < ranges[name][0]) | (array > ranges[name][1])
                inputs.add_outside(name, groups.count(beyond) / rows)
                outside |= beyond
    if empty:
        table.note(f"these inputs are missing in every row: {quotes(empty, 50)}")
    share = {"out_of_range_rate": groups.count(outside) / rows} if any(ranges) else {}
    return inputs.metrics() | share


def _holds_serials(table: Table, name: str) -> bool:
    """Words that hardly repeat get no score anyway. In a long log, telling them apart would take most of the time."""
    if len(table) < _LONG or (cells := table.stored(name)).dtype != pl.String:
        return False
    parts = cells.head(_LONG).drop_nulls(), cells.drop_nulls()
    return all(distinct_share(part.set(~part.str.contains(_WORDY), None)) > 0.8 for part in parts)


def _categories(table: Table, name: str) -> tuple[tuple[str, ...], Codes]:
    categories, (codes,) = encode(table, name, as_classes=True)
    blank = np.append(pl.Series(categories, dtype=pl.String).str.contains(NO_CLASS).to_numpy(), False)
    words = quotes(compress(categories, blank))
    table.note_rows(pl.Series(blank[codes]), f"took {words} as empty in {{rows}} of column {quote(name)}")
    return categories, np.where(blank[codes], -1, codes)


def _numbers(whole: Table, name: str, has_range: bool, room: NDArray[np.float32]) -> NDArray[np.float32] | None:
    """None for categories. Among varied numbers a word is a failed reading; among a few codes it is one more."""
    table = replace(whole, notices=[])  # what is noted about numbers holds only if they prove to be numbers
    if not has_range and not has_digits(table, name):
        return None
    values, text = parse_numbers(table, name)
    digits = table.dtype(name) == pl.String and (values == values.round()).all()
    padded = digits and table[name].str.contains(r"^\s*0\d+\s*$").any()  # 007 is a code
    if not has_range and (padded or (text.count() and values.n_unique() < 10 * text.drop_nulls().n_unique())):
        return None
    if text.count():
        words = quotes(text.drop_nulls().unique().sort(), 3)
        table.note_rows(text.is_not_null(), f"took {words} as a failed reading of {quote(name)} in {{rows}}")
    whole.notices.extend(table.notices)
    return array_of(values, np.float32, room)
