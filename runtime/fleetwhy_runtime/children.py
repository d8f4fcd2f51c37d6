"""Slow work in a process of its own, which yields the cores to the services and ends with the one that started it."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from threading import Thread
from typing import IO, NamedTuple

import psutil


def start(
    module: str, *arguments: str, variables: Mapping[str, str] = {}, output: IO[bytes] | None = None
) -> "subprocess.Popen[bytes]":
    """It gets none of our settings, which hold secrets. Keep its stdin open for as long as it is to run."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FLEETWHY_")}
    # -P keeps the working folder's files from passing for modules.
    command = [sys.executable, "-P", "-m", module, *arguments]
    # In a session of its own, Ctrl-C on the server's terminal does not look like a failure of the work.
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=output, env={**environment, **variables}, start_new_session=True
    )


class Usage(NamedTuple):
    cpu_seconds: float
    megabytes: float


def watch(child: "subprocess.Popen[bytes]", every: float) -> Iterator[Usage]:
    """What it has used, every so many seconds, until it ends."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(child.pid)
        while child.poll() is None:
            yield Usage(sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6)
            with suppress(subprocess.TimeoutExpired):
                child.wait(every)


def yield_cores(niceness: int) -> None:
    with suppress(psutil.AccessDenied):  # the service's own priority is lower still
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", niceness))


def end_with_parent(clean_up: Callable[[], None] = lambda: None) -> None:
    """For the child, once it has read what it needs from stdin. That pipe closes however the parent ends."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        clean_up()
        os._exit(1)

    Thread(target=wait, daemon=True).start()
