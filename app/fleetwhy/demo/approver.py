"""The demo's stand-in for a person: it approves the best repair of the last bad model, through the server's API."""

import time
from collections.abc import Callable
from datetime import datetime

from fleetwhy.client import Client
from fleetwhy.commands.approving import Desk
from fleetwhy.demo import scenario
from fleetwhy.errors import ServerError
from fleetwhy_schemas.model import MODELS_PATH
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.rollout import Choice, Rollout

NAME = "demo approver (simulated)"
_POLL, _PATIENCE = 0.05, 300


class Approver:
    """Simulated time stands still while it waits for the services."""

    def __init__(self, server: Client, command_key: str) -> None:
        self._server, self._desk, self.command_key = server, Desk(server), command_key
        self.rollout: Rollout | None = None

    def store(self, name: str, model: bytes) -> None:
        self._server.about("POST", MODELS_PATH, params={"name": name}, content=model)

    def is_busy(self, now: datetime) -> bool:
        return now == scenario.APPROVED_AT or bool(self.rollout and self.rollout.is_open)

    def attend(self, now: datetime, let_devices_listen: Callable[[], None]) -> None:
        """Once all that happened before `now` has been sent."""
        _until(
            "judge the windows", lambda: (at := self._server.status()).judged_until == now and not at.waiting_messages
        )
        incident = self.rollout.incident if self.rollout else self._approve()
        if incident is None:
            return

        def look(is_ready: Callable[[Rollout], bool]) -> bool:
            [self.rollout] = self._desk.rollouts(incident)
            return not self.rollout.is_open or is_ready(self.rollout)

        _until("judge the rollout", lambda: look(lambda rollout: rollout.judged_until == now))
        if self.rollout and self.rollout.having("sent", "undoing"):
            let_devices_listen()
            _until("hear the devices", lambda: look(lambda rollout: not rollout.having("sent", "undoing")))

    def _approve(self) -> str | None:
        """The incident, unless there is none with a repair that devices can carry out."""
        if not (found := self._desk.open_incidents()):
            return None
        best: list[Action] = []

        def is_simulated() -> bool:
            best[:] = self._desk.incident(found[0]).actions
            return any(each.simulation for each in best)

        _until("simulate the repairs", is_simulated)
        if best[0].instruction is None:
            return None
        choice = Choice(action=best[0].action, instruction=best[0].instruction, reason="it ranks first")
        self._desk.decide(f"incidents/{found[0]}/approve", choice)
        return found[0]


def _until(task: str, condition: Callable[[], bool]) -> None:
    began = time.monotonic()
    while not condition():
        if (waited := time.monotonic() - began) > _PATIENCE:
            raise ServerError(f"the demo's server did not {task} in time")
        time.sleep(max(_POLL, waited / 10))  # each question takes time from the services that it waits for
