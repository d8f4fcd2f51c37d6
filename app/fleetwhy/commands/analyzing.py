"""`fleetwhy analyze` and `fleetwhy init`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from fleetwhy.export import draft_project, metrics_csv, read_export
from fleetwhy.shells.pipeline import explain
from fleetwhy.terminal.progress import working
from fleetwhy.terminal.summary import print_summary
from fleetwhy_runtime.files import check_writable, write_all
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import Report

_EXPORT_FILES = {"metrics", "inferences", "devices", "changes", "cases", "project"}


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A report is millions of objects that all live to the end, so a search for garbage would find none."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collecting()
def analyze(folder: Path, json: Path | None = None, html: Path | None = None, metrics: Path | None = None) -> None:
    _check_outputs(folder, [path for path in (json, html, metrics) if path])
    with working("Reading"):
        export = read_export(folder)
    with working("Analysing") as progress:
        report = explain(export, progress)
    present(report, export.project, export.revised, json, html, metrics)


def init(folder: Path) -> None:
    path = folder / "project.yaml"
    with working("Reading"):
        draft = draft_project(folder)
    if path.exists():
        Console(stderr=True).out(f"{path} exists and was left as it is. A fresh draft follows.", highlight=False)
        print(draft, end="")
    else:
        write_all({path: draft.encode()})
        print(f"Wrote {path}. Say there which metrics are objectives, then run: fleetwhy analyze {folder}")


def present(
    report: Report,
    project: Project,
    windows: Windows,
    json: Path | None,
    html: Path | None,
    metrics: Path | None = None,
) -> None:
    files: dict[Path, bytes | Iterator[bytes]] = {}
    with working("Writing"):
        if json:
            files[json] = report.json_lines()
        if html:
            from fleetwhy_explainer.pages import render_report

            files[html] = render_report(report, project, windows).encode()
        if metrics:
            files[metrics] = metrics_csv(windows)
        write_all(files)
    console = Console()
    print_summary(report, project, windows, console)
    for path in files:
        console.out(f"Wrote {path}", highlight=False)


def _check_outputs(folder: Path, outputs: list[Path]) -> None:
    """Refuse before the long work, and never write over what is being read or what was just written."""
    seen: set[Path] = set()
    for path in outputs:
        target = path.resolve()
        if target in seen:
            raise InputError(f"{path}: two outputs cannot go to one file.")
        if target.parent == folder.resolve() and target.stem.casefold() in _EXPORT_FILES and target.suffix != ".json":
            raise InputError(f"{path}: this name belongs to the export itself. Write it to another folder.")
        seen.add(target)
    check_writable(outputs)
