"""Simulated production: an ONNX file in the agent's runner, on rows that it has never seen, as sensors spoil them."""

from collections.abc import Iterator, Sequence
from time import perf_counter

import numpy as np

from fleetwhy_edge.runner import InferenceSession
from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.training.export import feed
from fleetwhy_schemas import wording
from fleetwhy_schemas.ranking import Condition
from fleetwhy_schemas.typed_names import quote

_ROWS = 600
_SENSORS = 8
_NOISE, _OFFSET, _GAIN = 0.1, 0.25, 0.1
_WARM_UP = 5


def latency(problem: Problem, session: InferenceSession, calls: int) -> dict[str, float]:
    """Of one row at a time, on one core. The quickest of three rounds counts, since other programs only add time."""
    tensors = feed(problem.data, problem.data.inputs[np.resize(problem.held_out, calls // 3 + _WARM_UP)])
    rows = [{name: each[n : n + 1] for name, each in tensors.items()} for n in range(calls // 3 + _WARM_UP)]
    seconds = []
    for row in rows * 3:
        began = perf_counter()
        session.run(None, row)
        seconds.append(perf_counter() - began)
    median, high = 1000 * np.quantile(np.reshape(seconds, (3, -1))[:, _WARM_UP:], [0.5, 0.95], axis=1).min(axis=1)
    return {"latency_p50_ms": float(median), "latency_p95_ms": float(high)}


def robustness(problem: Problem, cases: Sequence[Condition]) -> float:
    """The share of its quality that a model keeps, as a mean over the cases."""
    clean, *spoilt = (case.value + 1e-9 * problem.scorer.spread for case in cases if case.value is not None)
    return float(np.mean([min(value / clean if problem.data.classes else clean / value, 1) for value in spoilt]))


class Production:
    def __init__(self, problem: Problem, session: InferenceSession, used: Array) -> None:
        data, self._problem, self._session = problem.data, problem, session
        rows = data.sample(problem.folds[0].held_out, _ROWS)
        self._inputs, self.truth = data.inputs[rows], data.target[rows]
        self._past = data.inputs[data.sample(problem.folds[0].training, 2000)]
        self._sensors = problem.telling[np.isin(problem.telling, used)][:_SENSORS].tolist()
        # Text and switches have no noise, offset or gain.
        self._analogue = ~data.is_text & ((np.diff(np.sort(self._past, axis=0), axis=0) > 0).sum(axis=0) > 1)
        self._spread = np.nan_to_num(np.nanstd(self._past.astype(np.float64), axis=0)) * self._analogue

    def cases(self) -> Iterator[Condition]:
        yield Condition(name="unchanged", description="The rows as they are", value=self._value(self._inputs))
        yield from self._signal_cases()
        stuck = np.nanquantile(self._past, 0.9, axis=0, method="lower")
        names = {place: quote(self._problem.data.columns[place].name) for place in self._sensors}
        among = f"; the worst of {wording.count(len(names), 'input')} tried"
        for case, state, values in (
            ("stuck", "sticks at a high reading", stuck),
            ("missing", "is empty", stuck * np.nan),
        ):
            tries = {f"{name} {state}{among}": self._with(place, values[place]) for place, name in names.items()}
            yield self._worst(f"{case} sensor", tries, "")
        unknown = np.where(self._problem.data.is_text, np.nan, self._inputs)
        tries = {"Every text is one that it has never seen": unknown} if self._problem.data.is_text.any() else {}
        yield self._worst("new category", tries, "No input is text")
        yield from self._edge_cases()

    def _signal_cases(self) -> Iterator[Condition]:
        random, inputs = np.random.default_rng(0), self._inputs
        noise = _NOISE * self._spread * random.standard_normal(inputs.shape)
        offset, gain = _OFFSET * self._spread * random.choice([-1, 1], inputs.shape[1]), _GAIN * self._analogue
        cases = {
            "noise": {f"Every reading is off at random, by {_NOISE:g} standard deviations": inputs + noise},
            "offset": {f"Every input is shifted up or down by {_OFFSET:g} standard deviations": inputs + offset},
            "gain": {
                f"Every input reads {_GAIN:.0%} high; the worse of high and low": inputs * (1 + gain),
                f"Every input reads {_GAIN:.0%} low; the worse of high and low": inputs * (1 - gain),
            },
        }
        for name, tries in cases.items():
            yield self._worst(name, tries if self._analogue.any() else {}, "No input is a measured quantity")

    def _edge_cases(self) -> Iterator[Condition]:
        ranges, columns = self._problem.ranges, self._problem.data.columns
        tries = {
            f"{quote(columns[place].name)} is held at {edge:g}; the worst end of any range": self._with(place, edge)
            for place, edges in list(ranges.items())[:_SENSORS]
            for edge in edges
        }
        yield self._worst("edge of range", tries, "The project gives no operating range for an input")
        seen = {n: np.nanquantile(self._past[:, n], [0.01, 0.99]) for n in self._sensors if self._analogue[n]}
        bounds = {place: each for place, each in (ranges or seen).items() if each[1] > each[0]}
        if not bounds or len(self.truth) < 25:
            yield Condition(name="outermost rows", description="Too few rows, or no measured quantity", value=None)
            return
        reach = [np.abs((self._inputs[:, place] - low) / (high - low) - 0.5) for place, (low, high) in bounds.items()]
        outer = np.argsort(-np.nan_to_num(reach).max(axis=0))[: len(self.truth) // 5]
        which = "the operating ranges" if ranges else "what it learnt from"
        description = f"The {len(outer)} rows nearest to, or beyond, the edges of {which}"
        yield Condition(name="outermost rows", description=description, value=self._value(self._inputs, outer))

    def _with(self, place: int, value: float) -> Array:
        changed = self._inputs.copy()
        changed[:, place] = value
        return changed

    def _worst(self, name: str, tries: dict[str, Array], otherwise: str) -> Condition:
        values = {description: self._value(inputs) for description, inputs in tries.items()}
        worst = (min if self._problem.data.classes else max)(values, key=values.__getitem__, default=otherwise)
        return Condition(name=name, description=worst, value=values.get(worst))

    def _value(self, inputs: Array, rows: Array | slice = slice(None)) -> float:
        truth, scores = self.truth[rows], self._session.run(None, feed(self._problem.data, inputs[rows]))[-1]
        return self._problem.scorer.value(truth, scores.reshape(len(truth), -1))
