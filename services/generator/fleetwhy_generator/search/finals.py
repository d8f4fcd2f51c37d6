"""Turns entries of the shortlist into checked ONNX files. A model that several of them share is fitted once."""

from collections.abc import Iterator, Sequence

from fleetwhy_generator import jobs
from fleetwhy_generator.search.shortlist import Entry

_EXAMINING = 0.4
"""The seconds that it takes, for each second of a first fold."""


class Finals:
    def __init__(self) -> None:
        self.examined: dict[str, tuple[Entry, jobs.Examined]] = {}
        self._built: dict[str, jobs.Built] = {}
        self._rehearsed: dict[str, jobs.Rehearsed] = {}
        self._entries: dict[str, Entry] = {}
        self._examining_seconds = 0.0

    def jobs_for(self, entries: Sequence[Entry]) -> Iterator[jobs.Job]:
        """Those that are needed and can be done now, the most urgent first."""
        for entry in entries:
            if entry.id in self.examined:
                continue
            members = sorted(entry.members, key=lambda member: -member.seconds)
            missing: list[jobs.Job] = [jobs.Rehearse(m.id, m.recipe) for m in members if m.id not in self._rehearsed]
            missing += [jobs.Build(m.id, m.recipe) for m in members if m.id not in self._built]
            yield from missing
            if not missing:
                self._entries[entry.id] = entry
                built, rehearsed = zip(*((self._built[m.id], self._rehearsed[m.id]) for m in members), strict=True)
                yield jobs.Examine(entry.id, built, rehearsed, entry.tilt, entry.predictions)

    def take(self, job: jobs.Job, outcome: jobs.Built | jobs.Rehearsed | jobs.Examined, seconds: float) -> None:
        if isinstance(outcome, jobs.Built):
            self._built[job.id] = outcome
        elif isinstance(outcome, jobs.Rehearsed):
            self._rehearsed[job.id] = outcome
        else:
            self.examined[job.id] = self._entries[job.id], outcome
            self._examining_seconds = self._examining_seconds or seconds

    def seconds(self, entries: Sequence[Entry], workers: int) -> float:
        """An estimate of what finishing them takes, from times measured on this machine under its present load."""
        waiting = [entry for entry in entries if entry.id not in self.examined]
        members = {member for entry in waiting for member in entry.members if member.id not in self._built}
        fits = [member.finishing_seconds for member in members]
        checks = [self._examining_seconds + _EXAMINING * sum(m.seconds for m in entry.members) for entry in waiting]
        return max(
            (sum(fits) + sum(checks)) / workers, max(fits, default=0) / min(workers, 1.6) + max(checks, default=0)
        )
