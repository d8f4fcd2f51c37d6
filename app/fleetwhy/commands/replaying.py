"""`fleetwhy replay`."""

import os
import time
from pathlib import Path

from rich.console import Console

from fleetwhy.client import connect
from fleetwhy.export import read_export
from fleetwhy.export.folder import find_files
from fleetwhy.export.recording import recording
from fleetwhy.terminal.progress import working
from fleetwhy.terminal.summary import plain
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError


def replay(folder: Path, to: str, ca: Path | None) -> None:
    (_replay_to_kafka if to.startswith("kafka:") else _replay_to_server)(folder, to, ca)


def _replay_to_server(folder: Path, to: str, ca: Path | None) -> None:
    with connect(to, os.environ.get("FLEETWHY_TOKEN"), ca) as server:
        with working("Reading"):
            export, has_inferences = read_export(folder), "inferences" in find_files(folder, [])
        before = server.status()
        with working("Sending") as progress:
            server.send(recording(export, has_inferences, progress))
        with working("Waiting for the server"):
            after = server.settle()
    console, notices = Console(), list(export.notices)
    if late := after.late_windows - before.late_windows:
        notices.append(
            f"{wording.count(late, 'window')} came after the server had judged that time: stored, but not judged"
        )
    if after.judged_until is None or after.judged_until.timestamp() <= export.windows.times[-1]:
        notices.append(
            "the export ends in the future, so its windows wait for their time; check its time zone"
            if export.windows.times[-1] + export.windows.seconds > time.time()
            else "the export holds less than half of the server's fleet, so it waits for the rest to get as far"
        )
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
    from fleetwhy.commands.on_kafka import connected, send

    with connected(to, ca) as broker:
        with working("Reading"):
            export, has_inferences = read_export(folder), "inferences" in find_files(folder, [])
        with working("Sending") as progress:
            send(broker, recording(export, has_inferences, progress))
    console, sent = Console(), wording.count(int(export.windows.present.sum()), "device-window")
    for notice in export.notices:
        console.print(plain(f"- {notice}", "yellow"))
    console.print(plain(f"Sent {sent} to Kafka at {broker.address}. The services judge them now."), soft_wrap=True)
