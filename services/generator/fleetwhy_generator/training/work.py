"""Does the jobs of a search."""

import time
import warnings

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from fleetwhy_edge.runner import open_session
from fleetwhy_generator import jobs
from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.recipes import first_rows
from fleetwhy_generator.training import evidence, simulation
from fleetwhy_generator.training.export import assemble, piece_of, preprocessing_alone
from fleetwhy_generator.training.model import Model
from fleetwhy_generator.training.parity import checked_rows, disagreement
from fleetwhy_generator.training.reference import reference
from fleetwhy_schemas.ranking import Evidence, LearningPoint

_LEARNING_SHARES = (0.15, 0.4, 1)


def settle() -> None:
    """One worker is one core. A fit that stops before it converges is judged like any other."""
    threadpool_limits(1)
    warnings.simplefilter("ignore")


def perform(problem: Problem, job: jobs.Job) -> jobs.Outcome:
    try:
        match job:
            case jobs.Validate():
                return _validate(problem, job)
            case jobs.Build():
                return _build(problem, job)
            case jobs.Rehearse():
                return _rehearse(problem, job)
            case jobs.Examine():
                return _examine(problem, job)
    except Exception as error:  # data that one algorithm cannot take must not end the search
        return jobs.Failed(f"{type(error).__name__}: {error}"[:300])


def _validate(problem: Problem, job: jobs.Validate) -> jobs.Outcome:
    fold = problem.folds[job.fold]
    rows = job.recipe.chosen(problem, fold.training)
    model = Model(problem, job.recipe, rows)
    predictions, figures = model.predict(problem.data.inputs[fold.held_out]), {}
    if not np.isfinite(predictions).all():
        return jobs.Failed("its predictions are not finite")
    if job.fold == 0:
        onnx = assemble(problem, [piece_of(model, job.id)], 0)
        # A forest grows with its rows, and the final one gets them all.
        final = len(job.recipe.chosen(problem, np.arange(len(problem.data))))
        growth = final / len(rows) if job.recipe.model_type == "forest" else 1
        figures = simulation.latency(problem, open_session(onnx, 1), 40) | {"size_mb": growth * len(onnx) / 1e6}
    return jobs.Validated(predictions.astype(np.float32) if problem.data.classes else predictions, figures)


def _build(problem: Problem, job: jobs.Build) -> jobs.Built:
    began = time.process_time()
    model = Model(problem, job.recipe, job.recipe.chosen(problem, np.arange(len(problem.data))))
    seconds = time.process_time() - began
    return jobs.Built(piece_of(model, job.id), model.predict(checked_rows(problem)), model.preprocessing.used, seconds)


def _rehearse(problem: Problem, job: jobs.Rehearse) -> jobs.Rehearsed:
    data, fold, learning = problem.data, problem.folds[0], []
    chosen = job.recipe.chosen(problem, fold.training)
    for share in _LEARNING_SHARES:
        rows = data.sample(chosen, max(int(share * len(chosen)), 3 * len(data.classes), 8))
        rows = rows if np.ptp(data.target[rows]) else chosen
        model = Model(problem, job.recipe, rows)
        learnt, held_out = (model.predict(data.inputs[each]) for each in (_learnt(problem), fold.held_out))
        learning.append((len(rows), learnt, held_out))
    return jobs.Rehearsed(piece_of(model, job.id), learning)


def _learnt(problem: Problem) -> Array:
    """Rows that even the smallest share of any data set holds."""
    rows = problem.folds[0].training
    smallest = problem.data.sample(rows, max(int(_LEARNING_SHARES[0] * min(len(rows), first_rows(problem))), 8))
    later = smallest[smallest >= rows[len(rows) // 2]]
    return later if problem.forward and len(later) else smallest


def _examine(problem: Problem, job: jobs.Examine) -> jobs.Outcome:
    pieces, process = [each.piece for each in job.built], psutil.Process()
    onnx = assemble(problem, pieces, job.tilt)
    before = process.memory_info().rss
    session = open_session(onnx, 1)
    figures = simulation.latency(problem, session, 300)
    figures |= {"size_mb": len(onnx) / 1e6, "memory_mb": max(process.memory_info().rss - before, len(onnx)) / 1e6}
    expected = problem.tilted(np.mean([each.expected for each in job.built], axis=0), job.tilt)
    if problems := disagreement(problem, session, expected):
        return jobs.Failed(problems)
    alone = simulation.latency(problem, open_session(preprocessing_alone(problem.data, pieces), 1), 100)
    figures["preprocessing_ms"] = min(alone["latency_p50_ms"], figures["latency_p50_ms"])
    figures["training_seconds"] = sum(each.seconds for each in job.built)
    summaries = reference(problem, session, job.predictions)
    session = open_session(assemble(problem, [each.twin for each in job.rehearsed], job.tilt), 1)
    used = np.unique(np.concatenate([each.used for each in job.built]))
    production = simulation.Production(problem, session, used)
    cases = tuple(production.cases())
    found = Evidence(
        inputs_used=tuple(problem.data.columns[place].name for place in used),
        learning=_learning(problem, job),
        classes=tuple(evidence.class_reports(problem, job.predictions)),
        confusion=evidence.confusion_counts(problem, job.predictions),
        calibration=evidence.calibration(problem, job.predictions),
        examples=tuple(evidence.examples(problem, job.predictions)),
        cases=cases,
        simulated_rows=len(production.truth),
        checked_rows=len(expected),
    )
    return jobs.Examined(onnx, figures | {"robustness": simulation.robustness(problem, cases)}, found, summaries)


def _learning(problem: Problem, job: jobs.Examine) -> tuple[LearningPoint, ...]:
    def value(rows: Array, predictions: tuple[Array, ...]) -> float:
        return problem.scorer.value(problem.data.target[rows], problem.tilted(np.mean(predictions, axis=0), job.tilt))

    points = {}
    for share in zip(*(each.learning for each in job.rehearsed), strict=True):
        sizes, learnt, held_out = zip(*share, strict=True)
        points[max(sizes)] = value(_learnt(problem), learnt), value(problem.folds[0].held_out, held_out)
    return tuple(LearningPoint(rows=rows, training=each[0], held_out=each[1]) for rows, each in points.items())
