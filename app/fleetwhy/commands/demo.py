"""`fleetwhy demo`."""

import tempfile
from pathlib import Path

from fleetwhy.commands.analyzing import present
from fleetwhy.commands.approving import print_rollout
from fleetwhy.demo import PROJECT_FILE
from fleetwhy.demo.embedded import demo_server
from fleetwhy.shells.stopping import until_stopped
from fleetwhy.terminal.progress import working
from fleetwhy_explainer.live.evidence import shown_windows
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.fleet import fleet_time, known_columns
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project


def demo(out: Path | None, serve: bool, port: int) -> None:
    folder = out or Path(tempfile.mkdtemp(prefix="fleetwhy-demo-"))
    data, json, html = folder / "data", folder / "report.json", folder / "report.html"
    try:
        data.mkdir(0o700, parents=True)
    except OSError as error:
        raise InputError(f"{data}: {error.strerror}. Choose another folder with --out.") from error
    project = load_project(PROJECT_FILE).project
    with demo_server(project, data, port) as server:
        with working("Running the fleet") as progress:
            report, rollout = server.play(progress)
        if rollout:
            print("Near its end the fleet got a bad model. fleetwhy paged, and replayed samples to rank the repairs.")
            print_rollout(rollout, zone=project.timezone)
            print()
        present(report, project, _stored_windows(project, data), json, html)
        if serve:
            with until_stopped() as stopped:
                print(f"To decide on what is still open, sign in with the token {server.token}")
                print(f"Serving on {server.url} until you press Ctrl-C", flush=True)
                stopped.wait()


def _stored_windows(project: Project, data: Path) -> Windows:
    with open_folder(data) as database, database.reading() as connection:
        time, columns = fleet_time(connection), sorted(known_columns(connection))
        assert time is not None
        return shown_windows(connection, project, time, [(time.origin, time.judged_until)], columns)
