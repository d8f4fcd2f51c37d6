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
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas import wording
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import Report


def analyze(folder: Path, json: Path | None = None, html: Path | None = None, metrics: Path | None = None) -> None:
    _check_outputs(folder, [path for path in (json, html, metrics) if path])
    with _working("Reading"):
        export = read_export(folder)
    with _working("Analysing") as progress:
        report = explain(export, progress)
    _present(report, export.project, export.revised, json, html, metrics)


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
    (_replay_to_kafka if to.startswith("kafka:") else _replay_to_server)(folder, to, ca)


def _replay_to_server(folder: Path, to: str, ca: Path | None) -> None:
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
        notices.append(
            f"{wording.count(late, 'window')} came after the server had judged that time: stored, but not judged"
        )
    if after.judged_until is None or after.judged_until.timestamp() <= export.windows.times[-1]:
        notices.append("the export holds less than half of the server's fleet, so it waits for the rest to get as far")
    for notice in notices:
        console.print(plain(f"- {notice}", "yellow"))
    sent = wording.count(int(export.windows.present.sum()), "device-window")
    console.print(
        plain(f"Sent {sent}. The server has {wording.count(after.incidents, 'incident')}: {server.address}"),
        soft_wrap=True,
    )
    if server.refused:
        raise InputError(
            f"{wording.count(len(server.refused), 'event')} refused, the first because: {server.refused[0]}"
        )


def _replay_to_kafka(folder: Path, to: str, ca: Path | None) -> None:
    from fleetwhy.on_kafka import connected, send
    from fleetwhy.recording import recording

    with connected(to, ca) as broker:
        with _working("Reading"):
            export, has_inferences = read_export(folder), "inferences" in find_files(folder, [])
        with _working("Sending") as progress:
            send(broker, recording(export, has_inferences, progress))
    console, sent = Console(), wording.count(int(export.windows.present.sum()), "device-window")
    for notice in export.notices:
        console.print(plain(f"- {notice}", "yellow"))
    console.print(plain(f"Sent {sent} to Kafka at {broker.address}. The services judge them now."), soft_wrap=True)


def demo(out: Path | None, serve: bool, port: int) -> None:
    from fleetwhy.approving import print_rollout
    from fleetwhy.demo import PROJECT_FILE
    from fleetwhy.demo.embedded import demo_server
    from fleetwhy.serving import until_stopped

    folder = out or Path(tempfile.mkdtemp(prefix="fleetwhy-demo-"))
    data, json, html = folder / "data", folder / "report.json", folder / "report.html"
    try:
        data.mkdir(0o700, parents=True)
    except OSError as error:
        raise InputError(f"{data}: {error.strerror}. Choose another folder with --out.") from error
    project = load_project(PROJECT_FILE).project
    with demo_server(project, data, port) as server:
        with _working("Running the fleet") as progress:
            report, rollout = server.play(progress)
        if rollout:
            print("Near its end the fleet got a bad model. fleetwhy paged, and replayed samples to rank the repairs.")
            print_rollout(rollout, zone=project.timezone)
            print()
        _present(report, project, _stored_windows(project, data), json, html)
        if serve:
            with until_stopped() as stopped:
                print(f"To decide on what is still open, sign in with the token {server.token}")
                print(f"Serving on {server.url} until you press Ctrl-C", flush=True)
                stopped.wait()


def _stored_windows(project: Project, data: Path) -> Windows:
    from fleetwhy_explainer.live.evidence import shown_windows
    from fleetwhy_runtime.store.database import open_folder
    from fleetwhy_runtime.store.fleet import fleet_time, known_columns

    with open_folder(data) as database, database.reading() as connection:
        time, columns = fleet_time(connection), sorted(known_columns(connection))
        assert time is not None
        return shown_windows(connection, project, time, [(time.origin, time.judged_until)], columns)


def _present(
    report: Report,
    project: Project,
    windows: Windows,
    json: Path | None,
    html: Path | None,
    metrics: Path | None = None,
) -> None:
    files: dict[Path, bytes | Iterator[bytes]] = {}
    with _working("Writing"):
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


_EXPORT_FILES = {"metrics", "inferences", "devices", "changes", "cases", "project"}


@contextmanager
def _working(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on the terminal that pulses until it is told a fraction, and leaves no trace."""
    console = Console(stderr=True)
    columns = TextColumn(label), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)
