"""ONNX files answer as their originals do."""

from dataclasses import replace

import numpy as np
import onnx
import polars as pl
import pytest

from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.outputs import Outputs, read_answers
from fleetwhy_edge.runner import open_session
from fleetwhy_generator import jobs
from fleetwhy_generator.data.preparing import prepare
from fleetwhy_generator.recipes import ALGORITHMS, SCALINGS, Recipe
from fleetwhy_generator.training.export import assemble, feed, piece_of
from fleetwhy_generator.training.model import Model
from fleetwhy_generator.training.parity import checked_rows, disagreement
from fleetwhy_generator.training.work import perform
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request
from tests.generator.tables import mixed, parts, prepared, saved

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
TARGETS = {
    "two classes": pl.col("wear") > 7,
    "four classes": (pl.col("wear") // 2).clip(1, 4).cast(pl.Int64),
    "amounts": pl.col("wear") * 1000,
}


def recipe(model, scaling="standard", data_set="all", inputs=9):
    small = {
        name: min(value, 10) if name in ("trees", "rounds", "epochs") else value
        for name, value in ALGORITHMS[model].start.items()
    }
    return Recipe(model, tuple(small.items()), data_set, scaling, inputs, 1000)


def assert_agreement(problem, recipe, rows=None):
    """Gives the original and a session of its file."""
    model = Model(problem, recipe, np.arange(len(problem.data)) if rows is None else rows)
    file = assemble(problem, [piece_of(model, "c1")], 0)
    onnx.checker.check_model(file, full_check=True)
    session = open_session(file, 1)
    assert disagreement(problem, session, model.predict(checked_rows(problem))) is None
    return model, session


@pytest.mark.parametrize(
    ("model", "target"),
    [(m, t) for m, each in ALGORITHMS.items() for t in TARGETS if each.predicts in ("either", t.split()[-1])],
)
def test_every_model_agrees_with_its_original_also_on_gaps_and_text(tmp_path, capfd, model, target):
    problem, _ = prepared(mixed().with_columns(wear=TARGETS[target]), tmp_path, "wear")
    assert_agreement(problem, recipe(model, data_set="all" if target == "amounts" else "rebalanced"))
    assert "onnxruntime" not in capfd.readouterr().err
    assert np.isnan(checked_rows(problem)).any(axis=0).all()


@pytest.mark.parametrize("scaling", SCALINGS)
def test_every_preprocessing_agrees_and_takes_wild_readings(tmp_path, scaling):
    problem, _ = prepared(parts(), tmp_path, "grade")
    _, session = assert_agreement(problem, recipe("linear discriminant", scaling, inputs=3))
    wild = np.array([[0] * 4, [np.inf, -np.inf, 1, 1], [1e37, -1e37, 1e-37, 0]], np.float32)
    assert session.run(None, feed(problem.data, wild))[1].sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("model", ["logistic regression", "neural network", "extra trees", "gradient boosting"])
def test_a_class_that_a_fold_never_saw_has_no_probability(tmp_path, model):
    problem, _ = prepared(parts(), tmp_path, "grade")
    _, session = assert_agreement(problem, recipe(model), np.flatnonzero(problem.data.target != 1))
    assert not session.run(None, feed(problem.data, problem.data.inputs))[1][:, 1].any()


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        *(("data.csv", each) for each in (["007", "7"], ["12.40", "12.4"], ["NOK", "größer"], [-1, 20])),
        *(("data.csv", each) for each in (["0.0", "1.0"], ["1.0", "1.5"], ["False", "True"])),
        *(("data.parquet", each) for each in ([False, True], ["0", "1"], [0.0, 1.0], [3, 10])),
    ],
)
def test_labels_are_spelt_as_in_the_data_and_the_agent_reads_their_classes(tmp_path, name, spellings):
    labels = np.array(spellings)[(parts()["heat"] > 0).to_numpy().astype(int)]
    path = saved(parts().with_columns(grade=labels), tmp_path, name)
    problem, _ = prepare(path, Request(target="grade"), Project())
    _, session = assert_agreement(problem, recipe("decision tree", "none"))
    outputs = session.run(None, feed(problem.data, problem.data.inputs))
    assert outputs[0].tolist() == labels.tolist()
    found = Outputs.find(outputs, len(labels), problem.data.classes, mapped=False)
    read = read_answers(found.labels.read(outputs)[:, 0], outputs[1], found.classes).predictions
    assert list(map(spell, read)) == [problem.data.classes[code] for code in problem.data.target]


def test_boosting_agrees_on_values_that_are_neighbours_in_float32(tmp_path):
    row = pl.int_range(240)
    problem, _ = prepared(pl.select(clock=1_800_000_000 + 128 * (row // 3), grade=row // 21 % 2), tmp_path, "grade")
    assert_agreement(problem, recipe("gradient boosting", "none"))


def test_a_model_that_is_blind_to_past_drift_ignores_more_of_it(tmp_path):
    drift = pl.int_range(240) / 12
    frame = parts().with_columns(pl.col("heat") + drift, pl.col("hum") + drift, t=drift)
    problem, _ = prepared(frame, tmp_path, "grade", time="t")
    later, changed = problem.data.inputs + np.float32([0, 0, 60, 60]), []
    for drifts in (0, 1):
        fitted, _ = assert_agreement(problem, replace(recipe("logistic regression"), drifts=drifts))
        changed.append(np.abs(fitted.predict(later) - fitted.predict(problem.data.inputs)).mean())
    assert changed[1] < changed[0]


def test_an_export_that_disagrees_fails_its_examination(tmp_path):
    problem, _ = prepared(parts(), tmp_path, "grade")
    built, rehearsed = (perform(problem, job("c1", recipe("decision tree"))) for job in (jobs.Build, jobs.Rehearse))
    wrong = built.expected.copy()
    wrong[-1] = np.roll(wrong[-1], 1)  # only the row without values
    examine = jobs.Examine("c1", (built,), (rehearsed,), 0, np.eye(3)[problem.truth])
    assert isinstance(perform(problem, examine), jobs.Examined)
    failure = perform(problem, replace(examine, built=(replace(built, expected=wrong),)))
    assert failure == jobs.Failed("its ONNX file disagrees with scikit-learn on 1 of 481 rows")


def test_preprocessing_learns_nothing_from_held_out_rows(tmp_path):
    problem, _ = prepared(parts(), tmp_path, "grade")
    job, others = (
        jobs.Validate("c1", recipe("logistic regression", "robust", inputs=2), 1),
        problem.folds[1].held_out[1:],
    )
    before = perform(problem, job).predictions
    problem.data.inputs[others] += 1000
    problem.data.inputs[others, 3] = problem.data.target[others]
    after = perform(problem, job).predictions
    assert before[0].tolist() == after[0].tolist()
    assert before[1].tolist() != after[1].tolist()
