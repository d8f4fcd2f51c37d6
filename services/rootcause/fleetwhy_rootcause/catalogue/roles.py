"""What an incident's metrics and inputs measure, in the catalogue's terms."""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple, get_args

import yaml

from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project, Role
from fleetwhy_schemas.typed_names import fold

_ROLES = frozenset(get_args(Role))
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])")


class Movement(NamedTuple):
    metric: str
    role: str | None
    way: str
    size: float
    """In standard deviations."""
    worse: bool
    text: str
    names: frozenset[str]
    """The role and the folded name that it answers to."""


def mentions(name: str, words: Iterable[str]) -> bool:
    """Whole words only, so that `attempts` is no temperature."""
    spaced = f" {' '.join(_WORD.findall(name)).lower()} "
    return any(f" {word.lower()} " in spaced or fold(word) == fold(name) for word in words)


class Roles:
    def __init__(self, project: Project) -> None:
        self._words: dict[str, list[str]] = yaml.load(
            (files(__package__) / "roles.yaml").read_bytes(), yaml.CSafeLoader
        )
        self._given: dict[str, str | None] = {fold(name): settings.role for name, settings in project.metrics.items()}
        self._known: dict[str, str | None] = {}

    def of(self, name: str) -> str | None:
        if name not in self._known:
            suggested = (role for role, words in self._words.items() if mentions(name, words))
            role = self._given.get(fold(name)) or next(suggested, None)
            self._known[name] = None if role == "none" else role
        return self._known[name]

    def movements(self, incident: Incident, readings: dict[str, str]) -> list[Movement]:
        """Largest first. An input stands in only for a role that no metric has."""
        found = []
        for symptom in incident.symptoms:
            metric, way = symptom.metric, "up" if symptom.shift > 0 else "down"
            size = abs(incident.signature.get(metric, symptom.shift))
            found.append(self._movement(metric, way, size, symptom.worse, f"{metric} {readings[metric]}"))
            for moved in symptom.inputs:
                if self.of(moved.name) not in {None, *map(self.of, incident.signature)}:
                    found.append(self._movement(moved.name, moved.way, size, False, moved.remark))
        return sorted(found, key=lambda movement: -movement.size)

    def _movement(self, name: str, way: str, size: float, worse: bool, text: str) -> Movement:
        role, own = self.of(name), None if fold(name) in _ROLES else fold(name)
        return Movement(name, role, way, size, worse, text, frozenset(filter(None, (role, own))))
