"""Tables to download."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

from fleetwhy_runtime.formulas import harmless

Cell = str | float | datetime | None


def sheet(rows: Iterable[Iterable[Cell]]) -> bytes:
    """CSV, with the byte order mark by which Excel knows UTF-8. An undefined value is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return harmless(value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes")
    return "" if value is None or value != value else f"{value:.7g}" if abs(value) < 1e7 else f"{value:.0f}"
