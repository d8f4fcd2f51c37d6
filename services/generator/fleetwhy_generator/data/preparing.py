"""From a file to a Problem, and to what the report says of the data."""

from pathlib import Path

import numpy as np

from fleetwhy_generator.data import checks
from fleetwhy_generator.data.dataset import Array, Dataset
from fleetwhy_generator.data.folds import Fold, find_originals, forward_folds, shuffled_folds
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.data.reading import Source, read_dataset, read_inputs
from fleetwhy_generator.data.relevance import relevance
from fleetwhy_generator.data.similarity import Profile, of_cells, of_summaries
from fleetwhy_generator.scores import Scorer
from fleetwhy_runtime.ranks.objectives import guiding_metric
from fleetwhy_schemas import wording
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import FEWEST_OF_A_CLASS, DataReport, Input, Predicts, Request
from fleetwhy_schemas.summary import InferenceSummary
from fleetwhy_schemas.typed_names import match, quote, quotes

_CHECKED_ROWS, _SUSPECTS = 5000, 50


def prepare(path: Path, request: Request, project: Project) -> tuple[Problem, DataReport]:
    data, source = read_dataset(path, request, project)
    predicts: Predicts = "classes" if data.classes else "amounts"
    usable, sample = _usable(path, data, source), data.sample(np.arange(len(data)), _CHECKED_ROWS)
    relevant = relevance(data.inputs[sample], data.target[sample], len(data.classes), data.is_text)
    telling, originals = usable[np.argsort(-relevant[usable], kind="stable")], find_originals(data)
    forward = [] if data.times is None else forward_folds(data)
    folds = forward or shuffled_folds(data, originals)
    if not folds:
        raise InputError(f"{path}: too few different rows to hold any out")
    names = [column.name for column in data.columns]
    ranges = {names.index(found): each for name, each in project.ranges.items() if (found := match(name, names))}
    ranges = {place: each for place, each in ranges.items() if not data.is_text[place]}
    scorer = _scorer(data, folds, guiding_metric(project, predicts), project.positive_label)
    problem = Problem(data, folds, bool(forward), usable, telling, scorer, ranges)
    warnings = [*checks.leaks(data, sample, telling[:_SUSPECTS]), *checks.duplicates(data, originals, bool(forward))]
    if data.classes:
        warnings += checks.rare_classes(data, problem.held_out, scorer.judged)
    if source.time and not forward:
        warnings.append(
            f"No time in {quote(source.time)} has different targets before it and rows after it, so the folds are "
            "shuffled, and say nothing about drift."
        )
    return problem, DataReport(
        file=source.file,
        target=source.target,
        time=source.time,
        predicts=predicts,
        positive_label=project.positive_label if data.classes else None,
        rows_read=source.rows,
        rows=len(data),
        inputs=tuple(_input(data, place, relevant[place], place in usable) for place in range(len(names))),
        balance=_balance(data),
        cleaning=tuple(source.notices),
        warnings=tuple(warnings),
        validation=_validation(problem),
    )


def profile_of(to_come: Path | tuple[InferenceSummary, ...], data: Dataset, project: Project) -> Profile:
    if not isinstance(to_come, Path):
        return of_summaries(to_come, data.columns)
    found = read_inputs(to_come, data.columns, project)
    return {place: of_cells(cells, data.columns[place]) for place, cells in found.items()}


def _usable(path: Path, data: Dataset, source: Source) -> Array:
    reasons = checks.unusable_inputs(data)
    if len(reasons) == len(data.columns):
        raise InputError(f"{path}: every input is empty or always the same, so there is nothing to learn from")
    for reason in dict.fromkeys(reasons.values()):
        names = quotes(data.columns[place].name for place in reasons if reasons[place] == reason)
        source.notices.append(f"models take but do not use {names}: {reason}")
    return np.setdiff1d(np.arange(len(data.columns)), list(reasons)).astype(np.int64)


def _scorer(data: Dataset, folds: list[Fold], quality: str, positive: str | None) -> Scorer:
    if not data.classes:
        return Scorer(quality, np.zeros(0, np.bool_), None, float(data.target.std()))
    held_out = np.unique(np.concatenate([fold.held_out for fold in folds]))
    enough = np.bincount(data.target[held_out], minlength=len(data.classes)) >= FEWEST_OF_A_CLASS
    place = None if positive is None else data.classes.index(positive.removesuffix(".0"))
    impurity = 1 - float(((np.bincount(data.target) / len(data)) ** 2).sum())
    return Scorer(quality, enough if enough.sum() > 1 else np.ones_like(enough), place, impurity)


def _input(data: Dataset, place: int, relevant: float, used: bool) -> Input:
    column, cells = data.columns[place], data.inputs[:, place]
    known = cells[~np.isnan(cells)]
    if column.categories is not None:
        values = wording.listing(column.categories)
    else:
        values = f"{wording.number(float(known.min()))} to {wording.number(float(known.max()))}" if len(known) else ""
    return Input(
        name=column.name,
        kind="number" if column.categories is None else "text",
        missing=1 - len(known) / len(cells),
        values=values,
        relevance=round(relevant, 4),
        used=used,
    )


def _balance(data: Dataset) -> dict[str, int]:
    if data.classes:
        return dict(zip(data.classes, np.bincount(data.target).tolist(), strict=True))
    edges = np.linspace(data.target.min(), data.target.max(), 9)
    digits = next((n for n in range(3, 17) if len({wording.number(edge, n) for edge in edges}) == len(edges)), 17)
    spelt, counts = [wording.number(edge, digits) for edge in edges], np.histogram(data.target, edges)[0].tolist()
    return {f"{low} to {high}": count for low, high, count in zip(spelt, spelt[1:], counts, strict=False)}


def _validation(problem: Problem) -> str:
    folds = wording.count(len(problem.folds), "fold")
    if not problem.forward:
        return f"{folds} of shuffled rows: each is predicted by a model that learnt from the others."
    sizes = wording.listing([f"{size:,}" for size in sorted(len(fold.training) for fold in problem.folds)])
    return f"{folds} in order of time: a model learns from the first {sizes} rows, and predicts all later ones."
