"""A first project file, drafted from the data."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fleetwhy.export.folder import Export, find_files, read_files, read_settings
from fleetwhy.export.guesses import guess_columns
from fleetwhy_runtime.project_file import ProjectFile
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project, spell_duration
from fleetwhy_schemas.typed_names import match

_SAMPLE = 200_000
_EXAMPLES = {
    "task": "{industry: Bottling, intended_use: Check fill levels and caps}",
    "timezone": "Europe/Berlin  # of times without an offset, and of daily patterns; UTC unless set",
    "window": "15m",
    "currency": "EUR",
    "downtime_cost_per_hour": "1200  # per device",
    "reference": "{until: 2026-03-03 06:00}  # the end of a period known to be healthy",
    "positive_label": "NOK  # for binary F1; without it, F1 is the mean over the classes",
    "columns": "{metrics: {time: Timestamp, device: Host}}  # your own headers",
    "date_order": "dmy  # or mdy; for dates such as 01/02/2026",
    "decimal": "comma  # or point; for numbers such as 1,200",
    "code_page": "1250  # of CSV files that are not in UTF-8; 1252 (Western) unless set",
    "ranges": "{line_pressure_bar: [2, 6]}  # operating conditions, of metrics or inputs",
    "constraints": "{max_latency_ms: 5, max_size_mb: 20, model_types: [linear, forest]}",
}
_ON_METRICS = """
# While no metric has `better`, all are watched. Once one has it, only those that have it can open an
# incident, and the others are evidence. An objective looks like this, and only `better` is needed:
#   f1: {domain: ai, better: higher, objective: 0.9, priority: 1, samples: labelled, cost_per_hour: 6000}
# `domain` is application, system or ai."""


def draft_project(folder: Path) -> str:
    """The text of a project file that loads as it is, and keeps the settings of the one that the folder has.

    It leaves what is watched as it was. Where the data cannot be read yet, it says why at the top.
    """
    files = find_files(folder, [])
    given = read_settings(folder, files)
    settings = replace(given, project=given.project.model_copy(update={"columns": guess_columns(files, given)}))
    export, problem = _try_reading(folder, files, settings)
    lines = ["# Drafted by `fleetwhy init`. A line that starts with # is an example, and has no effect."]
    if problem:
        lines += ["#", "# The export cannot be read until this is settled:", f"#   {_one_line(problem)}"]
    values = settings.project.model_dump(mode="json", exclude_defaults=True)
    values["name"] = export.project.name if export else values.get("name", folder.resolve().name)
    if "timezone" in given.project.model_fields_set:
        values["timezone"] = given.project.timezone
    if window := (export.project if export else settings.project).window:
        values["window"] = spell_duration(int(window.total_seconds()))
    lines.append("")
    for key in Project.model_fields:
        if key in values and key != "metrics":
            guessed = key == "columns" and settings.project.columns != given.project.columns
            lines.append(_entry(key, values[key]) + ("  # guessed from the headers: please check" if guessed else ""))
        elif key in _EXAMPLES:
            lines.append(f"# {key}: {_EXAMPLES[key]}")
    return "\n".join([*lines, _ON_METRICS, "metrics:", *_metric_lines(values.get("metrics", {}), export), ""])


def _try_reading(folder: Path, files: dict[str, Path], settings: ProjectFile) -> tuple[Export | None, str | None]:
    """The export and what is wrong with it. Windows and metrics are the same in either order of day and month."""
    try:
        return read_files(folder, files, settings, []), None
    except InputError as error:
        problem = str(error)
    exports = []
    for order in ("dmy", "mdy") if "date_order" in problem else ():
        trial = replace(settings, project=settings.project.model_copy(update={"date_order": order}))
        try:
            exports.append(read_files(folder, files, trial, []))
        except InputError:
            continue
    return min(exports, key=lambda export: export.windows.seconds, default=None), problem


def _metric_lines(listed: dict[str, Any], export: Export | None) -> list[str]:
    lines = {name: f"  {_entry(name, value)}" for name, value in listed.items()}
    for metric in export.metrics if export else ():
        assert export is not None
        values = export.revised.values[:, :, export.revised.columns.index(metric.name)]
        name = match(metric.name, listed) or metric.name
        line = lines.get(name) or f"  {_entry(name, {'domain': metric.domain} if metric.domain else {})}"
        if not len(known := values[~np.isnan(values)]):
            lines[name] = f"{line}  # always empty"
        else:
            sample = known if len(known) <= _SAMPLE else np.random.default_rng(0).choice(known, _SAMPLE)
            low, middle, high = np.quantile(sample, [0.05, 0.5, 0.95])
            lines[name] = f"{line}  # typically {middle:.4g}; 90% of windows are from {low:.4g} to {high:.4g}"
    return list(lines.values())


def _entry(key: str, value: Any) -> str:
    """One line of YAML."""
    text = yaml.safe_dump({key: value}, default_flow_style=True, allow_unicode=True, width=math.inf, sort_keys=False)
    if "\n" in text.strip() or text.startswith("{?"):
        return f"{json.dumps(key)}: {json.dumps(value)}"
    return text.strip()[1:-1]


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
