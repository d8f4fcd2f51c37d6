import pytest

from fleetwhy_rootcause import Rootcause
from fleetwhy_rootcause.catalogue import Catalogue
from fleetwhy_rootcause.catalogue.roles import Roles
from fleetwhy_runtime.derived import DERIVED
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from tests.rootcause.events import DARK, case, change, incident, past

PLAIN = Project(window="30m")
ONE = {"devices": ("a",)}


def factors(*events, project=PLAIN):
    return Rootcause(project).feed(events)[-1].causal_factors


def project_file(tmp_path, text):
    (tmp_path / "project.yaml").write_text("window: 30m\n" + text)
    return load_project(tmp_path / "project.yaml").project


@pytest.mark.parametrize(
    ("kind", "shifts", "fields"),
    [
        ("dim lighting", {"recall": -5, "brightness": -8, "sharpness": -7}, {}),
        ("dirty lens", {"recall": -5, "brightness": -2, "sharpness": -9}, ONE),
        ("sensor fault", {"recall": -5, "null_rate": 9}, ONE),
        ("new material", {"recall": -5, "input_drift": 6}, {}),
        ("data drift", {"recall": -5, "input_drift": 6}, {"shape": "ramp"}),
        ("overheating", {"lag": 5, "temperature_c": 6, "cpu_percent": 3}, {}),
        ("memory leak", {"lag": 5, "process_memory_mb": 6}, {"shape": "ramp"}),
        ("network trouble", {"lag": 5, "pingMs": 6}, {}),
        ("network trouble", {}, {}),
        ("power fault", {}, ONE),
        ("scheduled activity", {"recall": -4}, {"shape": "pattern"}),
    ],
)
def test_without_tickets_the_catalogue_names_a_common_fault_modestly(kind, shifts, fields):
    best = next(factor for factor in factors(incident(0, shifts, **fields))[:2] if factor.source == "catalogue")
    assert best.cause == kind
    assert 0.2 < best.confidence < 0.7
    assert best.description
    assert best.components


def test_a_rollout_is_one_suspect_with_its_kind_however_it_is_recorded():
    changes = [change(0, component="model_hash"), change(0)]
    best, unknown = factors(incident(0, {"recall": -5}, changes=changes))
    assert (best.cause, best.kind, unknown.cause) == ("model 1 → 2", "bad model rollout", "unknown")


def test_an_input_counts_where_no_metric_has_its_role():
    seen = incident(0, {"recall": -5, "input_drift": 8}).model_dump()
    seen["symptoms"][1]["inputs"] = [{"name": "image.brightness", "way": "down", "remark": "It is darker."}]
    seen["signature"].pop("light")
    assert factors(type(incident(0, {}))(**seen))[0].cause == "dim lighting"


def test_what_a_guess_leaves_unexplained_counts_against_it():
    clear, muddled = factors(incident(0, DARK)), factors(incident(0, DARK | {"speed": 9}))
    assert (clear[0].cause, muddled[0].cause) == ("dim lighting", "unknown")
    assert "Against it: speed rose to 118 (normal 100), which it does not explain." in muddled[1].evidence


def test_the_plants_wording_takes_over():
    ranked = factors(*past(*[("Lampe defekt", DARK)] * 2), incident(9, DARK))
    assert [factor.cause for factor in ranked] == ["Lampe defekt", "unknown"]
    assert ranked[0].kind == "dim lighting"


def test_one_ticket_does_not_claim_another_fault_that_hurts_the_same_objectives():
    common = dict.fromkeys(("recall", "f1", "accuracy", "confidence_mean", "input_drift", "sharpness"), -10)
    lens = incident(9, common | {"brightness": -2}, **ONE)
    ranked = factors(incident(0, common | {"brightness": -10}), case(0, "lamp"), lens)
    assert ranked[0].cause == "dirty lens"
    assert next(factor for factor in ranked if factor.cause == "lamp").confidence < 0.3


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("cpu_temp", "temperature"),
        ("GpuMemMB", "memory"),
        ("ping latency", "network"),
        ("attempts", None),
        ("free_memory", None),
        ("stopping_distance", None),
    ],
)
def test_only_whole_words_suggest_a_role(name, role):
    assert Roles(PLAIN).of(name) == role


def test_derived_metrics_have_roles():
    counts = {metric.samples for metric in DERIVED.values()}
    assert [name for name in DERIVED if name not in counts and not Roles(PLAIN).of(name)] == []


def test_the_built_in_catalogue_passes_as_a_users_own():
    entries = Catalogue(PLAIN).entries
    assert Catalogue(Project(causes=entries)).entries == entries


def test_users_map_metrics_and_add_change_or_remove_causes(tmp_path):
    project = project_file(
        tmp_path,
        """
metrics: {Helligkeit: {role: light}, speed: {}}
causes:
  slipping belt: {signs: {speed: down}, effects: [quality], check: Tension the belt.}
  dim lighting: {check: Ask the electrician.}
  overheating: {weight: 0}
""",
    )
    dark, slow, hot = (
        Rootcause(project).feed([incident(0, {"recall": -4} | shifts)])[0]
        for shifts in ({"Helligkeit": -6}, {"speed": -6}, {"heat": 6})
    )
    assert [each.causal_factors[0].cause for each in (dark, slow, hot)] == ["dim lighting", "slipping belt", "unknown"]
    assert dark.check.endswith("Ask the electrician.")


@pytest.mark.parametrize("text", ["metrics: {x: {role: ligth}}", "causes: {x: {signs: {ligth: down}}}"])
def test_a_misspelt_role_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="did you mean 'light'"):
        project_file(tmp_path, text)
