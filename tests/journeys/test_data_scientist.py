"""On a new server: from the objectives to a chosen model."""

from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from fleetwhy.shells.server import Address, running
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_schemas.project import Project
from tests.agent.models import classifier
from tests.browser import MARKUP, fits_a_phone, follow
from tests.generator.holding import hold_jobs, is_held
from tests.journeys.steps import go, sign_in
from tests.waiting import until

CONDITIONS = f"</textarea>{MARKUP}\nand a second line"
PROJECT = Project(environment={"conditions": CONDITIONS}, metrics={MARKUP: {"domain": "ai"}}, ranges={"a": (-9, 9)})
TARGET = f"fault {MARKUP}"
SLOWLY = {"timeout": 300_000}


@pytest.fixture
def served(tmp_path):
    with open_folder(tmp_path) as database, database.writing() as connection:
        token = tokens.create(connection, tokens.Holder(MARKUP, "approver"), 0)
    with running(PROJECT, tmp_path, Address()) as url:
        yield SimpleNamespace(url=url, token=token)


def training_data():
    """Synthetic."""
    inputs = np.random.default_rng(0).normal(size=(200, 3)).round(2)
    header, odd = (text.replace('"', '""') for text in (TARGET, MARKUP))
    rows = (f'{a},{b},{c},"{odd if a + b > 0.5 else "ok"}"' for a, b, c in inputs)
    return "\n".join([f'a,b,spare,"{header}"', *rows]).encode()


def upload(page, label, name, content):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def save(page):
    follow(page.get_by_role("button", name="Save"))


def test_objectives_are_edited_and_a_mistake_loses_nothing(page, served, complaints):
    page.goto("/objectives")
    expect(page.get_by_label("Industry")).to_be_disabled()
    sign_in(page, served.token)
    save(page)
    expect(page.locator(".lead")).to_contain_text("As in the project file")

    page.get_by_label("Name of a new metric").fill("f1")
    page.get_by_label("New metric: objective").fill("0.9")
    page.get_by_label("Model types").fill("linear, tree")
    page.get_by_label("Metric or input").first.clear()
    page.get_by_role("button", name="Save").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("an objective needs")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    assert "422" in complaints.pop()
    page.get_by_label("New metric: better").select_option("higher")
    save(page)
    expect(page.get_by_text(f"Last edited by {MARKUP}")).to_be_in_viewport()
    expect(page.get_by_label("f1: objective")).to_have_value("0.9")
    fits_a_phone(page)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    assert Project.model_validate(yaml.safe_load(download.value.path().read_text())) == Project(
        environment={"conditions": CONDITIONS},
        constraints={"model_types": ["linear", "tree"]},
        metrics={MARKUP: {"domain": "ai"}, "f1": {"better": "higher", "objective": 0.9}},
    )


def test_a_job_is_watched_pruned_and_stopped_and_a_model_chosen(page, monkeypatch, tmp_path):
    release = hold_jobs(monkeypatch, tmp_path, combinations=4)
    page.goto("/")
    go(page, "Models")
    upload(page, "Training data", "plates.csv", training_data())
    page.get_by_label("Column to predict").fill(TARGET)
    page.get_by_label("Columns to leave out").fill("spare, ")
    page.get_by_label("Budget").fill("3000")
    follow(page.get_by_label("Budget"))
    expect(page.locator("h1")).to_have_text(f"Models for {TARGET}")

    ranks = page.get_by_role("region", name="Ranked list")
    route = f"/api/v1/jobs/{page.url.rpartition('/')[2]}"
    until(lambda: is_held(page.request.get(route).json(), combinations=4))
    expect(page.locator("article").first).to_be_visible(**SLOWLY)
    expect(page.locator("#data")).to_contain_text("plates.csv: 200 rows read and 200 kept, with 2 inputs")
    fits_a_phone(page)
    page.get_by_text("All that was tried").click()
    ranks.evaluate("table => table.scrollLeft = 50")
    last = page.request.get(route).json()["ranking"]["combinations"][-1]["id"]
    assert page.request.post(f"{route}/prune", data={"combinations": [last]}).ok  # as someone else might
    expect(ranks).to_contain_text("pruned")
    expect(page.get_by_role("region", name="All that was tried")).to_be_hidden()
    assert ranks.evaluate("table => table.scrollLeft") == 50

    with page.expect_request("**/prune") as asked:
        follow(ranks.get_by_role("button", name="Prune").first)
    [pruned] = asked.value.post_data_json["combinations"]
    expect(ranks.get_by_role("button", name=f"Prune {pruned}", exact=True)).to_have_count(0)
    follow(page.get_by_role("button", name="Stop"))
    release()
    page.get_by_role("link", name="compare them side by side").press("Enter", **SLOWLY)
    expect(page.locator("#compare")).to_contain_text("stuck sensor")
    finalists = page.locator("#compare thead a").all_text_contents()
    assert finalists
    assert not {pruned, last} & set(finalists)

    page.get_by_text("After training").first.click()
    curves = page.locator("figure", has_text="ROC curve").first
    curves.scroll_into_view_if_needed()
    expect(curves.locator("path.js-line")).to_have_count(3)
    expect(curves.locator("figcaption")).to_contain_text(MARKUP)
    dashes = curves.locator("path.js-line").evaluate_all("lines => lines.map(line => line.style.strokeDasharray)")
    assert len(set(dashes)) == 3

    choose = ranks.get_by_role("button", name="Choose").first
    ranks.evaluate("table => { table.scrollLeft = 0; table.scrollIntoView() }")
    expect(choose).to_be_in_viewport()
    follow(choose)
    expect(page.locator("#store tbody tr")).to_contain_text([f"{TARGET} {finalists[0]} of job"])
    fits_a_phone(page)


def test_a_file_that_does_not_fit_says_why_and_an_onnx_file_is_stored(page, complaints):
    page.goto("/models")
    page.get_by_label("Name").fill(MARKUP)
    upload(page, "Your own ONNX file", "v7.onnx", training_data())
    page.get_by_label("Name").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not an ONNX model")
    assert "422" in complaints.pop()
    upload(page, "Your own ONNX file", "v7.onnx", classifier())
    follow(page.get_by_label("Name"))
    expect(page.locator("#store tbody th")).to_have_text([MARKUP])

    upload(page, "Training data", "plates.csv", training_data())
    page.get_by_label("Column to predict").fill("spar")
    page.get_by_label("Column to predict").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("did you mean 'spare'", **SLOWLY)
