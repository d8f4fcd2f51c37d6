"""Which model and threshold answer the program's calls, now and after a restart."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from fleetwhy_edge.commands.fit import blank_answer, check_fit
from fleetwhy_edge.commands.memory import Course, Memory, Setting
from fleetwhy_edge.commands.shelf import Shelf
from fleetwhy_edge.commands.steered import Backed, Thresholded
from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.model import Model
from fleetwhy_edge.notes import NO_THRESHOLD, Notes
from fleetwhy_edge.problems import Problems
from fleetwhy_schemas.command import Command, SetThreshold, SwitchModel


@dataclass
class Loaded:
    """What the program has loaded itself."""

    session: Any
    hash: str
    classes: tuple[str, ...]
    open: Callable[[bytes], Any]
    """Opens another model with the program's options."""
    attributes: Callable[[str, str], dict[str, str]]
    """Takes the hash and the name of the model that runs."""
    others: dict[str, Any] = field(default_factory=dict)
    """The sessions that commands have opened in its place, by hash."""


class Steering:
    """A switch is one assignment, so each call is answered whole by the old session or by the new.

    A command is for the file that the program loaded last, in every `Model` that it has made of it.
    """

    def __init__(self, spool: Spool, key: str, shelf: Shelf, problems: Problems, notes: Notes) -> None:
        self._memory, self._shelf, self._problems, self._notes = Memory(spool, key), shelf, problems, notes
        self.failure: tuple[Setting, str] | None = None
        """A setting that has failed where the previous one did not, and how."""
        self._models: WeakKeyDictionary[Model, Loaded] = WeakKeyDictionary()
        self._last: Model | None = None
        self._since_start: set[str] = set()
        self._lock = threading.Lock()

    @property
    def has_model(self) -> bool:
        return self._last is not None

    @property
    def serial(self) -> int:
        return self._memory.serial

    @property
    def can_be_undone(self) -> bool:
        with self._lock:
            return any(each.current.rollout for each in self._memory.courses.values())

    @property
    def _held(self) -> set[str]:
        return {each.hash for each in self._models.values()}

    @property
    def _wanted(self) -> set[str]:
        """Also those that the program had before its restart, and may still load."""
        return self._held | (self._memory.courses.keys() - self._since_start)

    def adopt(self, model: Model, loaded: Loaded) -> None:
        """Commands outlast a restart. They end for a model that the program has let go, or replaced by a new file."""
        with self._lock:
            memory = self._memory
            kept = self._wanted if loaded.hash in self._wanted else self._held
            courses, own = {k: v for k, v in memory.courses.items() if k in kept}, Course(own=loaded.hash).undone
            course = courses.pop(loaded.hash, own)
            memory.courses, self._models[model], self._last = courses | {loaded.hash: course}, loaded, model
            self._since_start.add(loaded.hash)
            try:
                self._use(course, is_loaded=True)
            except ValueError as error:
                self._problems.note("commands", "went back to the program's own model", error)
                self.failure = course.current, str(error)
                self._use(own, is_loaded=True)

    def let_go(self) -> None:
        """While a program loads a model in place of another, it still holds that one."""
        with self._lock:
            if gone := self._memory.courses.keys() - self._wanted:
                for own in gone:
                    del self._memory.courses[own]
                self._memory.save()

    def lacks(self, model: str) -> bool:
        return model != self._memory.last.own and self._shelf.get(model) is None

    def obey(self, command: Command) -> None:
        """Raises ValueError, with the reason, and changes nothing then."""
        if not isinstance(instruction := command.instruction, SwitchModel | SetThreshold):
            self.undo(command.rollout)
            return
        with self._lock:
            course, origin = self._memory.last, {"rollout": command.rollout, "serial": command.serial}
            if (current := course.current).rollout == command.rollout:  # its reply was lost
                setting, previous = current, course.previous
            elif isinstance(instruction, SetThreshold):
                setting, previous = current.model_copy(update={"threshold": instruction}), current
            else:
                setting, previous = Setting(model=instruction.model, name=command.model_name), current
            self._use(Course(own=course.own, current=setting.model_copy(update=origin), previous=previous))

    def undo(self, *rollouts: str) -> None:
        with self._lock:
            for course in list(self._memory.courses.values()):
                if (left := course.without(rollouts)) != course:
                    self._use(left)

    def dealt_with(self, serial: int) -> None:
        with self._lock:
            self._memory.serial = serial
            self._memory.save()
            courses = self._memory.courses.values()
            needed = {each.model for course in courses for each in (course.current, course.previous) if each}
            for loaded in self._models.values():
                loaded.others = {model: session for model, session in loaded.others.items() if model in needed}
            self._shelf.keep_only(needed)

    def _use(self, course: Course, *, is_loaded: bool = False) -> None:
        models = {model: loaded for model, loaded in self._models.items() if loaded.hash == course.own}
        sessions = {model: self._backed(loaded, course) for model, loaded in models.items()}
        self._memory.courses[course.own], setting = course, course.current
        self._memory.save()
        for model, session in sessions.items():
            model.session, model.digits = session, setting.model[:12]
        if self._last is not None and self._last in models:
            report = self._notes.loaded if is_loaded else self._notes.attributes
            threshold = f"{moved.label} ≥ {moved.threshold:g}" if (moved := setting.threshold) else NO_THRESHOLD
            report(models[self._last].attributes(setting.model, setting.name), threshold)

    def _backed(self, loaded: Loaded, course: Course) -> Any:
        def failed(error: Exception) -> None:
            self.failure = course.current, f"it failed on a real input: {error}"

        if (session := self._session(loaded, course.current)) is loaded.session:
            return session
        return Backed(session, self._session(loaded, course.undone.current), failed)

    def _session(self, loaded: Loaded, setting: Setting) -> Any:
        session = loaded.session if setting.model == loaded.hash else loaded.others.get(setting.model)
        if session is None:
            session = loaded.others[setting.model] = self._open(loaded, setting.model)
        if setting.threshold:
            blank_answer(session := Thresholded(session, setting.threshold, loaded.classes))
        return session

    def _open(self, loaded: Loaded, model: str) -> Any:
        if (content := self._shelf.get(model)) is None:
            raise ValueError(f"the file of model {model[:12]} is missing or damaged")
        try:
            session = loaded.open(content)
        except Exception as error:
            raise ValueError(f"onnxruntime cannot open the model: {error}") from None
        check_fit(loaded.session, session)
        return session
