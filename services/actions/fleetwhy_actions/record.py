"""What was tried in closed cases, and how it went."""

import heapq
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from fleetwhy_actions.figures import Figures, whole
from fleetwhy_runtime.shelf import Shelf
from fleetwhy_schemas.fleet import Attempt, Case
from fleetwhy_schemas.plan import PastTry
from fleetwhy_schemas.spellings import Spellings
from fleetwhy_schemas.typed_names import fold

_PRIOR_TRIES, _MOST_BORROWED_TRIES = 3, 8
_RARE_CHANCE, _USUAL_CHANCE = 0.35, 0.7
"""Before outcomes are counted: the chance of an action that people rarely try on a cause, and of one that they
always try."""
_MISFILED, _MISFILED_WITHOUT_HOME = 0.6, 0.3
"""The chance that a case is misfiled, given that no other case of its cause names its action: where that action is a
known repair of another cause, and where it is not."""
_CASES_PER_STRAY = 20
"""Misfiled cases mount up with the others. Of another cause's repair, one in this many cases proves nothing."""
_SHORTEST_WAIT = 0.25
MOST_CASES = 5
"""How many of its latest cases an action shows."""


@dataclass
class Tally:
    """One action on one cause."""

    fixed: int = 0
    tries: int = 0
    """With an outcome."""
    cases: list[tuple[int, str]] = field(default_factory=list)
    """The number of each in the order of their arrival, and its id."""
    latest: dict[tuple[int, str], tuple[PastTry, ...]] = field(default_factory=dict)
    """The tries in those that were last asked for."""

    @property
    def failed(self) -> int:
        return self.tries - self.fixed


class Record:
    """Running sums, so that a case is added or taken out without refitting anything. Names are folded.

    Taking a case out and putting it back leaves no trace, so a ranking that is not made changes no other.
    """

    def __init__(self, packs: bool) -> None:
        self.cases, self.spellings = Shelf(Case, packs), Spellings()
        self._numbers: dict[str, int] = {}
        self.by_cause: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
        self.by_action: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
        """The same tallies, by action and cause."""
        self.sizes: Counter[str] = Counter()
        """By cause: the number of cases that name an action."""
        self.cost, self.downtime, self.repair = Figures(), Figures(), Figures()
        self._log_waits, self._timed = 0, 0
        self._spare_rates: dict[str, float] = {}
        self._stale: dict[str, None] = {}

    def file(self, case: Case) -> bool:
        """A case with a known id corrects the earlier one. False if it is no news."""
        if (earlier := self.cases.get(case.id)) == case:
            return False
        if earlier:
            self._count(earlier, -1)
            for attempt in earlier.attempts:
                self.by_cause[fold(earlier.cause)].get(fold(attempt.action), Tally()).latest.clear()
        self.cases.put(case.id, case)
        self._numbers.setdefault(case.id, len(self._numbers))
        self._count(case, 1)
        return True

    @contextmanager
    def without(self, keys: Iterable[str]) -> Iterator[None]:
        cases = list(filter(None, map(self.cases.get, keys)))
        for case in cases:
            self._count(case, -1)
        yield
        for case in cases:
            self._count(case, 1)

    def has(self, tally: Tally, case: str) -> bool:
        entry = self._numbers.get(case, -1), case
        place = bisect_left(tally.cases, entry)
        return tally.cases[place : place + 1] == [entry]

    def latest_tries(self, action: str, tally: Tally) -> list[tuple[PastTry, ...]]:
        """By case, the latest first."""
        known, entries = tally.latest, tally.cases[: -MOST_CASES - 1 : -1]
        tally.latest = {each: known.get(each) or _tries(self.cases[each[1]], action) for each in entries}
        return list(tally.latest.values())

    def _count(self, case: Case, sign: int) -> None:
        """A `sign` of -1 takes a case back."""
        attempts = [attempt for attempt in case.attempts if attempt.action.strip()]
        if not attempts:
            return
        cause = fold(case.cause)
        self.sizes[cause] += sign
        if not self.sizes[cause]:
            del self.sizes[cause]
        if case.end and case.end > case.start:
            work = sum(attempt.repair_minutes or 0 for attempt in attempts) / 60
            wait = ((case.end - case.start) / timedelta(hours=1) - work) / len(attempts)
            self._log_waits += sign * whole(math.log(max(wait, _SHORTEST_WAIT)))
            self._timed += sign
        for attempt in attempts:
            self._count_try(case, cause, attempt, sign)

    def _count_try(self, case: Case, cause: str, attempt: Attempt, sign: int) -> None:
        action = fold(attempt.action)
        self.spellings.count(attempt.action, sign)
        self.cost.count(action, attempt.cost, sign)
        self.downtime.count(action, attempt.downtime_minutes, sign)
        self.repair.count(action, attempt.repair_minutes, sign)
        tally = self.by_action[action][cause] = self.by_cause[cause].setdefault(action, Tally())
        tally.fixed += sign * (attempt.outcome == "fixed")
        tally.tries += sign * (attempt.outcome is not None)
        entry = self._numbers[case.id], case.id
        place = bisect_left(tally.cases, entry)
        tally.cases[place : place + self.has(tally, case.id)] = [entry] * (sign > 0)
        if not tally.cases and not tally.tries:
            del self.by_cause[cause][action], self.by_action[action][cause]
        self._stale[action] = None

    def chance(self, cause: str, action: str) -> float:
        """That the action fixes the cause, on which it has been tried.

        Its record on other causes is the starting point, so that three lucky restarts do not make a repair.
        """
        tally = self.by_cause[cause][action]
        others = [each for each in self.by_action[action].values() if each is not tally and each.tries]
        cases, size = len(tally.cases), self.sizes[cause]
        usual = _RARE_CHANCE + (_USUAL_CHANCE - _RARE_CHANCE) * cases / (size + 1)
        prior = (math.fsum(each.fixed / each.tries for each in others) + 2 * usual) / (len(others) + 2)
        weight = _PRIOR_TRIES + min(len(others), _MOST_BORROWED_TRIES)
        has_home = any(each.fixed > tally.fixed for each in others)
        telling = max(cases - size // _CASES_PER_STRAY, 0)
        misfiled = (_MISFILED**telling if has_home else _MISFILED_WITHOUT_HOME**cases) * (1 - cases / size)
        return (1 - misfiled) * (tally.fixed + weight * prior) / (tally.tries + weight)

    def elsewhere(self, action: str) -> float:
        """The chance that it fixes a cause on which it has not been tried.

        That is how it does on all causes but the one that it suits best, so only a general remedy scores.
        """
        return self._rates().get(action, 0) / max(len(self.sizes), 1)

    def general_remedies(self, most: int) -> list[str]:
        rates = self._rates()
        return heapq.nsmallest(most, rates, key=lambda action: (-rates[action], action))

    def _rates(self) -> dict[str, float]:
        for action in self._stale:
            tallies = self.by_action[action].values()
            strays = max((tally.fixed for tally in tallies), default=0) // _CASES_PER_STRAY
            rates = [max(tally.fixed - strays, 0) / (tally.tries + 1) for tally in tallies]
            if len(rates) > 1:
                self._spare_rates[action] = math.fsum(rates) - max(rates)
            else:
                self._spare_rates.pop(action, None)
        self._stale.clear()
        return self._spare_rates

    @property
    def usual_wait(self) -> float | None:
        """The hours that a case lasts for each try, besides the work itself."""
        return math.exp(self._log_waits / whole(self._timed)) if self._timed else None


def _tries(case: Case, action: str) -> tuple[PastTry, ...]:
    about = {"case": case.id, "start": case.start, "cause": case.cause, "devices": len(case.devices)}
    return tuple(PastTry(**vars(attempt) | about) for attempt in case.attempts if fold(attempt.action) == action)
