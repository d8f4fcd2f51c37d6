"""What was tried in closed cases, and how it went."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from fleetwhy_actions.figures import Figures
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.names import Spellings, fold

_PRIOR_TRIES = 3
_RARE_CHANCE, _USUAL_CHANCE = 0.1, 0.6
"""Before outcomes are counted: the chance of an action that people rarely try on a cause, and of one that they
always try."""
_STRAY_MISFILED = 0.4
"""The chance that a case is misfiled, given that no other case of its cause names its action."""


@dataclass
class Tally:
    """One action on one cause."""

    fixed: int = 0
    failed: int = 0
    cases: dict[str, None] = field(default_factory=dict)
    """Ids, latest last."""


class Record:
    """Running sums, so that a case is added or taken out without refitting anything. Names are folded."""

    def __init__(self) -> None:
        self.spellings = Spellings()
        self.tallies: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
        """By cause and action."""
        self.sizes: Counter[str] = Counter()
        """By cause: the number of cases that name an action."""
        self.cost, self.downtime, self.repair = Figures(), Figures(), Figures()
        self._log_hours, self._timed = 0.0, 0
        self._elsewhere: dict[str, float] | None = None

    def count(self, case: Case, sign: int) -> None:
        """A `sign` of -1 takes a case back."""
        attempts = [attempt for attempt in case.attempts if attempt.action.strip()]
        if not attempts:
            return
        cause, self._elsewhere = fold(case.cause), None
        self.sizes[cause] += sign
        if case.end and case.end > case.start:
            self._log_hours += sign * math.log((case.end - case.start) / timedelta(hours=1))
            self._timed += sign
        for attempt in attempts:
            action = fold(attempt.action)
            self.spellings.count(attempt.action, sign)
            self.cost.count(action, attempt.cost, sign)
            self.downtime.count(action, attempt.downtime_minutes, sign)
            self.repair.count(action, attempt.repair_minutes, sign)
            tally = self.tallies[cause].setdefault(action, Tally())
            tally.fixed += sign * (attempt.outcome == "fixed")
            tally.failed += sign * (attempt.outcome == "not fixed")
            if sign > 0:
                tally.cases[case.id] = None
            else:
                tally.cases.pop(case.id, None)
            if not tally.cases:
                del self.tallies[cause][action]

    def chance(self, cause: str, action: str) -> float:
        """That the action fixes the cause, on which it has been tried."""
        tally = self.tallies[cause][action]
        cases, size = len(tally.cases), self.sizes[cause]
        prior = _RARE_CHANCE + (_USUAL_CHANCE - _RARE_CHANCE) * cases / (size + 1)
        misfiled = _STRAY_MISFILED**cases * (1 - cases / size)
        return (1 - misfiled) * (tally.fixed + _PRIOR_TRIES * prior) / (tally.fixed + tally.failed + _PRIOR_TRIES)

    def elsewhere(self) -> dict[str, float]:
        """By action, best first: the chance that it fixes a cause on which it has not been tried.

        That is how it does on all causes but the one that it suits best, so only a general remedy scores.
        """
        if self._elsewhere is None:
            rates: defaultdict[str, list[float]] = defaultdict(list)
            for tallies in self.tallies.values():
                for action, tally in tallies.items():
                    rates[action].append(tally.fixed / (tally.fixed + tally.failed + 1))
            causes = len(+self.sizes)
            chances = {action: (sum(each) - max(each)) / causes for action, each in rates.items() if len(each) > 1}
            self._elsewhere = dict(sorted(chances.items(), key=lambda item: -item[1]))
        return self._elsewhere

    @property
    def usual_hours(self) -> float | None:
        """How long a case lasts."""
        return math.exp(self._log_hours / self._timed) if self._timed else None
