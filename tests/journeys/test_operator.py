"""From the heat map to a device, a comparison, the week and the costs."""

import csv
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser import MARKUP, fits_a_phone, follow
from tests.journeys.plant import CAUSE, ODD
from tests.journeys.steps import go, sign_in


def show(page, **choices):
    for name, label in choices.items():
        page.locator(f"select[name={name}]").select_option(label=label)
    follow(page.get_by_role("button", name="Show"))


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    return list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_the_heat_map_leads_from_the_worst_line_to_its_worst_device(page):
    page.goto("/")
    go(page, "Fleet")
    show(page, by="by line", span="4 weeks")
    names = page.locator(".heat tbody a:first-child:not([title])")
    expect(names).to_have_text([MARKUP, "L2", "L3"])
    follow(names.first)
    expect(names).to_have_text([ODD, "b"])
    rows = page.locator(".heat tbody tr")
    assert rows.first.locator(".miss.mark").count() >= 4
    expect(rows.last.locator(".miss, .mark")).to_have_count(0)
    header, worst, other = downloaded(page)
    assert (header[:2], worst[0], other[0]) == (["device", "mean speed"], f"'{ODD}", "b")
    assert float(other[1]) == pytest.approx(100, abs=0.2)

    follow(names.first)
    expect(page.locator("h1")).to_have_text(ODD)
    expect(page.locator("#status")).to_contain_text(f"line {MARKUP}")
    page.locator("#metrics").scroll_into_view_if_needed()
    expect(page.locator("path.js-line")).to_have_count(3)
    page.locator(".annotation-text-g > g").first.hover()
    expect(page.locator("g.hovertext")).to_have_text(f"{MARKUP} → {MARKUP}")
    assert downloaded(page)[0] == ["time", "device", "speed", f"'{MARKUP}", "heat"]


def test_two_models_are_compared_as_they_ran_at_the_time(page):
    page.goto("/")
    go(page, "Compare")
    follow(page.get_by_role("link", name="model v7 against v8"))
    expect(page.locator("#difference")).to_contain_text("speed")
    show(page, a="model v8", b="model v7", metric="heat")
    expect(page.locator(".finding")).to_have_text("heat is 2.9 higher on model v8 than on model v7")
    expect(page.locator(".facts dd")).to_contain_text(["2 devices", "6 devices", "95% range", "large"])
    expect(page.locator("#alike tr", has_text="The same line")).to_contain_text("L3: 100% of model v8")
    expect(page.locator("#others tbody th")).to_contain_text([MARKUP])
    assert downloaded(page)[1][0] == "heat"

    show(page, a=f"line {MARKUP}", b="all the others")
    expect(page.locator("path.js-line")).to_have_count(2)
    page.locator(".plot").hover()
    expect(page.locator(".hoverlayer .legendtext").first).to_contain_text(f"line {MARKUP[:15]}")
    expect(page.locator(".plot a")).to_have_count(0)

    show(page, a="model v8", b="model v8")
    expect(page.get_by_role("alert")).to_contain_text("There is no heat for model v8")


def test_a_weekly_pattern_shows_at_its_hours_in_plant_time(page):
    page.goto("/")
    go(page, "Patterns")
    follow(page.get_by_role("link", name="Show its week"))
    expect(page.locator(".filters")).to_contain_text("only d")
    expect(page.locator(".finding")).to_contain_text("speed stands out most on Thu")
    for marked in (".miss", ".mark"):
        titles = page.locator(f".week {marked}").evaluate_all("cells => cells.map(cell => cell.title.slice(0, 9))")
        assert titles == ["Thu 09:00", "Thu 10:00", "Thu 11:00"]
    assert float(downloaded(page)[4][10]) == pytest.approx(88, abs=1.5)


def test_costs_are_told_by_cause(page):
    page.goto("/")
    go(page, "Costs")
    expect(page.locator(".finding")).to_contain_text(f"falls on “{CAUSE}”")
    show(page, where=f"line {MARKUP}")
    expect(page.locator(".cost")).to_have_count(1)
    rows = downloaded(page)[1:]
    # Four times 6 hours and once 4, at 20 below the normal, which costs 10 an hour each.
    assert sum(float(row[-1]) for row in rows) == pytest.approx(28 * 20 * 10, rel=0.05)
    assert {row[0] for row in rows} == {f"'{CAUSE}"}


def test_every_page_fits_a_phone_and_keeps_markup_as_text(page, served):
    page.emulate_media(color_scheme="dark")
    page.set_extra_http_headers({"Authorization": f"Bearer {served.tokens['approver']}"})
    incident = next(each for each in served.shell.incidents if each.devices == (ODD,))
    queries = {"/fleet": {"where": f"line={MARKUP}"}, "/compare": {"a": f"device={ODD}"}, "/devices": {"name": ODD}}
    for path in ("/", f"/incidents/{incident.id}", "/patterns", "/costs", *queries):
        page.goto(f"{path}?{urlencode(queries.get(path, {}))}")
        fits_a_phone(page)
        expect(page.locator(".zone")).to_have_text("Times in Asia/Kolkata")


def test_signing_in_leads_back_to_the_same_view(page, served):
    page.goto(f"/devices?{urlencode({'name': ODD})}")
    sign_in(page, served.tokens["viewer"])
    expect(page.locator("h1")).to_have_text(ODD)
