"""Keeping a spreadsheet from running the text in a CSV file as a formula."""

import re

# Where lists are separated by semicolons or tabs, a spreadsheet starts a new cell after one, whatever the quotes say.
_CELL_START, _SIGN = r"""((?:^|[;\t\r\n])(?:[^\S\t\r\n]|["'])*)""", r"([=+\-@])"
_FORMULA = re.compile(_CELL_START + _SIGN)
ESCAPED_FORMULA = f"{_CELL_START}'{_SIGN}"
"""What `harmless` has made. Its two groups are the text as it was."""


def harmless(text: str) -> str:
    """With an apostrophe before each sign that could start a formula."""
    return _FORMULA.sub(r"\1'\2", text)
