"""Starting and ending a child process."""

import random
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fleetwhy.errors import ServerError


class Missing(Exception):
    """The message says what to install."""


class Process:
    def __init__(self, name: str, command: Sequence[str | Path], log: Path, **options: Any) -> None:
        self.name, self.log, self._command, self._options = name, log, command, options
        self.child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self.child is not None and self.child.poll() is None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )

    def wait_until(self, is_ready: Callable[[], bool], seconds: float = 240) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if not self.is_running or time.monotonic() > deadline:
                tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
                raise ServerError(f"{self.name} did not start:\n{tail}")
            time.sleep(0.1)

    def signal(self, number: int) -> None:
        if self.child:
            self.child.send_signal(number)

    def stop(self, number: int = 15) -> int | None:
        """Returns its exit status."""
        if self.child is None:
            return None
        self.signal(number)
        try:
            return self.child.wait(40)
        except subprocess.TimeoutExpired:
            self.child.kill()
            return self.child.wait()


def run(name: str, command: Sequence[str | Path], **options: Any) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise ServerError(f"{name} failed:\n{(done.stdout + done.stderr)[-2000:]}")


_given: set[int] = set()


def free_port() -> int:
    """Below the range from which the system numbers outgoing connections, so it stays free across a restart."""
    while True:
        port = random.randrange(10_000, 30_000)
        if port not in _given and is_free(port):
            _given.add(port)
            return port


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
