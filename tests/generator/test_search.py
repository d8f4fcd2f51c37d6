"""Whole searches, with real workers."""

import multiprocessing
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from fleetwhy_edge.runner import open_session
from fleetwhy_generator import generate, jobs
from fleetwhy_generator.recipes import ALGORITHMS, Recipe, Space
from fleetwhy_generator.search import run as running
from fleetwhy_generator.search.pool import Pool
from fleetwhy_generator.search.race import Race
from fleetwhy_generator.search.search import PATIENCE, Search
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Ranking, Request, Wishes
from tests.generator.tables import fading, mixed, parts, prepared, run, saved


@pytest.fixture(autouse=True)
def _watched_at_every_step(monkeypatch):
    monkeypatch.setattr(running, "_WATCH_SECONDS", 0)


def best_session(result):
    return open_session(result.models[result.ranking.combinations[0].id], 1)


def test_the_best_file_takes_the_columns_in_file_order_and_labels_new_rows(graded):
    new = parts(seed=5)
    labels = best_session(graded).run(None, {"x": new.drop("grade").to_numpy().astype(np.float32)})[0]
    assert (labels == new["grade"].to_numpy()).mean() > 0.88
    assert graded.ranking.combinations[-1].parts[0].model_type == "linear"


def test_a_model_with_text_takes_one_tensor_for_each_column(worn):
    row = {
        "load": np.float32([[50], [50]]),
        "speed": np.float32([[np.nan], [0]]),
        "alloy": np.array([["soft"], ["zäh"]]),
    }
    assert best_session(worn).run(None, row)[0] == pytest.approx([9, 5], abs=0.3)
    assert worn.ranking.quality == "rmse"


def test_the_ranking_is_plain_json_with_a_file_and_a_reference_for_each_entry(graded):
    assert Ranking.model_validate_json(graded.ranking.model_dump_json()) == graded.ranking
    assert {each.id for each in graded.ranking.combinations} == graded.models.keys() == graded.references.keys()
    assert all(each.figures["size_mb"] == len(graded.models[each.id]) / 1e6 for each in graded.ranking.combinations)


def test_the_reference_summarises_held_out_predictions(graded):
    best = graded.ranking.combinations[0]
    inferences, labels = graded.references[best.id].inferences, graded.references[best.id].labels
    assert inferences.count == labels.count == 240
    assert inferences.numbers.names == ("width", "height", "heat", "hum")
    assert inferences.numbers.mean == pytest.approx(parts().drop("grade").mean().row(0), abs=1e-4)
    assert inferences.classes.predicted == labels.classes.predicted
    assert sum(labels.classes.hits) / 240 == pytest.approx(best.figures["accuracy"])
    assert best.figures["accuracy"] < 1


def test_the_simulation_finds_the_sensor_that_a_model_cannot_do_without(worn, graded):
    cases = {case.name: case for case in worn.ranking.combinations[0].evidence.cases}
    assert cases["missing sensor"].description.startswith("'alloy' is empty")
    assert cases["missing sensor"].value > 2 * cases["unchanged"].value
    assert cases["edge of range"].value is None
    cases = {case.name: case for case in graded.ranking.combinations[0].evidence.cases}
    assert cases["edge of range"].description.startswith("'heat' is held at")
    assert cases["gain"].value < 0.5 < 0.8 < cases["noise"].value


def test_an_input_that_will_differ_is_a_weakness(graded):
    best = graded.ranking.combinations[0]
    assert best.similarity.least["heat"] < 0.1
    assert any("data to come" in text and "'heat'" in text for text in best.weaknesses)


def test_with_a_time_the_winner_survives_further_drift(tmp_path):
    result, later = run(fading(range(5)), tmp_path, "gas", 4, time="batch"), fading([8, 9], seed=1)
    labels = best_session(result).run(None, {"x": later.drop("batch", "gas").to_numpy().astype(np.float32)})[0]
    assert (labels == later["gas"].to_numpy()).mean() > 0.95


def test_the_search_keeps_to_the_types_and_the_size_that_are_allowed(tmp_path):
    result = run(
        parts(), tmp_path, "grade", 3, {"constraints": {"model_types": ["Tree", "forest"], "max_size_mb": 0.02}}
    )
    assert [each.parts[0].model_type for each in result.ranking.combinations] == ["tree"]
    assert [each.parts[0].model_type for each in result.ranking.excluded] == ["forest"]


def test_a_pruned_combination_is_never_offered_even_if_it_was_finished(tmp_path):
    def watch(interim):
        return Wishes(pruned={each.id for each in interim.combinations if each.onnx and each.id == "c1"} | {"c99"})

    result = run(mixed(), tmp_path, "wear", 2, watch=watch)
    assert list(result.models) == ["c2"]
    assert [(trial.id, trial.state) for trial in result.ranking.trials] == [("c1", "pruned"), ("c2", "finalist")]


def test_a_stop_keeps_the_best_so_far_and_leaves_no_process(tmp_path):
    def watch(interim):
        return Wishes(stop=any(trial.id == "c3" for trial in interim.trials))

    result = run(parts(), tmp_path, "grade", 400, watch=watch)
    assert result.ranking.combinations[0].parts[-1].model == "decision tree"
    assert result.ranking.trials[-1].reason == "the search was stopped"
    assert not multiprocessing.active_children()


def test_a_budget_that_is_already_spent_gives_the_simplest_model_and_says_so(tmp_path):
    request = Request(target="grade", budget=1)
    result = generate(saved(parts(), tmp_path), request, Project(), began=time.monotonic() - 10)
    assert list(result.models) == [trial.id for trial in result.ranking.trials] == ["c1"]
    assert "more than the whole budget" in result.ranking.data.warnings[0]


@pytest.mark.parametrize(("passed", "budget"), [(0.5, 400), (2, 400), (8, 394), (1000, 300)])
def test_on_a_busy_machine_the_search_leaves_time_for_what_follows_it(tmp_path, monkeypatch, passed, budget):
    clocks = SimpleNamespace(monotonic=iter([0, passed]).__next__, process_time=iter([0, 1]).__next__)
    monkeypatch.setattr("fleetwhy_generator.search.run.time", clocks)

    def search(*arguments):
        raise TimeoutError(arguments[-1])

    monkeypatch.setattr("fleetwhy_generator.search.run.Search", search)
    with pytest.raises(TimeoutError) as given:
        generate(saved(parts(), tmp_path), Request(target="grade", budget=400), Project())
    assert given.value.args == (budget,)


def test_even_the_first_model_is_not_waited_for_without_end(tmp_path):
    request, began = Request(target="grade", budget=1), time.monotonic() - PATIENCE - 1
    with pytest.raises(InputError, match="no model was ready"):
        generate(saved(parts(), tmp_path), request, Project(), began=began)


def test_a_fit_that_outlasts_the_budget_is_ended(tmp_path):
    problem, _ = prepared(parts(), tmp_path, "grade")
    space, trees = Space(problem, ("tree",)), ALGORITHMS["extra trees"].start | {"trees": 70_000}
    openings = [*space.openings(), Recipe("extra trees", tuple(trees.items()), "all", "none", 4, 240)]
    space.openings = lambda: iter(openings)
    pool = Pool(problem, 1, 2000)
    search = Search(problem, Race(problem, space, lambda _: (), 2), pool, time.monotonic(), 3600)
    while not any(job.id == "c2" for job, _ in pool.running()):
        assert search.step(0.1)
    search._began -= 3600
    while search.step(0.1):
        pass
    pool.close()
    assert (list(search.finals.examined), search.race.candidates["c2"].reason) == (["c1"], "the budget was spent")


def test_a_worker_that_dies_fails_its_job_and_is_replaced(tmp_path):
    problem, _ = prepared(parts(), tmp_path, "grade")
    pool, job = Pool(problem, 1, 2000), jobs.Validate("c1", next(Space(problem, ("tree",)).openings()), 1)
    outcomes = []
    for kill in (False, True, False):
        for child in multiprocessing.active_children() if kill else ():
            child.kill()
            child.join()
        pool.submit(job)
        outcomes += [type(outcome) for _, outcome, _ in pool.outcomes(300)]
    pool.close()
    assert outcomes == [jobs.Validated, jobs.Failed, jobs.Validated]


_KILLED_DURING_A_FIT = """
import sys
from pathlib import Path
from fleetwhy_generator import jobs
from fleetwhy_generator.recipes import Recipe
from fleetwhy_generator.search.pool import Pool
from tests.generator.tables import parts, prepared

problem, _ = prepared(parts(2000), Path(sys.argv[1]), "grade")
endless = {"rounds": 10**7, "rate": 1e-9, "leaves": 2, "split_share": 1}
pool = Pool(problem, 1, 2000)
pool.submit(jobs.Build("c1", Recipe("gradient boosting", tuple(endless.items()), "all", "none", 4, 2000)))
print(pool._workers[0].process.pid, flush=True)
sys.stdin.read()
"""


def test_a_search_that_is_killed_takes_its_workers_with_it(tmp_path):
    command, pipe = [sys.executable, "-c", _KILLED_DURING_A_FIT, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=Path(__file__).parents[2]) as search:
        worker = psutil.Process(int(search.stdout.readline()))
        search.kill()
    left = psutil.wait_procs([worker], 60)[1]
    for each in left:
        each.kill()
    assert not left


def test_a_candidate_far_behind_its_own_kind_is_dropped_after_one_fold(tmp_path):
    problem, _ = prepared(parts(), tmp_path, "grade")
    race = Race(problem, Space(problem, ("tree",)), lambda _: (), 2)
    while job := race.next_job([], 100):
        truth = problem.truth[problem.parts[job.fold]]
        race.take(job, jobs.Validated(np.eye(3)[truth if job.id == "c1" else truth[::-1]], {}), 0.1)
    assert [(each.state, len(each.merits)) for each in race.candidates.values()] == [("validated", 5), ("dropped", 1)]


@pytest.mark.parametrize(("seconds", "rows"), [(100, 30_000), (5, 10_000)])
def test_on_a_large_table_a_leader_gets_more_rows_if_there_is_time(tmp_path, seconds, rows):
    problem, _ = prepared(parts(30_000), tmp_path, "grade")
    race = Race(problem, Space(problem, ("tree",)), lambda _: (), 2)
    while job := race.next_job([], seconds):
        race.take(job, jobs.Validated(np.eye(3)[problem.truth[problem.parts[job.fold]]], {}), 1)
    assert [each.recipe.rows for each in race.candidates.values()] == [10_000, rows]
