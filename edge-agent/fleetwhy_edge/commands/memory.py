"""What commands have done to each of the program's models, as the spool keeps it."""

from collections.abc import Collection

from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.command import SetThreshold


class Setting(Event):
    model: str = ""
    name: str = ""
    threshold: SetThreshold | None = None
    rollout: str = ""
    serial: int = 0
    """`rollout` and `serial` are those of the command that made it; empty for the program's own."""


class Course(Event):
    own: str = ""
    """The hash of the program's own model."""
    current: Setting = Setting()
    previous: Setting | None = None

    @property
    def undone(self) -> "Course":
        return Course(own=self.own, current=self.previous or Setting(model=self.own))

    def without(self, rollouts: Collection[str]) -> "Course":
        """What one of them has set is no way back either."""
        course = (
            self.model_copy(update={"previous": None}) if self.previous and self.previous.rollout in rollouts else self
        )
        return course.undone if course.current.rollout in rollouts else course


class _Saved(Course):
    key: str = ""
    serial: int = 0
    others: tuple[Course, ...] = ()


class Memory:
    def __init__(self, spool: Spool, key: str) -> None:
        self._spool, self._key = spool, key
        saved = _Saved.model_validate(spool.state.get("commands", {}))
        self.serial = saved.serial if saved.key == key else 0
        """Of the last command that was dealt with. It is for one key only, or a leaked key could shut out the next."""
        last = Course(own=saved.own, current=saved.current, previous=saved.previous)
        self.courses = {each.own: each for each in (*saved.others, last)}
        """That of the model which was loaded last comes last."""

    @property
    def last(self) -> Course:
        return next(reversed(self.courses.values()))

    def save(self) -> None:
        *others, last = self.courses.values()
        saved = _Saved(key=self._key, serial=self.serial, others=tuple(others), **dict(last))
        with self._spool.lock:
            self._spool.state["commands"] = saved.model_dump(mode="json")
            self._spool.put()
