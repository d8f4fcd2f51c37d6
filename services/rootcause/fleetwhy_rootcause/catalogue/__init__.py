"""What is known about faults before the plant has a ticket."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

import yaml

from fleetwhy_rootcause.catalogue.roles import Movement, Roles, mentions
from fleetwhy_rootcause.telling.facts import SHAPES, Term, extent
from fleetwhy_schemas.incident import Incident, RecentChange
from fleetwhy_schemas.names import fold
from fleetwhy_schemas.project import CauseSettings, Project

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
        built_in = yaml.safe_load((files(__name__) / "causes.yaml").read_bytes())
        entries = {name: CauseSettings(**entry) for name, entry in built_in.items()}
        for name, own in project.causes.items():
            base = entries.pop(fold(name), CauseSettings())
            entries = {name: base.model_copy(update=own.model_dump(exclude_defaults=True))} | entries
        self.entries = {name: entry for name, entry in entries.items() if entry.weight}
        """The project's own come first."""
        self._roles = Roles(project)

    def guesses(self, incident: Incident) -> list[Guess]:
        """The causes of which the incident shows a sign, likeliest first."""
        movements = self._roles.movements(incident)
        fits = {
            kind: (_ODDS * entry.weight * math.exp(sum(term.ratio for term in terms)), terms)
            for kind, entry in self.entries.items()
            if (terms := tuple(_terms(entry, incident, movements)))
        }
        total = 1 + sum(odds for odds, _ in fits.values())
        guesses = [Guess(kind, odds / total, terms) for kind, (odds, terms) in fits.items()]
        return sorted(guesses, key=lambda guess: -guess.chance)

    def kind_of(self, change: RecentChange) -> str | None:
        return next((kind for kind, entry in self.entries.items() if mentions(change.component, entry.changes)), None)


def _terms(entry: CauseSettings, incident: Incident, movements: list[Movement]) -> Iterator[Term]:
    """Nothing, unless there is a sign."""
    signs: dict[str, Movement] = {}
    for movement in movements:
        if (name := movement.among(entry.signs)) and entry.signs[name] == movement.way and movement.size:
            signs.setdefault(name, movement)
    shape, fits = SHAPES[incident.shape], incident.shape in entry.shapes
    if signs:
        yield from _movements(entry, list(signs.values()), movements)
        if entry.shapes:
            yield _usual("shape", shape, fits)
    elif fits and (incident.shape == "silence" or (incident.shape == "pattern" and not entry.signs)):
        yield Term("shape", math.log(_SHAPE_AS_SIGN), f"{shape}, which is a sign of it.")
    else:
        return
    if entry.extent:
        yield _usual("size", extent(incident), (entry.extent == "device") == (len(incident.devices) == 1))


def _movements(entry: CauseSettings, signs: list[Movement], movements: list[Movement]) -> Iterator[Term]:
    lead, largest = signs[0].size, max(movements[0].size, _CLEAR)
    for place, sign in enumerate(signs):
        # A slight movement beside large ones is more likely their side effect than their cause.
        strength = (_FURTHER_SIGN if place else _FIRST_SIGN) ** min(1.3 * sign.size / largest, 1)
        yield Term(f"metric {sign.metric}", math.log(strength), f"{sign.text}, which is a sign of it.")
    loose = [
        movement
        for movement in movements
        if not movement.among(entry.effects)
        and entry.signs.get(movement.among(entry.signs) or "") != movement.way
        and (movement.role or not movement.worse)
    ]
    for movement in loose[:2]:
        cost = (_CONTRADICTION if movement.role else _LOOSE_END) * min(movement.size / lead, 3) ** 2
        yield Term(f"metric {movement.metric}", -math.log1p(cost), f"{movement.text}, which it does not explain.")


def _usual(topic: str, fact: str, fits: bool) -> Term:
    return Term(topic, math.log(_USUAL if fits else _UNUSUAL), f"{fact}, which is {'' if fits else 'un'}usual for it.")
