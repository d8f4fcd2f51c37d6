"""The demo's own server: on the simulated clock, with a signing key and an approver that end with it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetwhy.client import connect
from fleetwhy.demo import run_fleet
from fleetwhy.demo.approver import NAME, Approver
from fleetwhy.demo.scenario import Clock
from fleetwhy.shells.server import Address, running
from fleetwhy_actions.rollout.signing import Signer, make_key
from fleetwhy_runtime import tokens
from fleetwhy_runtime.settings import PREFIX
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import Report
from fleetwhy_schemas.rollout import Rollout

_RESTS = dict.fromkeys(("services", "simulations", "rollouts"), 0.1)
"""The approver waits for the services many times."""


@dataclass(frozen=True)
class Demo:
    url: str
    token: str
    """The approver's."""
    command_key: str
    clock: Clock

    def play(self, progress: Callable[[float], None], seed: int = 0) -> tuple[Report, Rollout | None]:
        with connect(self.url) as server, connect(self.url, self.token) as desk:
            approver = Approver(desk, self.command_key)
            run_fleet(server, progress, seed, self.clock, approver)
            return server.report(), approver.rollout


@contextmanager
def demo_server(project: Project, data: Path, port: int) -> Iterator[Demo]:
    clock = Clock()
    with open_folder(data) as database, database.writing() as connection:
        token = tokens.create(connection, tokens.Holder(NAME, "approver"), clock())
    with ExitStack() as stack:
        key = Path(stack.enter_context(TemporaryDirectory(prefix="fleetwhy-key-"))) / "signing-key.pem"
        make_key(key)
        stack.enter_context(_only_variable(f"{PREFIX}SIGNING_KEY_FILE", str(key)))
        url = stack.enter_context(running(project, data, Address(port=port), clock, _RESTS))
        yield Demo(url, token, Signer(key).public_key, clock)


@contextmanager
def _only_variable(name: str, value: str) -> Iterator[None]:
    """Simulated incidents must not reach the people and webhooks that the user's own settings name."""
    hidden = {each: os.environ.pop(each) for each in list(os.environ) if each.startswith(PREFIX)}
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update(hidden)
