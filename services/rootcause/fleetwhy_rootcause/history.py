"""The closed cases, each with the incident that it was about."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from fleetwhy_rootcause.catalogue import Catalogue
from fleetwhy_rootcause.features import Features, Vocabulary
from fleetwhy_rootcause.library import Library
from fleetwhy_rootcause.matching import Calendar, closing, fit, is_outcome, starts
from fleetwhy_schemas.diagnosis import UNKNOWN
from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.names import Spellings, fold
from fleetwhy_schemas.project import Project


@dataclass
class Snapshots:
    early: Features
    """The last one of its first windows."""
    latest: Features


class History:
    """A fault looks different in its first windows than over its whole course, so there is a library for each."""

    def __init__(self, project: Project) -> None:
        if project.window is None:
            raise ValueError("Rootcause needs a project whose window is filled in")
        self._settling = SETTLE_WINDOWS * project.window
        self.catalogue = Catalogue(project)
        self.vocabulary = Vocabulary(project.window, self.catalogue)
        self.spellings = Spellings()
        self.cases: dict[str, Case] = {}
        self.unmatched: dict[str, dict[str, Case]] = {}
        """By cause and id: the cases that no incident fits."""
        self.sizes: Counter[str] = Counter()
        """The number of cases, by cause."""
        self._early, self._late = Library(), Library()
        self._filed: dict[str, Snapshots | None] = {}
        """By case: its incident."""
        self._incidents: dict[str, Snapshots] = {}
        self._case_starts, self._incident_starts = Calendar(), Calendar()
        self._matches: dict[str, dict[str, None]] = {}
        """By incident: the ids of the cases that it gave its features to."""
        self._verdicts: dict[str, str] = {}
        """By incident: the id of the case that holds a person's word on it."""
        self._overruled: dict[str, str] = {}
        """By case: the id of the one whose cause counts in place of its own."""
        self._refiled: dict[str, None] = {}

    def library(self, incident: Incident) -> Library:
        return self._early if self.is_early(incident) else self._late

    def is_early(self, incident: Incident) -> bool:
        return incident.as_of <= incident.opened_at + self._settling

    def latest(self, incident: str) -> Features:
        return self._incidents[incident].latest

    def snapshots_of(self, case: str) -> Snapshots | None:
        return self._filed.get(case)

    def close(self, case: Case) -> None:
        """A case with a known id corrects the earlier one, and a person's word overrules the incident's tickets."""
        earlier = self.cases.get(case.id)
        if earlier == case:
            return
        if earlier:
            self.take_out(earlier)
            self.spellings.count(earlier.cause, -1)
        self.cases[case.id] = case
        self._case_starts.add(case.start, case.id)
        self.spellings.count(case.cause)
        if case.verdict:
            self._verdicts[case.verdict.incident] = case.id
            for key in [key for key in self._matches.get(case.verdict.incident, ()) if key != case.id]:
                self._file_again(self.cases[key])
        self.file(case)
        for key in self.incidents_near(case):
            if case.id in self._matches.get(key, ()) and (outcome := self.cases.get(OUTCOME_CASE + key, case)) != case:
                self._file_again(outcome)

    def observe(self, incident: Incident) -> Features:
        features = self.vocabulary.describe(incident)
        snapshots = self._incidents.setdefault(incident.id, Snapshots(features, features))
        if incident.as_of >= snapshots.latest.incident.as_of:
            snapshots.latest = features
            if self.is_early(incident):
                snapshots.early = features
        for start in starts(incident):
            self._incident_starts.add(start, incident.id)
        return features

    def cases_about(self, incident: Incident) -> list[Case]:
        """Those that fit it now or did before. The outcome of its rollouts comes last, since it yields to tickets."""
        before = self._matches.get(incident.id, {})
        cases = [self.cases[key] for key in dict.fromkeys([*self._case_starts.near(starts(incident)), *before])]
        about = [case for case in cases if case.id in before or fit(case, incident)]
        about = [case for case in about if self._named_incident(case) in (None, incident.id)]
        return sorted(about, key=lambda case: is_outcome(case, incident))

    def incidents_near(self, case: Case) -> list[str]:
        if key := self._named_incident(case):
            return [key] if key in self._incidents else []
        return self._incident_starts.near((case.start,))

    def closure(self, own: list[Case]) -> dict[str, Any]:
        """The fields of a diagnosis that rest on the cases that close its incident."""
        return {
            "closed_as": (self.spellings.usual(fold(own[0].cause)) or None) if own else None,
            "verdict": own[0].verdict if own else None,
            "undated": bool(own) and own[0].end is None,
            "own_cases": tuple(case.id for case in own),
        }

    def refiled(self) -> list[Case]:
        """The cases that were filed since the last call. One that is overruled has the cause that counts instead."""
        keys, self._refiled = self._refiled, {}
        words = ((self.cases[key], self.cases[self._overruled.get(key, key)]) for key in keys)
        return [case.model_copy(update={"cause": word.cause, "verdict": word.verdict}) for case, word in words]

    def file(self, case: Case) -> None:
        self._refiled[case.id] = None
        self._overruled.pop(case.id, None)
        near = [self._incidents[key] for key in self.incidents_near(case)]
        best = max(near, key=lambda snapshots: fit(case, snapshots.latest.incident), default=None)
        if best and fit(case, best.latest.incident):
            self._matches.setdefault(best.latest.incident.id, {})[case.id] = None
            if (word := self._word(case, best.latest.incident)) != case.id:
                self._overruled[case.id] = word
                return
        else:
            best = None
        cause = fold(case.cause)
        if cause in ("", UNKNOWN):
            return
        self.sizes[cause] += 1
        self._filed[case.id] = best
        if best:
            self._early.add(case.id, cause, best.early)
            self._late.add(case.id, cause, best.latest)
        else:
            self.unmatched.setdefault(cause, {})[case.id] = case

    def take_out(self, case: Case) -> None:
        if case.id not in self._filed:
            return
        del self._filed[case.id]
        cause = fold(case.cause)
        self.sizes[cause] -= 1
        self.unmatched.get(cause, {}).pop(case.id, None)
        self._early.discard(case.id)
        self._late.discard(case.id)

    def resembles(self, incident: str, cause: str) -> bool:
        """Whether the cases of a cause speak for it at all in an incident."""
        features = self.latest(incident)
        return bool((self.library(features.incident).match(features, fold(cause)).total > 0).any())

    def _file_again(self, case: Case) -> None:
        self.take_out(case)
        self.file(case)

    def _named_incident(self, case: Case) -> str | None:
        """Of a person's word, or of the outcome of rollouts. A ticket names none, whatever its id begins with."""
        if case.verdict:
            return case.verdict.incident
        key = case.id.removeprefix(OUTCOME_CASE)
        return key if key != case.id and key in self._incidents else None

    def _word(self, case: Case, incident: Incident) -> str:
        """An outcome only repeats a ticket's cause or a ranking's, so beside a ticket it is no second witness."""
        if incident.id not in self._verdicts and is_outcome(case, incident):
            return (closing([self.cases[key] for key in self._matches[incident.id]], incident) or [case])[0].id
        return self._verdicts.get(incident.id, case.id)
