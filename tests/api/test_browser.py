"""A real browser, which decides for itself what cookies and headers it sends."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.support import NOW
from tests.api.test_stops import stop
from tests.explainer.events import plan
from tests.notify.support import inbox
from tests.operator.support import roll
from tests.server.support import DAY, HOUR


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def test_a_link_leads_through_signing_in_and_another_sites_form_decides_nothing(guarded, page):
    guarded.tell(plan())
    link, route = f"{guarded.url}/incidents/a1", f"{guarded.url}/api/v1/incidents/a1/acknowledge"
    page.goto(link)
    for token in ("fwt_wrong", guarded.token("approver", "ada")):
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    expect(page).to_have_url(link, timeout=60_000)
    assert page.evaluate("document.cookie") == ""

    with inbox() as other:  # another port of the same host, to which SameSite is blind
        page.goto(f"http://{other.address}")
        page.set_content(f'<form method="post" action="{route}"><button>Go</button></form>')
        with page.expect_response(route) as refused:
            page.get_by_role("button").click()
    assert refused.value.status == 403
    assert "fleetwhy_session" in refused.value.request.all_headers()["cookie"]

    page.goto(link)
    assert page.evaluate("url => fetch(url, {method: 'POST'}).then(answer => answer.json())", route)["by"] == "ada"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible(timeout=60_000)
    page.goto(link)
    assert "/sign-in" in page.url


def test_on_a_devices_page_one_stop_is_ended_and_another_withdrawn(plant, page):
    roll(plant)
    for start in (NOW - HOUR, NOW + DAY):
        plant.post("stops", **stop(["cam-1"], start, start + 2 * HOUR)).raise_for_status()
    page.goto(f"{plant.url}/devices?name=cam-1")
    for button, then in (("End it now", "ended early"), ("Withdraw", "withdrawn")):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        expect(page.locator("#changes")).to_contain_text(then, timeout=60_000)
    assert (plant.get("stops"), page.locator("#changes tr", has_text="Planned stop").count()) == ([], 2)
