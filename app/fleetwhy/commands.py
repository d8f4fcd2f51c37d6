"""What each command does."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from fleetwhy.export import draft_project, metrics_csv, read_export
from fleetwhy.export.folder import find_files
from fleetwhy.pipeline import explain
from fleetwhy.summary import plain, print_summary
from fleetwhy_runtime.files import check_writable, write_all
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import counted


def analyze(folder: Path, json: Path | None = None, html: Path | None = None, metrics: Path | None = None) -> None:
    outputs = [path for path in (json, html, metrics) if path]
    _check_outputs(folder, outputs)
    with _working("Reading"):
        export = read_export(folder)
    with _working("Analysing") as progress:
        report = explain(export, progress)
    files: dict[Path, bytes] = {}
    with _working("Writing"):
        if json:
            files[json] = report.model_dump_json(indent=1).encode()
        if html:
            from fleetwhy_explainer.pages import render_report

            files[html] = render_report(report, export.project, export.revised).encode()
        if metrics:
            files[metrics] = metrics_csv(export.revised)
        write_all(files)
    console = Console()
    print_summary(report, export.project, export.revised, console)
    for path in outputs:
        console.out(f"Wrote {path}", highlight=False)


def init(folder: Path) -> None:
    path = folder / "project.yaml"
    with _working("Reading"):
        draft = draft_project(folder)
    if path.exists():
        Console(stderr=True).out(f"{path} exists and was left as it is. A fresh draft follows.", highlight=False)
        print(draft, end="")
    else:
        write_all({path: draft.encode()})
        print(f"Wrote {path}. Say there which metrics are objectives, then run: fleetwhy analyze {folder}")


def replay(folder: Path, to: str, ca: Path | None) -> None:
    from fleetwhy.recording import recording
    from fleetwhy.replay import connect

    with connect(to, os.environ.get("FLEETWHY_TOKEN"), ca) as server:
        with _working("Reading"):
            export, has_inferences = read_export(folder), "inferences" in find_files(folder, [])
        before = server.status()
        with _working("Sending") as progress:
            server.send(recording(export, has_inferences, progress))
        with _working("Waiting for the server"):
            after = server.settle()
    console, notices = Console(), list(export.notices)
    if late := after.late_windows - before.late_windows:
        notices.append(f"{counted(late, 'window')} came after the server had judged that time: stored, but not judged")
    if after.judged_until is None or after.judged_until.timestamp() <= export.windows.times[-1]:
        notices.append("the export holds less than half of the server's fleet, so it waits for the rest to get as far")
    for notice in notices:
        console.print(plain(f"- {notice}", "yellow"))
    sent = counted(int(export.windows.present.sum()), "device-window")
    console.print(plain(f"Sent {sent}. The server has {counted(after.incidents, 'incident')}: {server.address}"))
    if server.refused:
        raise InputError(f"{counted(len(server.refused), 'event')} refused, the first because: {server.refused[0]}")


def demo(out: Path | None) -> None:
    from fleetwhy.demo import write_export

    folder = out or Path(tempfile.mkdtemp(prefix="fleetwhy-demo-"))
    try:
        (folder / "export").mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{folder / 'export'}: {error.strerror}. Choose another folder with --out.") from error
    with _working("Running the fleet") as progress:
        write_export(folder / "export", progress)
    analyze(folder / "export", json=folder / "report.json", html=folder / "report.html")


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


_EXPORT_FILES = {"metrics", "inferences", "devices", "changes", "cases", "project"}


@contextmanager
def _working(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on the terminal that pulses until it is told a fraction, and leaves no trace."""
    console = Console(stderr=True)
    columns = TextColumn(label), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)
