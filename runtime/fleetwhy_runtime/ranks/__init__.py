"""Constraints filter, and objectives rank (E5). All of it works on `ranking.json`, without data or models."""

from collections.abc import Iterator, Sequence

from fleetwhy_runtime.ranks import constraints
from fleetwhy_runtime.ranks.objectives import bar, best_of, measured_as, objectives_of, standings
from fleetwhy_runtime.ranks.remarks import Remarks
from fleetwhy_schemas import wording
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Combination, Objective, Ranking


def rerank(ranking: Ranking, project: Project) -> Ranking:
    """The same combinations, by this project's constraints and objectives."""
    objectives = objectives_of(project, ranking.data.predicts)
    judged = [_judged(each, project, objectives) for each in (*ranking.combinations, *ranking.excluded)]
    judged.sort(key=lambda each: each.id)
    allowed = [each for each in judged if all(check.met is not False for check in each.constraints)]
    ranked, barred = (list(_ordered(some, objectives)) for some in (allowed, [c for c in judged if c not in allowed]))
    measured = {objective.metric for objective in objectives}
    unmeasured = [name for name, each in project.metrics.items() if each.better and measured_as(name) not in measured]
    fields = {
        "combinations": tuple(_remarked(ranking, each, ranked) for each in ranked),
        "excluded": tuple(_remarked(ranking, each, ranked) for each in barred),
        "binding": None if ranked else constraints.binding(barred) if barred else _why_none(ranking),
        "objectives": objectives,
        "unmeasured": (*unmeasured, *constraints.unchecked(project)),
        "method": _method(objectives),
        "project": project,
    }
    return ranking.model_copy(update=fields)


def _judged(combination: Combination, project: Project, objectives: Sequence[Objective]) -> Combination:
    checks, results = constraints.checks(project, combination), standings(objectives, combination.figures)
    return combination.model_copy(update={"constraints": tuple(checks), "objectives": tuple(results)})


def _ordered(combinations: Sequence[Combination], objectives: Sequence[Objective]) -> Iterator[Combination]:
    left, order = {each.id: each for each in combinations}, []
    while left:
        name, decisive = best_of(objectives, {name: each.figures for name, each in left.items()})
        order.append((left.pop(name), decisive))
    for (each, decisive), following in zip(order, [*order[1:], None], strict=False):
        why = (
            "Level with the next in every objective."
            if following
            else "The last."
            if len(order) > 1
            else "The only one."
        )
        if decisive:
            why = f"Ahead of those below by {decisive.metric} (priority {decisive.priority})"
            earlier = [objective.metric for objective in objectives[: objectives.index(decisive)]]
            why += f", among those that are level in {wording.listing(earlier)}." if earlier else "."
        yield each.model_copy(update={"why": why})


def _remarked(ranking: Ranking, combination: Combination, field: Sequence[Combination]) -> Combination:
    remarks = Remarks(ranking, combination, field)
    lists = {name: tuple(getattr(remarks, name)()) for name in ("strengths", "weaknesses", "disagreements")}
    return combination.model_copy(update=lists)


def _why_none(ranking: Ranking) -> str:
    if ranking.state != "done":
        return "No combination has been validated yet."
    failure = next((trial for trial in ranking.trials if trial.state == "failed"), None)
    return "No combination was finished: " + (
        f"{failure.id} failed: {failure.reason}" if failure else "all were pruned."
    )


def _method(objectives: Sequence[Objective]) -> str:
    def spelt(objective: Objective) -> str:
        limit = bar(objective)
        good = "at least" if objective.better == "higher" else "at most"
        return f"{objective.metric} ({objective.better if limit is None else f'{good} {wording.number(limit)}'})"

    return (
        f"Constraints filter. Then, in this order: {', '.join(map(spelt, objectives))}. Each keeps those that are good "
        "enough, or else the best and those level with it. Among what remains, the values decide in the same order."
    )
