"""A combination's strengths and weaknesses, and where validation and simulation disagree (E4)."""

from collections.abc import Iterator, Sequence

from fleetwhy_runtime.ranks.constraints import broken
from fleetwhy_runtime.ranks.objectives import MEASURES
from fleetwhy_schemas.ranking import FEWEST_OF_A_CLASS, Combination, Ranking
from fleetwhy_schemas.typed_names import quote
from fleetwhy_schemas.wording import listing, number, percent

_NOTABLE, _NOTABLE_ERROR = 0.05, 0.2
_BEST_AT = {"latency_p95_ms": "The fastest", "size_mb": "The smallest", "robustness": "The most robust"}


class Remarks:
    """About one combination, beside all that are on offer."""

    def __init__(self, ranking: Ranking, own: Combination, field: Sequence[Combination]) -> None:
        self._ranking, self._own, self._quality = ranking, own, ranking.quality
        self._others = [each for each in field if each.id != own.id]
        self._value = own.figures[ranking.quality]
        self._cases = {case.name: case.value for case in own.evidence.cases} if own.evidence else {}

    def strengths(self) -> Iterator[str]:
        for each in self._own.objectives:
            if each.met:
                yield f"Meets the objective for {each.metric}: {_of(each.value)} against {_of(each.objective)}"
            if each.beats_benchmark:
                yield f"Beats the benchmark for {each.metric}: {_of(each.value)} against {_of(each.benchmark)}"
        for metric, words in ({self._quality: "The best in validation"} | _BEST_AT).items():
            values = [each.figures.get(metric) for each in (self._own, *self._others)]
            known = [value for value in values if value is not None]
            best = (max if MEASURES[metric].better == "higher" else min)(known, default=None)
            if len(known) == len(values) > 1 and values[0] == best:
                yield f"{words}: {metric} {_of(best)}"
        if held := [name for name, value in self._spoilt().items() if self._loss(self._clean(), value) < 0.4]:
            yield f"Holds up in these cases: {listing(held, 9)}"

    def weaknesses(self) -> Iterator[str]:
        own = self._own
        yield from (f"Breaks a constraint: {broken(check)}" for check in own.constraints if check.met is False)
        for each in own.objectives:
            if each.met is False:
                yield f"Misses the objective for {each.metric}: {_of(each.value)} against {_of(each.objective)}"
            if each.beats_benchmark is False:
                yield f"Does not beat the benchmark for {each.metric}: {_of(each.value)} against {_of(each.benchmark)}"
        if self._loss(self._value, baseline := self._ranking.baseline[self._quality]) < 0.5:
            yield f"Little better than always giving the same answer, which has {self._quality} {_of(baseline)}"
        if ahead := [each for each in self._others if self._loss(each.figures[self._quality], self._value) > 0.4]:
            theirs = ahead[0].figures[self._quality]
            yield f"Behind {ahead[0].id} in {self._quality}: {_of(self._value)} against {_of(theirs)}"
        if self._loss(self._value, worst := max(own.folds, key=lambda fold: self._loss(self._value, fold))) > 1:
            yield f"Uneven: {self._quality} is {_of(worst)} in its worst fold"
        if own.similarity and min(own.similarity.least.values()) < 0.6:
            name, overlap = next(iter(own.similarity.least.items()))
            yield f"The data to come differs from what it learnt from: {quote(name)} overlaps by {percent(overlap)}"
        yield from self._from_evidence()

    def disagreements(self) -> Iterator[str]:
        if not self._cases:
            return
        if abs(self._loss(self._value, self._clean())) > 1:
            yield (
                f"Validation gives {self._quality} {_of(self._value)} over all folds, and the simulation "
                f"{_of(self._clean())} on the unchanged rows of one"
            )
        for each in self._own.objectives:
            missed = [name for name, value in self._spoilt().items() if self._loss(each.objective or 0, value) > 0]
            if each.metric == self._quality and each.met and missed:
                yield f"Meets the objective in validation, but not in these cases: {listing(missed, 9)}"
        overtaking: dict[str, list[str]] = {}
        for other in self._others:
            theirs = other.figures[self._quality]
            if other.evidence and self._loss(self._value, theirs) > 0:
                cases = {case.name: case.value for case in other.evidence.cases if case.value is not None}
                ours = self._spoilt()
                if lost := [name for name in ours if name in cases and self._loss(cases[name], ours[name]) > 1]:
                    overtaking.setdefault(listing(lost, 9), []).append(other.id)
        for where, ids in overtaking.items():
            yield f"Ahead of {listing(ids, 9)} in validation, but clearly behind in these cases: {where}"

    def _from_evidence(self) -> Iterator[str]:
        if not (evidence := self._own.evidence):
            return
        losses = {name: self._loss(self._clean(), value) for name, value in self._spoilt().items()}
        for name in sorted(losses, key=lambda name: -losses[name])[:3]:
            if losses[name] > 1:
                yield f"{name.capitalize()}: {self._quality} goes from {_of(self._clean())} to {_of(self._cases[name])}"
        judged = [each for each in evidence.classes if each.rows >= FEWEST_OF_A_CLASS]
        if judged and (weakest := min(judged, key=lambda each: each.f1)).f1 < self._own.figures["f1"] - 2 * _NOTABLE:
            yield f"Weak on {quote(weakest.name)}: precision {_of(weakest.precision)}, recall {_of(weakest.recall)}"

    def _clean(self) -> float:
        return next(iter(self._cases.values())) or 0

    def _spoilt(self) -> dict[str, float]:
        return {name: value for name, value in list(self._cases.items())[1:] if value is not None}

    def _loss(self, before: float, after: float) -> float:
        """Of quality, where 1 is worth a remark."""
        if MEASURES[self._quality].better == "higher":
            return (before - after) / _NOTABLE
        return (after - before) / (_NOTABLE_ERROR * before + 1e-3 * self._ranking.baseline[self._quality] + 1e-300)


def _of(value: float | None) -> str:
    return number(value or 0)
