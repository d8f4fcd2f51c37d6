"""The report in a real browser."""

import pytest
from playwright.sync_api import expect

from fleetwhy_explainer.pages import render_report
from fleetwhy_schemas.incident import RecentChange
from fleetwhy_schemas.plan import Action
from tests.browser import MARKUP, fits_a_phone
from tests.explainer.events import HOUR, PAGE, PATTERN, PROJECT, SILENCE, START, plan, report, symptom, windows


@pytest.fixture
def visit(new_page, tmp_path):
    file = tmp_path / "report.html"
    page = new_page(file.as_uri(), offline=True, timezone_id="Asia/Tokyo")

    def open_report(*plans, project=PROJECT, data=None, notices=()):
        html = render_report(report(*plans, project=project, notices=notices), project, data or windows())
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    return open_report


def lines(page, incident):
    article = page.locator(f"#incident-{incident}")
    article.locator(".plot").scroll_into_view_if_needed()
    return article.locator("path.js-line")


def test_every_kind_of_incident_is_drawn(visit):
    page = visit(plan(cost=100), plan(id="b", **PATTERN), plan(None, id="c", actions=(), ended_at=PAGE, **SILENCE))
    expect(page.locator("h1")).to_have_text("1 incident still open")
    for incident, traces in {"a1": 4, "b": 6, "c": 2}.items():
        expect(lines(page, incident)).to_have_count(traces)


def test_a_plot_is_drawn_only_when_the_reader_gets_there_which_the_keyboard_can(visit):
    page = visit(*(plan(id=str(n), cost=100 - n) for n in range(30)))
    last = page.locator("#incident-29")
    expect(lines(page, 0)).to_have_count(4)
    expect(last.locator("svg")).to_have_count(0)
    page.get_by_text("20 more incidents").press("Enter")
    page.locator(".list a").last.press("Enter")
    expect(last.locator("path.js-line")).to_have_count(4)
    expect(last.get_by_text("It fixed 4 of 5 cases.")).to_be_hidden()
    last.get_by_role("link", name="Has it worked before?").press("Enter")
    expect(last.get_by_text("It fixed 4 of 5 cases.")).to_be_visible()


def test_markup_stays_text_and_the_page_fits_a_phone(visit):
    change = RecentChange(time=START - HOUR, component=MARKUP, old="", new="", devices=(MARKUP,), healthy_devices=0)
    odd = {"devices": (MARKUP,), "shared": {MARKUP: MARKUP}, "changes": (change,), "reason": "x" * 300}
    action = Action(action=MARKUP, confidence=0.9, evidence=(MARKUP,), cases=(MARKUP,))
    page = visit(
        plan(MARKUP, (action,), closed_as=MARKUP, symptoms=(symptom(MARKUP, remarks=(MARKUP,)),), **odd),
        project=PROJECT.model_copy(update={"name": MARKUP, "currency": MARKUP}),
        data=windows((MARKUP, "b", "c"), (MARKUP, "lux")),
        notices=[MARKUP],
    )
    expect(lines(page, "a1")).to_have_count(2)
    expect(page.locator(".annotation-text").first).to_have_text(MARKUP)
    page.locator(".annotation", has_text="◆").locator(".annotation-text-g > g").hover()
    expect(page.locator(".hovertext")).to_have_text(MARKUP)
    expect(page.locator("article h2")).to_contain_text(f"{MARKUP} fell on {MARKUP}")
    expect(page.locator(".plot a")).to_have_count(0)
    fits_a_phone(page)


def test_plots_follow_the_colour_scheme(visit):
    page = visit(plan())
    affected = lines(page, "a1").nth(1)
    expect(affected).to_have_css("stroke", "rgb(200, 64, 26)")
    page.emulate_media(color_scheme="dark")
    expect(affected).to_have_css("stroke", "rgb(255, 138, 95)")


def test_a_report_without_incidents_says_what_was_watched_and_what_to_do(visit):
    text = visit().locator("main").inner_text()
    for part in ("No incident found", "4 devices in windows of 1 h", "recall", "If you expected an incident"):
        assert part in text
