"""The closed cases, each with the incident that it was about."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from fleetwhy_rootcause.features import Features, Vocabulary
from fleetwhy_rootcause.library import Library
from fleetwhy_rootcause.matching import Calendar, fit, starts
from fleetwhy_schemas.diagnosis import UNKNOWN
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import SETTLE_WINDOWS, Incident
from fleetwhy_schemas.names import Spellings, fold


@dataclass
class _Snapshots:
    early: Features
    """The last one of its first windows."""
    latest: Features


class History:
    """A fault looks different in its first windows than over its whole course, so there is a library for each."""

    def __init__(self, window: timedelta) -> None:
        self._settling = SETTLE_WINDOWS * window
        self.vocabulary = Vocabulary(window)
        self.spellings = Spellings()
        self.unmatched: dict[str, dict[str, Case]] = {}
        """By cause and id: the cases that no incident fits."""
        self.sizes: Counter[str] = Counter()
        """The number of cases, by cause."""
        self._early, self._late = Library(), Library()
        self._cases: dict[str, Case] = {}
        self._incidents: dict[str, _Snapshots] = {}
        self._case_starts, self._incident_starts = Calendar(), Calendar()
        self._matches: dict[str, dict[str, None]] = {}
        """By incident: the ids of the cases that it gave its features to."""

    def library(self, incident: Incident) -> Library:
        return self._early if self._is_early(incident) else self._late

    def close(self, case: Case) -> None:
        """A case with a known id corrects the earlier one."""
        earlier = self._cases.get(case.id)
        if earlier == case:
            return
        if earlier:
            self.take_out(earlier)
            self.spellings.count(earlier.cause, -1)
        self._cases[case.id] = case
        self._case_starts.add(case.start, case.id)
        self.spellings.count(case.cause)
        self.file(case)

    def observe(self, incident: Incident) -> Features:
        features = self.vocabulary.describe(incident)
        snapshots = self._incidents.setdefault(incident.id, _Snapshots(features, features))
        if incident.as_of >= snapshots.latest.incident.as_of:
            snapshots.latest = features
            if self._is_early(incident):
                snapshots.early = features
        for start in starts(incident):
            self._incident_starts.add(start, incident.id)
        return features

    def cases_about(self, incident: Incident) -> list[tuple[float, Case]]:
        """Those that fit it now or did before, with their fit, best first."""
        before = self._matches.get(incident.id, {})
        cases = [self._cases[key] for key in dict.fromkeys([*self._case_starts.near(starts(incident)), *before])]
        fits = [(fit(case, incident), case) for case in cases]
        return sorted((pair for pair in fits if pair[0] or pair[1].id in before), key=lambda pair: -pair[0])

    def file(self, case: Case) -> None:
        cause = fold(case.cause)
        if cause in ("", UNKNOWN):
            return
        self.sizes[cause] += 1
        near = [self._incidents[key] for key in self._incident_starts.near((case.start,))]
        best = max(near, key=lambda snapshots: fit(case, snapshots.latest.incident), default=None)
        if best and fit(case, best.latest.incident):
            self._matches.setdefault(best.latest.incident.id, {})[case.id] = None
            self._early.add(case.id, cause, best.early)
            self._late.add(case.id, cause, best.latest)
        else:
            self.unmatched.setdefault(cause, {})[case.id] = case

    def take_out(self, case: Case) -> None:
        cause = fold(case.cause)
        if cause in ("", UNKNOWN):
            return
        self.sizes[cause] -= 1
        self.unmatched.get(cause, {}).pop(case.id, None)
        self._early.discard(case.id)
        self._late.discard(case.id)

    def _is_early(self, incident: Incident) -> bool:
        return incident.as_of <= incident.opened_at + self._settling
