"""Fetching commands, carrying out the latest, and replying."""

import math
import random
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from fleetwhy_edge.commands.shelf import Shelf
from fleetwhy_edge.commands.signature import Verifier
from fleetwhy_edge.commands.sources import Source, download
from fleetwhy_edge.commands.steering import Steering
from fleetwhy_edge.delivery.damage import DAMAGED
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.delivery.transports import Http
from fleetwhy_edge.intake import Intake
from fleetwhy_edge.notes import Notes
from fleetwhy_schemas.command import COMMAND_SECONDS, Command, SwitchModel

_LONGEST_PAUSE = 30


class Listener:
    def __init__(
        self, verifier: Verifier, source: Source, models: Http | None, spool: Spool, intake: Intake, notes: Notes
    ) -> None:
        self._verifier, self._source, self._models, self._notes = verifier, source, models, notes
        self._problems, self._state = intake.problems, spool.state
        self._clock: Callable[[], float] = intake.clock
        self._pause = min(intake.windows.seconds, _LONGEST_PAUSE)
        self._shelf = Shelf(Path(f"{spool.path}.models"))
        self.steering = Steering(spool, verifier.key, self._shelf, self._problems, notes)
        self._latest: Command | None = None
        self._turn, self._stopping = threading.Lock(), threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(self._pause * random.uniform(0.5, 1)):  # a fleet should not ask all at once
            self.poll()
        self.finish()

    def stop(self) -> None:
        self._stopping.set()

    def finish(self) -> None:
        with self._turn:
            self._source.close()

    def poll(self) -> None:
        """Never raises. Until the program has loaded its model, there is nothing to steer."""
        with self._turn:
            for step in (self.steering.let_go, self._back_out, self._fetch, self._carry_out):
                try:
                    if self.steering.has_model and not self._stopping.is_set():
                        step()
                except Exception as error:
                    self._problems.note("commands", "cannot take commands for now", error)

    def _back_out(self) -> None:
        failure, self.steering.failure = self.steering.failure, None
        if failure and (setting := failure[0]).serial:
            self.steering.undo(setting.rollout)
            self._reply(setting.serial, "refused", failure[1])

    def _fetch(self) -> None:
        """What is no command gets no reply, or a stranger could make devices flood the server."""
        # Only an undoing lasts long. Serials are the server's clock, in milliseconds.
        missed_since = self.steering.serial / 1000 if self.steering.can_be_undone else math.inf
        for message in self._source.messages(missed_since):
            try:
                command = self._verifier.command(message)
            except ValueError as error:
                self._problems.note("forged", "ignored a command", error)
                continue
            if self._latest is None or command.serial > self._latest.serial:
                self._latest = command

    def _carry_out(self) -> None:
        """A model that cannot be fetched just now is tried again, while the command lasts."""
        if (command := self._latest) is None or command.serial <= self.steering.serial:
            return
        try:
            self.steering.undo(*command.undone)
            if command.expires.timestamp() <= self._clock():
                self._reply(command.serial, "expired", "the command had expired by the device's clock")
            elif command.expires.timestamp() - COMMAND_SECONDS <= self._state.get(DAMAGED, -math.inf) <= self._clock():
                self._reply(command.serial, "refused", "the spool was damaged since, so the command may be a replay")
            else:
                if isinstance(order := command.instruction, SwitchModel) and self.steering.lacks(order.model):
                    self._shelf.put(order.model, download(self._models, order.model))
                self.steering.obey(command)
                self._reply(command.serial, "done")
        except ValueError as error:
            self._reply(command.serial, "refused", str(error))
        self.steering.dealt_with(command.serial)

    def _reply(self, serial: int, outcome: Literal["done", "refused", "expired"], reason: str = "") -> None:
        if reason:
            self._problems.note("commands", f"did not follow a command: {reason}")
        self._notes.reply(serial=serial, outcome=outcome, reason=reason[:500])
