"""What is known about faults before the plant has a ticket."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

import yaml

from fleetwhy_rootcause.catalogue.roles import Movement, Roles, mentions
from fleetwhy_rootcause.telling.facts import SHAPES, Term, extent
from fleetwhy_schemas.incident import Incident, RecentChange
from fleetwhy_schemas.project import CauseSettings, Project
from fleetwhy_schemas.typed_names import fold

_ODDS = 0.4
_FIRST_SIGN, _FURTHER_SIGN, _SHAPE_AS_SIGN = 8.0, 2.0, 2.0
_USUAL, _UNUSUAL = 1.5, 0.5
_CONTRADICTION, _LOOSE_END = 6.0, 2.0
"""What an unexplained movement as large as the sign costs: one with a role, and one without."""
_CLEAR = 3.0
"""A sign counts in full from this many standard deviations."""


@dataclass(frozen=True)
class Guess:
    kind: str
    chance: float
    """If the catalogue were right about this plant."""
    terms: tuple[Term, ...]


class Catalogue:
    def __init__(self, project: Project) -> None:
        built_in = yaml.load((files(__name__) / "causes.yaml").read_bytes(), yaml.CSafeLoader)
        entries = {fold(name): (name, CauseSettings(**entry)) for name, entry in built_in.items()}
        for name, own in project.causes.items():
            _, base = entries.pop(fold(name), (name, CauseSettings()))
            entries = {fold(name): (name, base.model_copy(update=own.model_dump(exclude_defaults=True)))} | entries
        self.entries = {name: entry for name, entry in entries.values() if entry.weight}
        """The project's own come first."""
        self._names = {fold(name): name for name in self.entries}
        self._signs = {kind: {fold(n): way for n, way in each.signs.items()} for kind, each in self.entries.items()}
        self._effects = {kind: frozenset(map(fold, each.effects)) for kind, each in self.entries.items()}
        self._roles = Roles(project)

    def named(self, cause: str) -> str | None:
        return self._names.get(fold(cause))

    def guesses(self, incident: Incident, readings: dict[str, str]) -> list[Guess]:
        """The causes of which the incident shows a sign, likeliest first."""
        movements, fits = self._roles.movements(incident, readings), {}
        moved = {name for movement in movements for name in movement.names}
        for kind, entry in self.entries.items():
            may_fit = incident.shape in ("silence", "pattern") or not moved.isdisjoint(self._signs[kind])
            if may_fit and (terms := tuple(self._terms(kind, incident, movements))):
                fits[kind] = _ODDS * entry.weight * math.exp(sum(term.ratio for term in terms)), terms
        total = 1 + sum(odds for odds, _ in fits.values())
        guesses = [Guess(kind, odds / total, terms) for kind, (odds, terms) in fits.items()]
        return sorted(guesses, key=lambda guess: -guess.chance)

    def kind_of(self, change: RecentChange) -> str | None:
        return next((kind for kind, entry in self.entries.items() if mentions(change.component, entry.changes)), None)

    def _terms(self, kind: str, incident: Incident, movements: list[Movement]) -> Iterator[Term]:
        """Nothing, unless there is a sign."""
        entry, ways, signs, loose = self.entries[kind], self._signs[kind], dict[str, Movement](), []
        for movement in movements:
            name = next((name for name in ways if name in movement.names), "")
            if ways.get(name) == movement.way and movement.size:
                signs.setdefault(name, movement)
            elif movement.names.isdisjoint(self._effects[kind]) and (movement.role or not movement.worse):
                loose.append(movement)
        shape, fits = SHAPES[incident.shape], incident.shape in entry.shapes
        if signs:
            yield from _movements(list(signs.values()), loose, max(movements[0].size, _CLEAR))
            if entry.shapes:
                yield _usual("shape", shape, fits)
        elif fits and (incident.shape == "silence" or (incident.shape == "pattern" and not entry.signs)):
            yield Term("shape", math.log(_SHAPE_AS_SIGN), f"{shape}, which is a sign of it.")
        else:
            return
        if entry.extent:
            yield _usual("size", extent(incident), (entry.extent == "device") == (len(incident.devices) == 1))


def _movements(signs: list[Movement], loose: list[Movement], largest: float) -> Iterator[Term]:
    for place, sign in enumerate(signs):
        # A slight movement beside large ones is more likely their side effect than their cause.
        strength = (_FURTHER_SIGN if place else _FIRST_SIGN) ** min(1.3 * sign.size / largest, 1)
        yield Term(f"metric {sign.metric}", math.log(strength), f"{sign.text}, which is a sign of it.")
    for movement in loose[:2]:
        cost = (_CONTRADICTION if movement.role else _LOOSE_END) * min(movement.size / signs[0].size, 3) ** 2
        yield Term(f"metric {movement.metric}", -math.log1p(cost), f"{movement.text}, which it does not explain.")


def _usual(topic: str, fact: str, fits: bool) -> Term:
    return Term(topic, math.log(_USUAL if fits else _UNUSUAL), f"{fact}, which is {'' if fits else 'un'}usual for it.")
