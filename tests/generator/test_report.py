"""The report in a real browser."""

import pytest
from playwright.sync_api import expect

from fleetwhy_explainer.pages import render_ranking
from fleetwhy_runtime.ranks import rerank
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Ranking
from tests.browser import MARKUP, unfold


@pytest.fixture
def visit(new_page, tmp_path):
    """Opens a report with all of its first entry unfolded."""
    file = tmp_path / "report.html"
    page = new_page(file.as_uri(), offline=True, viewport={"width": 1280, "height": 4000})

    def open_report(ranking):
        file.write_text(render_ranking(ranking), "utf-8")
        page.goto(file.as_uri())
        unfold(page.locator("article").first)
        return page

    return open_report


def test_the_ranked_list_comes_first_the_evidence_lies_beneath_and_names_stay_text(graded, visit):
    text, markup = graded.ranking.model_dump_json(), MARKUP.replace('"', r"\"")
    for name in ("scrap", "heat", "grade"):
        text = text.replace(name, markup + name)
    page = visit(Ranking.model_validate_json(text))
    expect(page.locator("h2").first).to_have_text("Ranked list")
    expect(page.locator("article")).to_have_count(len(graded.ranking.combinations))
    first = page.locator("article").first
    for title in ("Cleaning", "Balance", "Learning curve", "ROC curve", "PR curve", "Confusion matrix", "Example rows"):
        expect(first.get_by_role("heading", name=title)).to_be_visible()
    expect(first.locator("figure", has_text="ROC curve").locator("path.js-line")).to_have_count(4)
    expect(first).to_contain_text("on this machine")
    expect(first.locator("figcaption").nth(1)).to_contain_text(MARKUP + "scrap")
    expect(page.locator(".made")).to_have_count(0)


def test_on_a_phone_the_first_figure_of_each_rank_is_in_view(graded, visit):
    page = visit(graded.ranking)
    page.set_viewport_size({"width": 390, "height": 4000})
    expect(page.locator(".ranks td.figure").first).to_be_in_viewport(ratio=0.99)


def test_a_regression_that_meets_no_constraint_still_has_its_report(worn, visit):
    page = visit(rerank(worn.ranking, Project.model_validate({"constraints": {"max_size_mb": 1e-6}})))
    expect(page.locator(".alarm")).to_contain_text("What binds: max_size_mb")
    expect(
        page.locator("article").first.locator("figure", has_text="Predicted against").locator(".point")
    ).to_have_count(200)


def test_interim_ranks_render_without_evidence(graded):
    bare = [each.model_copy(update={"evidence": None, "onnx": None}) for each in graded.ranking.combinations]
    html = render_ranking(graded.ranking.model_copy(update={"state": "searching", "combinations": tuple(bare)}))
    assert "Interim ranks" in html
    assert "<article" not in html


def test_the_page_of_a_long_search_stays_small(graded):
    trials = tuple(graded.ranking.trials[0].model_copy(update={"id": f"t{n}"}) for n in range(5000))
    html = render_ranking(graded.ranking.model_copy(update={"trials": trials}))
    assert ("5,000 combinations" in html, "<td>t4999</td>" in html, "<td>t4799</td>" in html) == (True, True, False)
