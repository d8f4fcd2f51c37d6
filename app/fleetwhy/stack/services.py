"""A service as a child process."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import httpx

from fleetwhy.stack.processes import Process


class Service(Process):
    def __init__(self, name: str, variables: Mapping[str, str], health_port: int, folder: Path) -> None:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("FLEETWHY_")}
        own = {"FLEETWHY_HEALTH_PORT": str(health_port), "TMPDIR": str(folder)}
        command = [sys.executable, "-m", "fleetwhy", "run", name]
        super().__init__(name, command, folder / f"{name}-{health_port}.log", env={**inherited, **variables, **own})
        self.url = f"http://127.0.0.1:{health_port}"

    def get(self, path: str) -> httpx.Response:
        # No TLS, so no certificates to load.
        return httpx.get(self.url + path, trust_env=False, verify=False, timeout=30)

    def is_healthy(self) -> bool:
        try:
            return self.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False
