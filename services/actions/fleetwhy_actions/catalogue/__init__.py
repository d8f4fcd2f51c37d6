"""What is known about repairs before the plant has a ticket."""

import re
from collections import defaultdict
from functools import lru_cache
from importlib.resources import files

import yaml

from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.project import ActionSettings, Project
from fleetwhy_schemas.simulation import Remedy
from fleetwhy_schemas.typed_names import fold

REMEDIES: dict[str, Remedy] = {
    "roll back the model": "previous_model",
    "switch to another model": "stored_model",
    "move the threshold": "threshold",
    "correct the inputs": "corrected_inputs",
    "retrain the model": "retrained",
}
"""The entries that can be simulated."""


class Catalogue:
    def __init__(self, project: Project) -> None:
        built_in = yaml.load((files(__name__) / "actions.yaml").read_bytes(), yaml.CSafeLoader)
        entries = {name: ActionSettings(**entry) for name, entry in built_in.items()}
        own, built_in_names = {}, {fold(name): name for name in entries}
        for name, entry in project.actions.items():
            key = built_in_names.get(fold(name), name.strip())
            own[key] = entries.pop(key, ActionSettings()).model_copy(update=entry.model_dump(exclude_unset=True))
        self.entries = {name: entry for name, entry in (own | entries).items() if entry.chance and name}
        """The project's own come first."""
        self._named = {
            _words(wording): name
            for name, entry in reversed(self.entries.items())
            for wording in (name, *entry.wordings)
        }
        self._repairs: defaultdict[str, list[str]] = defaultdict(list)
        for name, entry in self.entries.items():
            for cause in () if entry.contains else entry.causes:
                self._repairs[fold(cause)].append(name)

    def name_of(self, action: str) -> str | None:
        """The entry that an action is. All its words must fit, since a match can put a command behind it."""
        return self._named.get(_words(action))

    def repairs_of(self, factor: CausalFactor) -> list[str]:
        causes = (fold(cause) for cause in (factor.cause, factor.kind) if cause)
        return list(dict.fromkeys(name for cause in causes for name in self._repairs.get(cause, ())))


@lru_cache(4096)
def _words(action: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", fold(action))) - {"the", "a", "an"} or frozenset([action])
