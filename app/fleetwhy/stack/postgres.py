"""PostgreSQL from the system's binaries."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fleetwhy.stack.processes import Missing, Process, free_port, run


def binaries() -> Path:
    """Debian keeps them off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
        raise Missing("PostgreSQL is needed: apt-get install postgresql")
    return Path(initdb).resolve().parent


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """One that the database can reach: root's own folder for temporary files may be closed to others."""
    with tempfile.TemporaryDirectory(prefix=prefix, dir="/tmp" if os.geteuid() == 0 else None) as folder:
        yield Path(folder)


class Postgres:
    """It refuses to run as root. Then it runs as nobody, so give it a `scratch_folder`."""

    def __init__(self, folder: Path) -> None:
        self._binaries, self._port, self.password = binaries(), free_port(), secrets.token_hex(16)
        self.url = f"postgresql://fleetwhy@127.0.0.1:{self._port}/postgres"
        home = folder / "postgres"
        home.mkdir(0o700)
        (home / "password").write_text(self.password)
        options: dict[str, Any] = {"cwd": home, "umask": 0o077}
        if os.geteuid() == 0:
            folder.chmod(0o711)
            for path in (home, home / "password"):
                shutil.chown(path, "nobody")
            options |= {"user": "nobody", "group": 65534, "extra_groups": []}
        initdb = ["-U", "fleetwhy", "-A", "scram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync"]
        run("initdb", [self._binaries / "initdb", "-D", "data", *initdb], **options)
        server = ["-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        self.process = Process("PostgreSQL", [self._binaries / "postgres", *server], folder / "postgres.log", **options)

    def start(self) -> None:
        self.process.start()
        ask: list[str | Path] = [self._binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self._port)]
        self.process.wait_until(lambda: subprocess.run(ask, check=False).returncode == 0)

    def stop(self) -> None:
        """As in a crash, but with its children."""
        self.process.stop(signal.SIGQUIT)
