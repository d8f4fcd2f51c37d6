"""`fleetwhy replay`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rich.console import Console

from fleetwhy.client import connect
from fleetwhy.export.folder import find_files, read_files, read_settings
from fleetwhy.export.recording import recording
from fleetwhy.terminal.progress import working
from fleetwhy.terminal.summary import plain
from fleetwhy_schemas import wire, wording
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.errors import InputError


def replay(folder: Path, to: str, ca: Path | None) -> None:
    (_replay_to_kafka if to.startswith("kafka:") else _replay_to_server)(folder, to, ca)


def _replay_to_server(folder: Path, to: str, ca: Path | None) -> None:
    with connect(to, os.environ.get("FLEETWHY_TOKEN"), ca) as server:
        windows, events = _read(folder)
        before = server.status()
        with working("Sending") as progress:
            server.send(events(progress))
        with working("Waiting for the server"):
            after = server.settle()
    if late := after.late_windows - before.late_windows:
        _notice(f"{wording.count(late, 'window')} came after the server had judged that time: stored, but not judged")
    if not server.refused and (after.judged_until is None or after.judged_until.timestamp() <= windows.times[-1]):
        _notice("the rest of the server's fleet has not got as far as the export, so it waits for them")
    _sent(windows, f". The server has {wording.count(after.incidents, 'incident')}: {server.address}")
    if server.refused:
        raise InputError(
            f"{wording.count(len(server.refused), 'event')} refused, the first because: {server.refused[0]}"
        )


def _replay_to_kafka(folder: Path, to: str, ca: Path | None) -> None:
    from fleetwhy.commands.on_kafka import connected, send

    with connected(to, ca) as broker:
        windows, events = _read(folder)
        with working("Sending") as progress:
            send(broker, events(progress))
    _sent(windows, f" to Kafka at {broker.address}. The services judge them now.")


def _read(folder: Path) -> tuple[Windows, Callable[[Callable[[float], None]], Iterator[wire.Data]]]:
    """Its windows, and what makes its events while it reports the progress."""
    notices: list[str] = []
    with working("Reading"):
        files = find_files(folder, notices)
        export = read_files(folder, files, read_settings(folder, files), notices)
    for notice in export.notices:
        _notice(notice)
    return export.windows, partial(recording, export, "inferences" in files)


def _notice(text: str) -> None:
    Console().print(plain(f"- {text}", "yellow"))


def _sent(windows: Windows, ending: str) -> None:
    Console().print(plain(f"Sent {wording.count(int(windows.present.sum()), 'device-window')}{ending}"), soft_wrap=True)
