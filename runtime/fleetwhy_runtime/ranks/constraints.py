"""What must hold, and what to say when nothing meets it."""

from collections.abc import Iterator, Mapping, Sequence

from fleetwhy_runtime.ranks.objectives import bar, stated_objectives, worse_by
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import MODEL_TYPES, Check, Combination
from fleetwhy_schemas.typed_names import match, quote, quotes

_LIMITED = {"max_latency_ms": "latency_p95_ms", "max_size_mb": "size_mb", "max_memory_mb": "memory_mb"}


def allowed_types(project: Project) -> tuple[str, ...]:
    for name in project.constraints.model_types:
        if not match(name, MODEL_TYPES):
            raise InputError(f"constraints.model_types: {quote(name)} is unknown; choose from {quotes(MODEL_TYPES)}")
    return tuple(name for name in MODEL_TYPES if match(name, project.constraints.model_types)) or MODEL_TYPES


def checks(project: Project, combination: Combination) -> Iterator[Check]:
    for constraint, limit in _limits(project).items():
        value = combination.figures.get(_LIMITED[constraint])
        yield Check(constraint=constraint, limit=limit, value=value, met=None if value is None else value <= limit)
    if project.constraints.model_types:
        allowed, used = allowed_types(project), sorted({part.model_type for part in combination.parts})
        yield Check(
            constraint="model_types", limit=", ".join(allowed), value=", ".join(used), met={*used} <= {*allowed}
        )


def handicap(project: Project, costs: Mapping[str, float]) -> tuple[float, ...]:
    """How far size and latency are beyond the constraints, and beyond the objectives that they have a bar for."""
    beyond = [costs.get(_LIMITED[constraint], 0) / limit for constraint, limit in _limits(project).items()]
    short = [
        max(worse_by(each, costs[each.metric], limit), 0)
        for each in stated_objectives(project)
        if each.metric in costs and (limit := bar(each)) is not None
    ]
    return max([*beyond, 1]), *short


def binding(excluded: Sequence[Combination]) -> str:
    """The constraints that no combination meets; or else, the one that keeps the best of them out."""
    by_constraint = [list(each) for each in zip(*(combination.constraints for combination in excluded), strict=True)]
    reasons = []
    for results in by_constraint:
        if all(result.met is False for result in results):
            nearest = min(range(len(results)), key=lambda n: (results[n].value,))
            reasons.append(f"{broken(results[nearest])} even for the nearest, {excluded[nearest].id}")
    if not reasons:
        first = min(excluded, key=lambda each: sum(check.met is False for check in each.constraints))
        missed = wording.listing([broken(check) for check in first.constraints if check.met is False])
        return f"No combination meets all constraints together. The nearest is {first.id}, for which {missed}."
    return f"No combination meets the constraints. What binds: {'; '.join(reasons)}."


def broken(check: Check) -> str:
    if isinstance(check.limit, float) and isinstance(check.value, float):
        return f"{check.constraint} is {wording.number(check.limit)}, but it has {wording.number(check.value)}"
    return f"{check.constraint} allows {check.limit}, but it uses {check.value}"


def unchecked(project: Project) -> Iterator[str]:
    """Constraints in words, and those that do not apply to making a model."""
    given, development = project.constraints, project.constraints.development
    for name in ("hardware", "software", "data"):
        yield from (f"{name}: {text}" for text in (getattr(given, name), getattr(development, name)) if text)
    yield from (f"development.{name}" for name in ("max_latency_ms", "max_size_mb") if getattr(development, name))


def _limits(project: Project) -> dict[str, float]:
    return {name: limit for name in _LIMITED if (limit := getattr(project.constraints, name))}
