"""What an incident's metrics and inputs measure, in the catalogue's terms."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from typing import get_args

import yaml

from fleetwhy_rootcause.telling.facts import reading
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project, Role
from fleetwhy_schemas.typed_names import fold

_ROLES = frozenset(get_args(Role))
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])")


@dataclass(frozen=True)
class Movement:
    metric: str
    role: str | None
    way: str
    size: float
    """In standard deviations."""
    worse: bool
    text: str

    def among(self, names: Iterable[str]) -> str | None:
        """The first of these roles and metrics that it answers to."""
        own = None if fold(self.metric) in _ROLES else fold(self.metric)
        return next((name for name in names if fold(name) in (self.role, own)), None)


def mentions(name: str, words: Iterable[str]) -> bool:
    """Whole words only, so that `attempts` is no temperature."""
    spaced = f" {' '.join(_WORD.findall(name)).lower()} "
    return any(f" {word.lower()} " in spaced or fold(word) == fold(name) for word in words)


class Roles:
    def __init__(self, project: Project) -> None:
        self._words: dict[str, list[str]] = yaml.safe_load((files(__package__) / "roles.yaml").read_bytes())
        self._given: dict[str, str | None] = {fold(name): settings.role for name, settings in project.metrics.items()}
        self._known: dict[str, str | None] = {}

    def of(self, name: str) -> str | None:
        if name not in self._known:
            suggested = (role for role, words in self._words.items() if mentions(name, words))
            role = self._given.get(fold(name)) or next(suggested, None)
            self._known[name] = None if role == "none" else role
        return self._known[name]

    def movements(self, incident: Incident) -> list[Movement]:
        """Largest first. An input stands in only for a role that no metric has."""
        measured = {None, *map(self.of, incident.signature)}
        found = []
        for symptom in incident.symptoms:
            metric, way = symptom.metric, "up" if symptom.shift > 0 else "down"
            size = abs(incident.signature.get(metric, symptom.shift))
            found.append(
                Movement(metric, self.of(metric), way, size, symptom.worse, f"{metric} {reading(incident, metric)}")
            )
            for moved in symptom.inputs:
                if (role := self.of(moved.name)) not in measured:
                    found.append(Movement(moved.name, role, moved.way, size, False, moved.remark))
        return sorted(found, key=lambda movement: -movement.size)
