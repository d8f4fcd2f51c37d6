"""Tables to download."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

Cell = str | float | datetime | None

# Where lists are separated by semicolons, a spreadsheet starts a new cell after one, whatever the quotes say.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"']{0,64}[=+\-@]|[\s"']{65})""")


def sheet(rows: Iterable[Iterable[Cell]]) -> bytes:
    """CSV, with the byte order mark by which Excel knows UTF-8. An undefined value is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Cell) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes")
    return "" if value is None or value != value else f"{value:.7g}" if abs(value) < 1e7 else f"{value:.0f}"
