"""Finding the files of an export, and reading them together."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from fleetwhy.export.blind_spots import blind_spots
from fleetwhy.export.cases_table import read_cases
from fleetwhy.export.fleet_tables import read_changes, read_devices
from fleetwhy.export.inference_log import InferenceLog
from fleetwhy.export.metrics_table import MetricsTable
from fleetwhy.export.objectives import resolve_metrics
from fleetwhy.export.windowing import make_windows
from fleetwhy_runtime.project_file import ProjectFile, load_project
from fleetwhy_runtime.tables import Table, open_table, texts
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Case, Change, Device
from fleetwhy_schemas.project import TABLE_COLUMNS, Project
from fleetwhy_schemas.typed_names import quotes

_FILE_NAMES = {
    **{f"{table}.{suffix}": table for table in TABLE_COLUMNS for suffix in ("csv", "parquet")},
    "project.yaml": "project",
    "project.yml": "project",
}
_TABLE_SUFFIXES = (".csv", ".parquet", ".tsv", ".xls", ".xlsx", ".yaml", ".yml", ".gz", ".zip", ".txt")


@dataclass(frozen=True)
class Export:
    project: Project
    """With its name and window filled in."""
    metrics: tuple[Metric, ...]
    windows: Windows
    """As they could be known at the time: what needs labels sits in the window in which the labels arrived."""
    revised: Windows
    """With each label in the window of its inference. The same object as `windows` if no label came late."""
    devices: tuple[Device, ...]
    changes: tuple[Change, ...]
    cases: tuple[Case, ...]
    notices: tuple[str, ...]
    """Everything that was skipped, ignored or missing."""


def read_export(folder: Path) -> Export:
    """Read a folder, or raise an InputError that names the file, row, column and cause."""
    notices: list[str] = []
    files = find_files(folder, notices)
    return read_files(folder, files, read_settings(folder, files), notices)


def find_files(folder: Path, notices: list[str]) -> dict[str, Path]:
    """The file of each table, and that of the project."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot be read as an export folder: {error.strerror}") from None
    files: dict[str, Path] = {}
    for path in paths:
        if (kind := _FILE_NAMES.get(path.name.lower())) and files.setdefault(kind, path) != path:
            raise InputError(f"{folder}: has both {files[kind].name} and {path.name}; keep one of them")
    others = [path.name for path in paths if path not in files.values() and path.suffix.lower() in _TABLE_SUFFIXES]
    if "metrics" not in files and "inferences" not in files:
        found = f"; it has {quotes(others)}" if others else ""
        raise InputError(f"{folder}: needs metrics.csv or inferences.csv, or the same as .parquet{found}")
    if others:
        notices.append(f"ignored files with other names than those of an export: {quotes(others)}")
    return files


def read_settings(folder: Path, files: dict[str, Path]) -> ProjectFile:
    return load_project(files["project"]) if "project" in files else ProjectFile(folder / "project.yaml")


def read_files(folder: Path, files: dict[str, Path], settings: ProjectFile, notices: list[str]) -> Export:
    project = settings.project
    tables = {kind: open_table(files[kind], kind, settings, notices) for kind in TABLE_COLUMNS if kind in files}
    only_device = _only_device(tables)
    metrics = MetricsTable(tables["metrics"], only_device) if "metrics" in tables else None
    inferences = InferenceLog(tables["inferences"], only_device) if "inferences" in tables else None
    windowed = make_windows(metrics, inferences, project, notices)
    windows = windowed.known
    resolved = resolve_metrics(settings, windows.columns, windowed.derived, inferences.inputs if inferences else ())
    notices += blind_spots(project, resolved, windows)
    devices = read_devices(tables.get("devices"), windows.devices)
    attributes = tables["devices"].others if "devices" in tables else []
    changes = read_changes(tables["changes"], windows.devices, attributes) if "changes" in tables else ()
    cases = read_cases(tables["cases"], windows.devices) if "cases" in tables else ()
    # A name of undecodable bytes could not be written to any report.
    folder_name = folder.resolve().name.encode(errors="surrogateescape").decode(errors="replace")
    name = project.name if "name" in project.model_fields_set else folder_name or project.name
    project = project.model_copy(update={"name": name, "window": timedelta(seconds=windows.seconds)})
    return Export(project, resolved, windows, windowed.revised, devices, changes, cases, tuple(notices))


def _only_device(tables: dict[str, Table]) -> str:
    """The id for a table without `device`: the one that the other tables agree on, if they do."""
    if all("device" in tables[kind] for kind in ("metrics", "inferences") if kind in tables):
        return ""
    columns = [texts(table, "devices" if kind == "cases" else "device") for kind, table in tables.items()]
    named = {device for column in columns for device in column.drop_nulls().unique()}
    return str(named.pop()) if len(named) == 1 else "device"
