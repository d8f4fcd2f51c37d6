"""The closed cases, each with the incident that it was about."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fleetwhy_rootcause.catalogue import Catalogue
from fleetwhy_rootcause.features import Features, Sighting, Vocabulary
from fleetwhy_rootcause.library import Library
from fleetwhy_rootcause.matching import Calendar, closing, fit, is_outcome, starts
from fleetwhy_schemas.diagnosis import UNKNOWN
from fleetwhy_schemas.fleet import OUTCOME_CASE, Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.spellings import Spellings
from fleetwhy_schemas.typed_names import fold

_BULK: dict[str, Any] = {"joined_at": {}, "reason": "", "symptoms": (), "signature": {}, "changes": ()}
_BULK |= {"back_after_hours": {}}


@dataclass(slots=True)
class Past:
    """What is kept of an incident."""

    outline: Incident
    """Only when and where it was, which is what a ticket is matched by."""
    early: Features
    """The last of its first windows."""
    latest: Features


class History:
    """A fault looks different in its first windows than over its whole course, so there is a library for each."""

    def __init__(self, project: Project) -> None:
        if project.window is None:
            raise ValueError("Rootcause needs a project whose window is filled in")
        self._window = project.window
        self.catalogue = Catalogue(project)
        self.vocabulary = Vocabulary(project.window, self.catalogue)
        self.spellings = Spellings()
        self.cases: dict[str, Case] = {}
        self.unmatched: dict[str, dict[str, None]] = {}
        """By cause: the ids of the cases that no incident fits."""
        self.sizes: Counter[str] = Counter()
        """The number of cases, by cause."""
        self._early, self._late = Library(), Library()
        self._filed: dict[str, Past | None] = {}
        """By case: its incident."""
        self._incidents: dict[str, Past] = {}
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
        return incident.is_early(self._window)

    def past_of(self, case: str) -> Past | None:
        return self._filed.get(case)

    def has_matched(self, incident: str, case: str) -> bool:
        return case in self._matches.get(incident, ())

    def close(self, case: Case) -> None:
        """A case with a known id corrects the earlier one, and a person's word overrules the incident's tickets."""
        earlier = self.cases.get(case.id)
        if earlier == case:
            return
        if earlier:
            self._uncount(earlier)
            self.spellings.count(earlier.cause, -1)
        self.cases[case.id] = case
        self._case_starts.add(case.id, (case.start,), case.devices)
        self.spellings.count(case.cause)
        if case.verdict:
            self._verdicts[case.verdict.incident] = case.id
        self.file(case)
        for key in dict.fromkeys([*self.incidents_near(case), *(self.incidents_near(earlier) if earlier else ())]):
            if self.has_matched(key, case.id):
                # A further ticket changes only what the outcome of rollouts counts for.
                others = (
                    self._matches[key] if earlier or case.verdict else self._matches[key].keys() & {OUTCOME_CASE + key}
                )
                for other in [other for other in others if other != case.id]:
                    self.file(self.cases[other])

    def observe(self, incident: Incident) -> Sighting:
        seen, outline = self.vocabulary.describe(incident), incident.model_copy(update=_BULK)
        past = self._incidents.get(incident.id)
        if past is None or (starts(past.outline), past.outline.devices) != (starts(incident), incident.devices):
            self._incident_starts.add(incident.id, starts(incident), incident.devices)
        if past is None:
            self._incidents[incident.id] = Past(outline, seen.features, seen.features)
        elif incident.as_of >= past.outline.as_of:
            past.outline, past.latest = outline, seen.features
            if self.is_early(incident):
                past.early = seen.features
        return seen

    def cases_about(self, incident: Incident) -> list[Case]:
        """Those that fit it now or did before. The outcome of its rollouts comes last, since it yields to tickets."""
        before, near = self._matches.get(incident.id, {}), self._case_starts.near(starts(incident), incident.devices)
        named = [key for key in (self._verdicts.get(incident.id), OUTCOME_CASE + incident.id) if key in self.cases]
        cases = [self.cases[key] for key in dict.fromkeys([*near, *before, *named]) if key]
        about = [case for case in cases if case.id in before or fit(case, incident)]
        about = [case for case in about if self._named_incident(case) in (None, incident.id)]
        return sorted(about, key=lambda case: is_outcome(case, incident))

    def incidents_near(self, case: Case) -> list[str]:
        if key := self._named_incident(case):
            return [key] if key in self._incidents else []
        return self._incident_starts.near((case.start,), case.devices)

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
        return [
            case if word is case else case.model_copy(update={"cause": word.cause, "verdict": word.verdict})
            for case, word in words
        ]

    @contextmanager
    def without(self, cases: list[Case], incident: Incident) -> Iterator[None]:
        """An incident's own cases sit its ranking out, and go back with what it has added to their features."""
        for case in cases:
            self._uncount(case)
            self.library(incident).discard(case.id)
        yield
        for case in cases:
            self.file(case)

    def file(self, case: Case) -> None:
        """Under the incident that it now fits best."""
        self._uncount(case)
        self._refiled[case.id] = None
        self._overruled.pop(case.id, None)
        past, cause = self._best_fit(case), fold(case.cause)
        if past:
            self._matches.setdefault(past.outline.id, {})[case.id] = None
            if (word := self._word(case, past.outline)) != case.id:
                self._overruled[case.id] = word
        if teaches := case.id not in self._overruled and cause not in ("", UNKNOWN) and not self._repeats(case, past):
            self.sizes[cause] += 1
            self._filed[case.id] = past
        if teaches and past:
            self._early.put(case.id, cause, past.early)
            self._late.put(case.id, cause, past.latest)
            return
        self._early.discard(case.id)
        self._late.discard(case.id)
        if teaches:
            self.unmatched.setdefault(cause, {})[case.id] = None

    def _best_fit(self, case: Case) -> Past | None:
        fits = {key: fit(case, self._incidents[key].outline) for key in self.incidents_near(case)}
        return self._incidents[max(fits, key=fits.__getitem__)] if any(fits.values()) else None

    def _repeats(self, case: Case, past: Past | None) -> bool:
        """One incident is one witness, even with a ticket for each of its devices. A pattern's occurrences are many."""
        if not past or past.outline.occurrences or case.verdict:
            return False
        others = (self.cases[key] for key in self._matches[past.outline.id] if self._filed.get(key) is past)
        return any(fold(each.cause) == fold(case.cause) and not is_outcome(each, past.outline) for each in others)

    def _uncount(self, case: Case) -> None:
        if case.id in self._filed:
            del self._filed[case.id]
            self.sizes[fold(case.cause)] -= 1
            self.unmatched.get(fold(case.cause), {}).pop(case.id, None)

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
