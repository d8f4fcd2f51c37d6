"""The metrics that the generator measures, and the order that objectives put combinations in."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Objective, Predicts, Standing
from fleetwhy_schemas.typed_names import fold


class Measure(NamedTuple):
    better: Literal["higher", "lower"]
    tie: float
    """Values closer than this are equally good. Where lower is better, it is a share of the value."""
    predicts: Predicts | None = None


MEASURES = {
    **{name: Measure("higher", 0.002, "classes") for name in ("f1", "accuracy", "precision", "recall")},
    **{name: Measure("lower", 0.005, "amounts") for name in ("rmse", "mae")},
    "r2": Measure("higher", 0.002, "amounts"),
    "robustness": Measure("higher", 0.01),
    **{name: Measure("lower", 0.25) for name in ("latency_p50_ms", "latency_p95_ms", "preprocessing_ms")},
    **{name: Measure("lower", 0.25) for name in ("memory_mb", "training_seconds")},
    "size_mb": Measure("lower", 0.05),
}
_GUIDES = {"classes": ("f1", "accuracy"), "amounts": ("rmse", "mae")}


def measured_as(name: str) -> str:
    return "latency_p95_ms" if fold(name) == "latency_ms" else fold(name)


def stated_objectives(project: Project, predicts: Predicts | None = None) -> list[Objective]:
    """Those that can be measured, by priority. Those without one follow, in the order of the file."""
    last = max((each.priority or 0 for each in project.metrics.values()), default=0) + 1
    found = []
    for name, each in project.metrics.items():
        measure = MEASURES.get(measured_as(name))
        if measure and measure.predicts in (None, predicts) and (each.better or each.benchmark is not None):
            limits = {"objective": each.objective, "benchmark": each.benchmark}
            better, priority = each.better or measure.better, each.priority or last
            found.append(
                Objective.model_validate({"metric": measured_as(name), "better": better, "priority": priority} | limits)
            )
    return sorted(found, key=lambda objective: objective.priority)


def guiding_metric(project: Project, predicts: Predicts) -> str:
    stated = (objective.metric for objective in stated_objectives(project, predicts))
    return next((metric for metric in stated if metric in _GUIDES[predicts]), _GUIDES[predicts][0])


def objectives_of(project: Project, predicts: Predicts) -> tuple[Objective, ...]:
    """Quality and robustness count even where the project does not name them, after all that it does name."""
    found = stated_objectives(project, predicts)
    for metric in (guiding_metric(project, predicts), "robustness"):
        if all(objective.metric != metric for objective in found):
            priority = found[-1].priority + 1 if found else 1
            found.append(Objective(metric=metric, better=MEASURES[metric].better, priority=priority, stated=False))
    return tuple(found)


def standings(objectives: Sequence[Objective], figures: Mapping[str, float]) -> Iterator[Standing]:
    for each in objectives:
        value = figures.get(each.metric)
        met = None if value is None or each.objective is None else worse_by(each, value, each.objective) <= 0
        beats = None if value is None or each.benchmark is None else worse_by(each, value, each.benchmark) < 0
        yield Standing(**each.model_dump(), value=value, met=met, beats_benchmark=beats)


def worse_by(objective: Objective, value: float, other: float) -> float:
    """In units of what counts as a tie."""
    measure = MEASURES[objective.metric]
    gap = math.log(max(value, 1e-300) / max(other, 1e-300)) if measure.better == "lower" else value - other
    return (gap if objective.better == "lower" else -gap) / measure.tie


def bar(objective: Objective) -> float | None:
    """The value that is good enough: the stricter of objective and benchmark."""
    limits = [each for each in (objective.objective, objective.benchmark) if each is not None]
    return (max if objective.better == "higher" else min)(limits, default=None)


def best_of(
    objectives: Sequence[Objective], figures: Mapping[str, Mapping[str, float]]
) -> tuple[str, Objective | None]:
    """The id that comes first, and the objective that settled it.

    By priority, each objective keeps those that are good enough, or else those that tie with the best. Among what
    remains the values decide, again by priority: first the clear differences, and then any.
    """
    left = list(figures)
    # Unless it was asked for, robustness must not outweigh a clear lead among models that are good enough.
    steps = [(each, bar(each), 1) for each in objectives if each.stated or each.metric != "robustness"]
    steps += [(each, None, ties) for ties in (1, 0) for each in objectives]
    for objective, limit, ties in steps:
        values = {name: figures[name][objective.metric] for name in left if objective.metric in figures[name]}
        if len(left) == 1 or len(values) < len(left):
            continue
        best = (max if objective.better == "higher" else min)(values.values())
        enough = [name for name in left if limit is not None and worse_by(objective, values[name], limit) <= 0]
        left = enough or [name for name in left if worse_by(objective, values[name], best) <= ties]
        if len(left) == 1:
            return left[0], objective
    return left[0], None
