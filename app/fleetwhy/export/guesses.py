"""Guessing which of the user's headers are our columns. Only a draft does that, where the user sees the guess."""

import re
from pathlib import Path

from fleetwhy_runtime.project_file import ProjectFile
from fleetwhy_runtime.tables import Table, open_table
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import TABLE_COLUMNS, Columns

_TIME = r"(event|log|local|utc)?(time|date|datetime|ts|zeit|datum)(stamp|string|stempel|utc)?"
_DEVICE = r"(device|host|machine|asset|station|node|instance|equipment|gerät|maschine|anlage)(id|name)?"
_USUAL_HEADERS = {
    "time": _TIME,
    "device": _DEVICE,
    "metric": r"(var|variable|tag|metric|signal|measurement)(name)?",
    "value": r"(var|tag|metric)?(value|wert)",
    "prediction": r"y?pred(icted|iction)?(class|label|value)?|yhat",
    "label": r"ytrue|(ground)?truth|target|actual|true(label|class)",
    "score": r"confidence|probability",
    "start": r"(start|started|opened|created)(at|time|date)?",
    "end": r"(end|ended|closed|resolved)(at|time|date)?",
    "devices": _DEVICE + "s?",
    "cause": r"rootcause|reason",
    "case": r"(case|ticket)(id|no|number)?",
}


def guess_columns(files: dict[str, Path], settings: ProjectFile) -> Columns:
    """The project's `columns`, with a guess for each column that a table lacks."""
    columns = settings.project.columns.model_dump()
    for kind in TABLE_COLUMNS:
        if kind in files:
            try:
                columns[kind] |= _guess(open_table(files[kind], kind, settings, []))
            except InputError:
                continue  # reading the export meets it again, and the draft reports it
    return Columns.model_validate(columns)


def _guess(table: Table) -> dict[str, str]:
    guesses = {}
    for column in TABLE_COLUMNS[table.kind]:
        fitting = [
            table.headers[name]
            for name in table.others
            if re.fullmatch(_USUAL_HEADERS.get(column, "(?!)"), re.sub(r"[\W_]", "", name.casefold()))
        ]
        if column not in table and len(fitting) == 1:
            guesses[column] = fitting[0]
    # One of the two alone would turn a metric of a wide table into half of a long one.
    if not all(column in table or column in guesses for column in ("metric", "value")):
        return {column: header for column, header in guesses.items() if column not in ("metric", "value")}
    return guesses
