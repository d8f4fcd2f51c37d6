"""Constraints filter and objectives rank, without training again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy_runtime.ranks import rerank
from fleetwhy_runtime.ranks.constraints import allowed_types
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project

FIGURES = {
    "exact": {"f1": 0.95, "latency_p95_ms": 4.0, "size_mb": 30.0, "robustness": 0.8},
    "sturdy": {"f1": 0.949, "latency_p95_ms": 2.0, "size_mb": 1.0, "robustness": 0.9},
    "quick": {"f1": 0.91, "latency_p95_ms": 0.1, "size_mb": 5.0, "robustness": 0.7},
    "poor": {"f1": 0.6, "latency_p95_ms": 0.01, "size_mb": 8.0, "robustness": 0.99},
}


@pytest.fixture(scope="module")
def ranked(graded):
    def by(order=FIGURES, **project):
        model = graded.ranking.combinations[0]
        made = [model.model_copy(update={"id": name, "figures": FIGURES[name]}) for name in order]
        return rerank(graded.ranking.model_copy(update={"combinations": made}), Project.model_validate(project))

    return by


def ids(combinations):
    return [each.id for each in combinations]


def test_by_default_quality_ranks_and_robustness_settles_a_tie(ranked):
    assert ids(ranked().combinations) == ["sturdy", "exact", "quick", "poor"]
    assert "by robustness (priority 2)" in ranked().combinations[0].why


@pytest.mark.parametrize(
    ("f1", "latency", "first"),
    [
        ({"priority": 1}, {"priority": 2}, "sturdy"),
        ({"priority": 2}, {"priority": 1}, "poor"),
        ({"priority": 1, "objective": 0.9}, {"priority": 2}, "quick"),
        ({"priority": 1, "objective": 0.9, "benchmark": 0.92}, {"priority": 2}, "sturdy"),
        ({"priority": 2}, {"priority": 1, "objective": 1}, "quick"),
        ({"priority": 1, "objective": 0.99}, {"priority": 2, "objective": 1}, "sturdy"),
        ({"priority": 1, "objective": 0.5}, {"priority": 2, "objective": 9}, "sturdy"),
        ({"priority": 2, "objective": 0.5}, {"priority": 1, "objective": 9}, "poor"),
    ],
)
def test_priorities_decide(ranked, f1, latency, first):
    metrics = {"F1": f1 | {"better": "higher"}, "latency_ms": latency | {"better": "lower"}}
    assert ranked(metrics=metrics).combinations[0].id == first


@given(st.permutations(list(FIGURES)), st.floats(0.5, 40))
def test_a_ranking_does_not_depend_on_the_one_before(ranked, order, limit):
    before = ranked(order, constraints={"max_size_mb": limit})
    assert rerank(before, Project()) == ranked()
    assert all(each.figures["size_mb"] <= limit for each in before.combinations)
    assert all(each.figures["size_mb"] > limit for each in before.excluded)


def test_each_entry_gives_its_value_against_objective_and_benchmark(ranked):
    best = ranked(metrics={"f1": {"better": "higher", "objective": 0.9, "benchmark": 0.97}}).combinations[0]
    assert "Meets the objective for f1: 0.949 against 0.9" in best.strengths
    assert "Does not beat the benchmark for f1: 0.949 against 0.97" in best.weaknesses


def test_if_nothing_meets_the_constraints_the_one_that_binds_is_named(ranked):
    ranking = ranked(constraints={"max_size_mb": 0.5, "max_latency_ms": 3})
    assert not ranking.combinations
    assert ranking.binding.endswith("What binds: max_size_mb is 0.5, but it has 1 even for the nearest, sturdy.")
    assert "together" in ranked(constraints={"max_size_mb": 2, "max_latency_ms": 1}).binding


def test_a_constraint_that_is_not_yet_measured_for_all_does_not_bind(graded):
    model = graded.ranking.combinations[0]
    figures = {"finished": FIGURES["exact"] | {"memory_mb": 9.0}, "validated": FIGURES["quick"]}
    made = [model.model_copy(update={"id": name, "figures": each}) for name, each in figures.items()]
    project = Project.model_validate({"constraints": {"max_size_mb": 1, "max_memory_mb": 1}})
    binding = rerank(graded.ranking.model_copy(update={"combinations": made}), project).binding
    assert binding.endswith("What binds: max_size_mb is 1, but it has 5 even for the nearest, validated.")


def test_what_cannot_be_measured_is_listed_and_not_passed_over(ranked):
    ranking = ranked(metrics={"cpu_percent": {"better": "lower"}, "lux": {}}, constraints={"hardware": "no GPU"})
    assert ranking.unmeasured == ("cpu_percent", "hardware: no GPU")


def test_a_lead_in_validation_that_simulation_reverses_is_pointed_out(graded):
    best = graded.ranking.combinations[0]
    cases = [case.model_copy(update={"value": 1.0}) if case.name == "gain" else case for case in best.evidence.cases]
    evidence = best.evidence.model_copy(update={"cases": cases})
    others = [best.model_copy(update={"id": name, "figures": FIGURES["poor"], "evidence": evidence}) for name in "ab"]
    first = rerank(graded.ranking.model_copy(update={"combinations": (best, *others)}), Project()).combinations[0]
    assert "Ahead of a and b in validation, but clearly behind in these cases: gain" in first.disagreements


def test_an_unknown_type_of_model_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match="'svm' is unknown; choose from 'linear'"):
        allowed_types(Project.model_validate({"constraints": {"model_types": ["svm"]}}))
