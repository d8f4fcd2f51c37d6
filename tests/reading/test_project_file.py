import json
from datetime import UTC, datetime, timedelta

import pytest

from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from tests.reading.support import ONE_METRIC


@pytest.fixture
def load(folder):
    return lambda text: load_project(folder(text) / "project.yaml").project


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: x\ntimezon: UTC", ["line 2", "'timezon'", "did you mean 'timezone'"]),
        ("metrics:\n  f1:\n    beter: higher", ["line 3", "'metrics.f1.beter'", "did you mean 'better'"]),
        ("metrics:\n  f1: {better: hihger}", ["line 2", "did you mean 'higher'"]),
        ("metrics:\n  f1: {objective: 0.9}", ["'metrics.f1.objective'", "better"]),
        ("metrics:\n  f1: {better: higher, objective: '0,9'}", ["decimal point", "'0,9'"]),
        ("metrics:\n  f1: {better: higher, objective: .nan}", ["'metrics.f1.objective'"]),
        ("metrics: [f1]", ["'metrics'", "keys and values"]),
        ("reference: {untill: 2026-01-01}", ["did you mean 'until'"]),
        ("reference: {until: 20260101}", ["'reference.until'", "not a time"]),
        ("columns: {metrics: {tiem: t}}", ["'columns.metrics.tiem'", "did you mean 'time'"]),
        ("constraints: {development: {max_sise_mb: 1}}", ["did you mean 'max_size_mb'"]),
        ("timezone: Europe/Berln", ["did you mean 'Europe/Berlin'"]),
        ("timezone: new york", ["did you mean 'America/New_York'"]),
        ("window: 15", ["'window'", "unit"]),
        ("window: 0m", ["from 1s"]),
        ("window: 999999999d 999999999d", ["'window'"]),
        ("window: 5ms", ["unit"]),
        ("ranges: {lux: [9, 1]}", ["'ranges.lux'", "lowest"]),
        ("ranges: {lux: [9]}", ["'ranges.lux'", "two numbers"]),
        ("name: a\nwindow: 1h\nname: b", ["line 3", "twice", "line 1"]),
        ("name: a\n  window: 1h", ["line 2", "not valid YAML"]),
        ('window: 1h\nname: "a \\ud83c"', ["line 2", "'name'", "\\ud83c", "half of an escaped pair"]),
        ('metrics: {"\\udfed": {}}', ["'metrics'", "\\udfed", "half of an escaped pair"]),
        ('name: "\\U00110000"', ["not valid YAML"]),
        ('name: "\\UFFFFFFFF"', ["not valid YAML"]),
        ("just words", ["keys and values"]),
        ("name: " + "[" * 5000, ["nested"]),
        ("name: &a [*a]", ["expands"]),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(10)), ["expands"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_its_place_and_the_way_out(load, text, words):
    with pytest.raises(InputError, match=r"project\.yaml") as caught:
        load(text)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize("label", ["NO", "007", "1.0", "12.40", "off", "1e3", "2026-01-01"])
def test_text_stays_as_it_was_typed(load, label):
    project = load(f"positive_label: {label}\nmetrics:\n  {label}:")
    assert (project.positive_label, list(project.metrics)) == (label, [label])


@pytest.mark.parametrize(("text", "seconds"), [("15m", 900), ("15 min", 900), ("1h30m", 5400), ("1.5 hours", 5400)])
def test_a_window_takes_the_usual_units(load, text, seconds):
    assert load(f"window: {text}").window == timedelta(seconds=seconds)


def test_a_reference_without_an_offset_is_in_plant_time(load):
    project = load("reference: {until: 2026-07-01 06:00}\ntimezone: europe/berlin")
    assert project.reference.until == datetime(2026, 7, 1, 4, tzinfo=UTC)


def test_an_empty_file_and_empty_keys_mean_the_defaults(load):
    assert load("# nothing yet") == load("task:\nmetrics:\nwindow:") == Project()


def test_metrics_can_share_settings_through_an_anchor(load):
    metrics = load("metrics:\n  a: &up {better: higher, priority: 1}\n  b: {<<: *up, priority: 2}").metrics
    assert (metrics["b"].better, metrics["b"].priority) == ("higher", 2)


def test_an_emoji_that_json_has_escaped_is_one_character(load):
    project = load(json.dumps({"name": "Line 🏭", "metrics": {"🌡": {}}}))
    assert (project.name, list(project.metrics)) == ("Line 🏭", ["🌡"])


def test_a_project_survives_json(load):
    project = load("window: 20m\nreference: {until: 2026-01-01}\nranges: {a: [1, 2]}\nmetrics: {a: {better: lower}}")
    assert Project.model_validate_json(project.model_dump_json()) == project


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("metrics:\n  f_1: {better: higher}", "metrics.f_1"),
        ("metrics:\n  f1: {samples: f11}", "metrics.f1.samples"),
        ("ranges:\n  f11: [0, 1]", "ranges.f11"),
        ("columns:\n  metrics: {value: f11}", "columns.metrics.value"),
    ],
)
def test_a_name_that_the_data_lacks_is_a_mistake(refusal, text, key):
    message = refusal(text, metrics=ONE_METRIC)
    assert f"project.yaml, line 2, key '{key}'" in message
    assert "did you mean 'f1'" in message
