"""Keeps the workers busy: first with the race, and then, in time, with the finals."""

import time

from fleetwhy_generator import jobs
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.search.finals import Finals
from fleetwhy_generator.search.pool import Pool
from fleetwhy_generator.search.race import Race
from fleetwhy_generator.search.shortlist import Entry, shortlist
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.ranking import Wishes

GRACE = 4
"""The seconds after the budget at which unfinished finalists are given up."""
PATIENCE = 300
"""The seconds after the budget at which even the first model is given up. Until then, a late one beats none."""
_LONGEST_FOLD = 0.25
"""As a share of the budget."""


class Search:
    def __init__(self, problem: Problem, race: Race, pool: Pool, began: float, budget: float) -> None:
        self.race, self.finals, self.finishing = race, Finals(), False
        self.barred: dict[str, str] = {}
        """Why a combination is not offered, by id."""
        self.first_ready: float | None = None
        """The seconds after which there was a finished model."""
        self._problem, self._pool, self._began, self._budget = problem, pool, began, budget
        self._stopped = False
        self._shortlist: tuple[object, list[Entry]] = None, []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def entries(self) -> list[Entry]:
        leaders = self.race.leaders(lambda recipe: (recipe.model, recipe.scaling))
        if (basis := (leaders, len(self.barred))) != self._shortlist[0]:
            self._shortlist = basis, shortlist(self._problem, self.race, self.barred)
        return self._shortlist[1]

    def obey(self, wishes: Wishes) -> None:
        self._stopped |= wishes.stop
        for name in wishes.pruned - self.barred.keys():
            if set(name.split("-")) <= self.race.candidates.keys():
                self._bar(name, "pruned")

    def step(self, timeout: float) -> bool:
        """Says whether there is more to do."""
        entries, safe = self.entries(), bool(self.finals.examined)
        left = self._budget - self.seconds - self.finals.seconds(entries, self._pool.size)
        if safe and self.seconds > self._budget + GRACE:
            return False
        if self.seconds > self._budget + PATIENCE:
            raise InputError(f"no model was ready {PATIENCE} s after the budget; give a larger one, or a freer machine")
        if entries and (self._stopped or left <= 0):
            self._finish()
        self._drop_slow(safe)
        # One model is finished at once, so that there is one however the rest goes.
        quickest = sorted(entries, key=lambda entry: sum(member.seconds for member in entry.members))[:1]
        wanted = ([] if safe else quickest) + (entries if self.finishing else [])
        while self._pool.has_room() and (job := self._next_job(wanted, left)):
            self._pool.submit(job)
        if not self._pool.running():
            more = not self.finishing
            self._finish()
            return more
        for job, outcome, seconds in self._pool.outcomes(timeout):
            self._take(job, outcome, seconds)
        return True

    def _next_job(self, wanted: list[Entry], left: float) -> jobs.Job | None:
        busy = [job for job, _ in self._pool.running()]
        taken = {(type(job), job.id) for job in busy}
        if job := next((job for job in self.finals.jobs_for(wanted) if (type(job), job.id) not in taken), None):
            return job
        if self.finishing and (wanted or self.finals.examined or self._stopped):
            return None
        return self.race.next_job((job.id for job in busy), left)

    def _take(self, job: jobs.Job, outcome: jobs.Outcome, seconds: float) -> None:
        if self.barred.keys() & job.id.split("-"):
            return
        if isinstance(outcome, jobs.Failed):
            self._bar(job.id, outcome.reason)
        elif isinstance(outcome, jobs.Validated):
            assert isinstance(job, jobs.Validate)
            self.race.take(job, outcome, seconds)
            candidate = self.race.candidates[job.id]
            needed = (len(self._problem.folds) - len(candidate.merits)) * seconds + candidate.finishing_seconds / 2
            if candidate.state != "running" or not self.finals.examined:
                return
            if self.seconds + needed > self._budget:
                candidate.end("dropped", "too slow for what was left of the budget")
            elif needed > _LONGEST_FOLD * self._budget and self.race.trails(candidate):
                candidate.end("dropped", "slow, and behind the best")
        else:
            self.finals.take(job, outcome, seconds)
            if self.finals.examined and self.first_ready is None:
                self.first_ready = self.seconds

    def _bar(self, name: str, reason: str) -> None:
        """A blend goes with any of its members."""
        self.barred[name] = reason
        if candidate := self.race.candidates.get(name):
            candidate.end("pruned" if reason == "pruned" else "failed", "" if reason == "pruned" else reason)
        for job, _ in self._pool.running():
            if name in (job.id, *job.id.split("-")):
                self._pool.cancel(job)
        for finalist in [each for each in self.finals.examined if name in (each, *each.split("-"))]:
            del self.finals.examined[finalist]

    def _drop_slow(self, safe: bool) -> None:
        for job, seconds in self._pool.running():
            if safe and isinstance(job, jobs.Validate) and seconds > max(_LONGEST_FOLD * self._budget, 2):
                self._pool.cancel(job)
                self.race.candidates[job.id].end("dropped", "too slow for the budget")

    def _finish(self) -> None:
        self.finishing = True
        for job, _ in self._pool.running():
            if isinstance(job, jobs.Validate):
                self._pool.cancel(job)
        for candidate in self.race.candidates.values():
            if candidate.state == "running":
                candidate.end("dropped", "the search was stopped" if self._stopped else "the budget was spent")
