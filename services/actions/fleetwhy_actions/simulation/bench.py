"""One incident's samples, split so that whatever is fitted or chosen is judged on samples that it never saw."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fleetwhy_actions.simulation.inquiry import FEWEST_SAMPLES, Inquiry
from fleetwhy_actions.simulation.judging import Judge, can_be_judged
from fleetwhy_actions.simulation.likeness import likeness
from fleetwhy_edge.reading.rows import Array
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.command import Instruction
from fleetwhy_schemas.simulation import Remedy, Simulation
from fleetwhy_schemas.wire import Sample

_Choice = TypeVar("_Choice")
_MOST_VALUES = 1 << 24
"""In all the samples together."""
_ENOUGH_SAMPLES = 300
"""Beyond this, older samples add less precision than they lose by being old."""


class Bench:
    """Raises ValueError, with the reason, if there is too little to replay."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        if not (whole := [each for each in inquiry.samples if each.tensors]):
            raise ValueError("the samples do not hold the model's whole inputs, which are too large for an event")
        [(layout, _)] = Counter(map(_layout, whole)).most_common(1)
        most = _MOST_VALUES // max(sum(math.prod(shape) for _, _, shape, _ in layout[0]), 1)
        self.healthy = [each for each in inquiry.healthy if _layout(each) == layout][-most:]
        self.labelled = [each for each in whole if _layout(each) == layout and can_be_judged(each)][-most:]
        if len(self.labelled) < FEWEST_SAMPLES:
            raise ValueError(f"it takes {FEWEST_SAMPLES} labelled samples, and {len(self.labelled)} can be replayed")
        known = [each for each in self.healthy if can_be_judged(each)]
        self.known_healthy = known if len(known) >= FEWEST_SAMPLES else []

    def judge(self, samples: Sequence[Sample]) -> Judge:
        return Judge(samples, self.inquiry.positive_label)

    def latest(self) -> Judge:
        """For what is neither fitted nor chosen."""
        return self.judge(self.labelled[-max(len(self.labelled) // 2, _ENOUGH_SAMPLES) :])

    def halves(self) -> tuple[Judge, Judge]:
        """The earlier to fit on, and the later to judge on. Samples of one moment stay together, as they are alike."""
        middle = self.labelled[len(self.labelled) // 2].time
        earlier = [each for each in self.labelled if each.time < middle]
        if min(len(earlier), len(self.labelled) - len(earlier)) < FEWEST_SAMPLES:
            raise ValueError(
                f"it takes {FEWEST_SAMPLES} labelled samples to fit on, and as many later ones to judge on"
            )
        return self.judge(earlier), self.judge(self.labelled[len(earlier) :])

    def best(self, choices: Iterable[_Choice], answer: Callable[[_Choice], Array], judge: Judge) -> tuple[_Choice, int]:
        """The first of the best, and how many were compared. One that fails is left out."""
        gains, reason = [], "there is nothing to choose from"
        for choice in choices:
            try:
                gains.append((judge.gain(answer(choice), self.inquiry.aims), choice))
            except ValueError as error:
                reason = str(error)
        if not gains:
            raise ValueError(reason)
        gain, choice = max(gains, key=lambda pair: pair[0])
        if gain <= 0:
            raise ValueError(f"none of {len(gains):,} tried did better on {w.count(len(judge.samples), 'sample')}")
        return choice, len(gains)

    def report(
        self,
        remedy: Remedy,
        instruction: Instruction,
        words: tuple[str, str],
        judge: Judge,
        answers: Array,
        latency_ms: float,
        fitted: int = 0,
    ) -> Simulation:
        """`words` are the target and the method."""
        samples, (mended, spoilt, examples) = judge.samples, judge.changes(answers)
        healthy = self.judge(self.known_healthy) if self.known_healthy else None
        return Simulation(
            remedy=remedy,
            instruction=instruction,
            target=words[0],
            method=words[1],
            start=samples[0].time,
            end=samples[-1].time,
            devices=len({each.device for each in samples}),
            judged=len(samples),
            fitted=fitted,
            scores=judge.scores(answers, healthy.figures(healthy.before) if healthy else {}),
            mended=mended,
            spoilt=spoilt,
            examples=examples,
            latency_ms=latency_ms,
            similarity=likeness(samples, self.inquiry.samples),
        )


def _layout(sample: Sample) -> tuple[tuple[tuple[str, str, tuple[int, ...], bool], ...], tuple[str, ...], bool]:
    tensors = tuple((name, each.dtype, each.shape, each.batched) for name, each in sample.tensors.items())
    return tensors, sample.classes, isinstance(sample.prediction, float)
