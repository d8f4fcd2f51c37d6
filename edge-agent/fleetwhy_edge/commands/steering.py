"""Which model and threshold answer the program's calls, now and after a restart."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fleetwhy_edge.commands.fit import blank_answer, check_fit
from fleetwhy_edge.commands.shelf import Shelf
from fleetwhy_edge.commands.steered import Backed, Thresholded
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.model import Model
from fleetwhy_edge.problems import Problems
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.command import Command, SetThreshold, SwitchModel


@dataclass(frozen=True)
class Loaded:
    """What the program last loaded itself."""

    model: Model
    session: Any
    hash: str
    classes: tuple[str, ...]
    open: Callable[[bytes], Any]
    """Opens another model with the program's options."""
    report: Callable[[str, str], None]
    """Takes the hash and the name of the model that runs."""


class Setting(Event):
    model: str = ""
    name: str = ""
    threshold: SetThreshold | None = None
    rollout: str = ""
    serial: int = 0
    """`rollout` and `serial` are those of the command that made it; empty for the program's own."""


class Memory(Event):
    key: str = ""
    serial: int = 0
    """Of the last command that was dealt with. It holds for `key` only, or a leaked key could shut out the next."""
    own: str = ""
    """The hash of the program's own model."""
    current: Setting = Setting()
    previous: Setting | None = None


class Steering:
    """A switch is one assignment, so each call is answered whole by the old session or by the new."""

    def __init__(
        self, spool: Spool, key: str, shelf: Shelf, problems: Problems, on_threshold: Callable[[str], None]
    ) -> None:
        self._spool, self._shelf, self._problems, self._on_threshold = spool, shelf, problems, on_threshold
        self.memory = Memory.model_validate(spool.state.get("commands", {}))
        if self.memory.key != key:
            self.memory = self.memory.model_copy(update={"key": key, "serial": 0})
        self.loaded: Loaded | None = None
        self.failure: tuple[Setting, str] | None = None
        """A setting that has failed where the previous one did not, and how."""
        self._sessions: dict[str, Any] = {}
        self._lock = threading.Lock()

    def adopt(self, loaded: Loaded) -> None:
        """Commands outlast a restart, unless the program now brings another model."""
        with self._lock:
            self.loaded, self._sessions, memory = loaded, {loaded.hash: loaded.session}, self.memory
            if memory.own == loaded.hash:
                try:
                    self._use(memory.current, memory.previous)
                    return
                except ValueError as error:
                    self._problems.note("commands", "went back to the program's own model", error)
                    self.failure = memory.current, str(error)
            self._use(Setting(model=loaded.hash), None)

    def lacks(self, model: str) -> bool:
        return model not in self._sessions and self._shelf.get(model) is None

    def obey(self, command: Command) -> None:
        """Raises ValueError, with the reason, and changes nothing then."""
        with self._lock:
            current, instruction = self.memory.current, command.instruction
            origin = {"rollout": command.rollout, "serial": command.serial}
            if not isinstance(instruction, SwitchModel | SetThreshold):
                self._undo(command.rollout)
            elif current.rollout == command.rollout:  # its reply was lost
                self._use(current.model_copy(update=origin), self.memory.previous)
            elif isinstance(instruction, SetThreshold):
                self._use(current.model_copy(update=origin | {"threshold": instruction}), current)
            else:
                self._use(Setting(model=instruction.model, name=command.model_name).model_copy(update=origin), current)

    def undo(self, rollout: str) -> None:
        with self._lock:
            self._undo(rollout)

    def dealt_with(self, serial: int) -> None:
        with self._lock:
            self._remember(serial=serial)
            needed = {each.model for each in (self.memory.current, self.memory.previous) if each} | {self.memory.own}
            self._sessions = {model: session for model, session in self._sessions.items() if model in needed}
            self._shelf.keep_only(needed)

    def _undo(self, rollout: str) -> None:
        if self.memory.current.rollout == rollout:
            self._use(self.memory.previous or Setting(model=self.memory.own), None)

    def _use(self, setting: Setting, previous: Setting | None) -> None:
        assert self.loaded
        loaded, session, before = self.loaded, self._session(setting), self.memory.current

        def failed(error: Exception) -> None:
            self.failure = setting, f"it failed on a real input: {error}"

        if session is not loaded.session:
            session = Backed(session, self._session(previous) if previous else loaded.session, failed)
        self._remember(own=loaded.hash, current=setting, previous=previous)
        loaded.model.session, loaded.model.digits = session, setting.model[:12]
        loaded.report(setting.model, setting.name)
        if (threshold := setting.threshold) != before.threshold:
            self._on_threshold(f"{threshold.label} ≥ {threshold.threshold:g}" if threshold else "default")

    def _session(self, setting: Setting) -> Any:
        assert self.loaded
        if (session := self._sessions.get(setting.model)) is None:
            if (content := self._shelf.get(setting.model)) is None:
                raise ValueError(f"the file of model {setting.model[:12]} is missing or damaged")
            try:
                session = self.loaded.open(content)
            except Exception as error:
                raise ValueError(f"onnxruntime cannot open the model: {error}") from None
            check_fit(self.loaded.session, session)
            self._sessions[setting.model] = session
        if setting.threshold:
            blank_answer(session := Thresholded(session, setting.threshold, self.loaded.classes))
        return session

    def _remember(self, **news: object) -> None:
        self.memory = self.memory.model_copy(update=news)
        with self._spool.lock:
            self._spool.state["commands"] = self.memory.model_dump(mode="json")
            self._spool.put()
