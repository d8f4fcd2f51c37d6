"""One run, from a file to ranked models."""

import platform
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from joblib import cpu_count

from fleetwhy_generator.recipes import Space
from fleetwhy_generator.search.describing import Describer
from fleetwhy_generator.search.pool import Pool, warm_up
from fleetwhy_generator.search.race import Race
from fleetwhy_generator.search.search import Search
from fleetwhy_runtime.ranks import rerank
from fleetwhy_runtime.ranks.constraints import allowed_types, handicap
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import DataReport, Ranking, Reference, Request, Wishes

_MEMORY_MB = 2000
_WATCH_SECONDS = 1
_OUTSIDE_SECONDS = 1
"""Of the processor, for what a command does before and after the search, such as writing the report."""


@dataclass(frozen=True)
class Result:
    ranking: Ranking
    models: dict[str, bytes]
    """The ONNX file of each combination by id, also of the excluded ones, which other constraints may let in."""
    references: dict[str, Reference]


def generate(
    data: Path,
    request: Request,
    project: Project,
    watch: Callable[[Ranking], Wishes] = lambda _: Wishes(),
    began: float | None = None,
) -> Result:
    """Raises InputError for data that cannot be learnt from. `watch` gets interim ranks about every second.

    The budget counts from `began` (of `time.monotonic`), or from now. It is overrun by at most a few seconds, unless
    not even the first and simplest model is ready by then; for that it waits up to `PATIENCE`. An error raised by
    `watch` ends the run at once.
    """
    now, worked = time.monotonic(), time.process_time()
    began, model_types = now if began is None else began, allowed_types(project)
    warm_up()
    from fleetwhy_generator.data.preparing import prepare, profile_of  # polars loads while scikit-learn does

    before = psutil.Process().memory_info().rss
    problem, report = prepare(data, request, project)
    describer = Describer(problem, profile_of(request.to_come, problem.data, project) if request.to_come else None)
    race = Race(problem, Space(problem, model_types), partial(handicap, project), request.most_combinations)
    memory_mb = project.constraints.development.max_memory_mb or _MEMORY_MB
    memory_mb -= max(psutil.Process().memory_info().rss - before, 0) / 1e6  # what reading took and has not given back
    budget = _searching_budget(request.budget, time.monotonic() - now, time.process_time() - worked)
    cores = cpu_count()  # unlike the standard library's, it knows a container's quota
    with closing(Pool(problem, min(request.cores or cores, cores), memory_mb)) as pool:
        frame = Ranking(
            state="searching",
            progress=0,
            seconds=0,
            budget=request.budget,
            cores=pool.size,
            machine=f"{platform.system()} on {platform.machine()}",
            quality=problem.scorer.quality,
            baseline=describer.baseline(),
            data=report,
            trials=(),
            project=project,
        )
        search, due = Search(problem, race, pool, began, budget), 0.0
        while True:
            if search.seconds >= due:
                search.obey(watch(_ranking(frame, search, describer, done=False)))
                due = search.seconds + _WATCH_SECONDS
            if not search.step(timeout=0.2):
                break
    examined = {name: outcome for name, (_, outcome) in search.finals.examined.items()}
    ranking = _ranking(frame, search, describer, done=True)
    offered = [each.id for each in (*ranking.combinations, *ranking.excluded)]
    return Result(ranking, {n: examined[n].onnx for n in offered}, {n: examined[n].reference for n in offered})


def _searching_budget(budget: float, passed: float, worked: float) -> float:
    """A machine that gave the start only a share of a core will be as slow at the end. Half a core changes nothing."""
    waiting = (passed - worked) / max(worked, 0.5)
    return budget - min(max(waiting - 1, 0) * _OUTSIDE_SECONDS, budget / 4)


def _ranking(frame: Ranking, search: Search, describer: Describer, done: bool) -> Ranking:
    examined, entries = search.finals.examined, search.entries()
    if done:
        # The first model was finished only in case no other would be.
        kept = [name for name in examined if any(entry.id == name for entry in entries)]
        names = kept if len(kept) == len(entries) else examined
        combinations = [describer.combination(*examined[name]) for name in names]
    else:
        combinations = [describer.combination(*examined.get(entry.id, (entry, None))) for entry in entries]
    state = {
        "combinations": tuple(combinations),
        "state": "done" if done else "finishing" if search.finishing else "searching",
        "progress": 1.0 if done else min(search.seconds / frame.budget, 0.99),
        "seconds": search.seconds,
        "data": _with_lateness(frame, search.first_ready),
        "trials": tuple(describer.trials(search, {each.id for each in combinations if each.onnx})),
    }
    return rerank(frame.model_copy(update=state), frame.project)


def _with_lateness(frame: Ranking, first_ready: float | None) -> DataReport:
    """Otherwise the only model of a starved search would pass for the best that the data allows."""
    if first_ready is None or first_ready <= frame.budget:
        return frame.data
    warning = (
        f"The first and simplest model took {first_ready:.0f} s, more than the whole budget, so there was no time to "
        "look for a better one. Give a larger budget, or a freer machine."
    )
    return frame.data.model_copy(update={"warnings": (warning, *frame.data.warnings)})
